#pragma once

// Names and lists, as people type them and as messages show them.

#include <algorithm>
#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "encoding/core/error.hpp"
#include "encoding/core/portable.hpp"

namespace encoding::detail {

/// Only ASCII letters change, whatever the locale.
inline std::string lower_case(std::string_view word) {
  std::string lower(word);
  for (char& letter : lower) {
    if (letter >= 'A' && letter <= 'Z') letter = static_cast<char>(letter - 'A' + 'a');
  }
  return lower;
}

/// Lines that a terminal shows and does not obey: each control character becomes '?', but for
/// line feeds and tabs.
inline std::string terminal_text(std::string_view raw) {
  std::string shown;
  for (std::size_t i = 0; i < raw.size(); ++i) {
    const auto byte = static_cast<unsigned char>(raw[i]);
    // U+0080 to U+009F, in UTF-8. One of them does what ESC [ does.
    const bool is_wide_control = byte == 0xC2 && i + 1 < raw.size() && (raw[i + 1] & 0xE0) == 0x80;
    const bool is_control = (byte < ' ' && byte != '\n' && byte != '\t') || byte == 0x7F;
    shown += is_control || is_wide_control ? '?' : raw[i];
    if (is_wide_control) ++i;
  }
  return shown;
}

/// Text from a file, made short and safe for a terminal.
inline std::string printable(std::string_view raw) {
  constexpr std::size_t most = 120;
  std::string shown = terminal_text(raw.substr(0, most));
  std::ranges::replace_if(shown, [](char c) { return c == '\n' || c == '\t'; }, '?');
  return raw.size() > most ? shown + "..." : shown;
}

/// A path for a command that the user may paste: a shell reads it as one word, and runs none of it.
inline std::string shell_word(std::string_view raw) {
  const auto is_plain = [](unsigned char c) {
    return (c >= '+' && c <= ':') || c == '_' || ((c | 32) >= 'a' && (c | 32) <= 'z');
  };
  if (!raw.empty() && std::ranges::all_of(raw, is_plain)) return std::string(raw);
  const bool is_shown_as_it_is =
      terminal_text(raw) == raw && raw.find_first_of("\n\t") == std::string_view::npos;
  std::string quoted = is_shown_as_it_is ? "'" : "$'";
  for (const unsigned char c : raw) {
    if (is_shown_as_it_is || is_plain(c)) {
      quoted += c == '\'' ? std::string("'\\''") : std::string(1, static_cast<char>(c));
    } else {
      quoted += text("\\x", std::hex, c / 16, c % 16);
    }
  }
  return quoted + '\'';
}

/// "1 image", "2 images".
inline std::string counted(Index count, std::string_view noun) {
  return text(count, ' ', noun, count == 1 ? "" : "s");
}

/// The first few items, and how many more there are.
template <class Items>
std::string listed(const Items& items, std::size_t most = 8, std::string_view separator = ", ") {
  std::string result;
  std::size_t shown = 0;
  for (const auto& item : items) {
    if (shown == most) {
      const std::string_view gap = separator.starts_with('\n') ? separator : " ";
      return text(result, gap, "and ", items.size() - most, " more");
    }
    result += text(shown++ == 0 ? "" : separator, item);
  }
  return result;
}

/// How many letters must be added, dropped, changed or swapped with a neighbour.
inline std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector table(a.size() + 1, std::vector<std::size_t>(b.size() + 1));
  for (std::size_t i = 0; i <= a.size(); ++i) {
    for (std::size_t j = 0; j <= b.size(); ++j) {
      std::size_t& edits = table[i][j] = i + j;
      if (i == 0 || j == 0) continue;
      edits = std::min({table[i - 1][j] + 1, table[i][j - 1] + 1,
                        table[i - 1][j - 1] + (a[i - 1] == b[j - 1] ? 0 : 1)});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1]) {
        edits = std::min(edits, table[i - 2][j - 2] + 1);
      }
    }
  }
  return table.back().back();
}

/// "a, b or c"
inline std::string one_of_names(const std::vector<std::string>& names) {
  std::string list;
  for (const std::string& name : names) {
    list += text(list.empty() ? "" : (&name == &names.back() ? " or " : ", "), name);
  }
  return list;
}

}  // namespace encoding::detail
