#pragma once

// Cutting a line of text into words and numbers.

#include <algorithm>
#include <array>
#include <charconv>
#include <optional>
#include <string_view>
#include <vector>

#include "encoding/core/portable.hpp"

namespace encoding::detail {

inline constexpr std::string_view utf8_mark = "\xEF\xBB\xBF";

/// Without blanks at either end, the invisible ones that come with pasted text included.
inline std::string_view trimmed(std::string_view text) {
  constexpr std::array<std::string_view, 10> blanks{
      " ", "\t", "\r", "\n", "\f", "\x1A", "\xC2\xA0", "\xE2\x80\x8B", "\xE3\x80\x80", utf8_mark};
  const auto is_plain = [](char letter) { return letter > ' ' && letter <= '~'; };
  if (!text.empty() && is_plain(text.front()) && is_plain(text.back())) return text;
  for (std::size_t before = 0; before != text.size();) {
    before = text.size();
    for (const std::string_view blank : blanks) {
      if (text.starts_with(blank)) text.remove_prefix(blank.size());
      if (text.ends_with(blank)) text.remove_suffix(blank.size());
    }
  }
  return text;
}

/// The trimmed parts between any of the separators, empty ones included.
inline std::vector<std::string_view> split(std::string_view text, std::string_view separators) {
  std::vector<std::string_view> parts;
  for (std::size_t begin = 0; begin <= text.size();) {
    const std::size_t end = std::min(text.find_first_of(separators, begin), text.size());
    parts.push_back(trimmed(text.substr(begin, end - begin)));
    begin = end + 1;
  }
  return parts;
}

/// The number that all of the text spells, if it spells one.
template <class Number = Index>
std::optional<Number> parse_number(std::string_view text) {
  Number number{};
  const char* const first = text.data();
  const auto [end, error] = std::from_chars(first, first + text.size(), number);
  if (error != std::errc{} || end != first + text.size()) return std::nullopt;
  return number;
}

}  // namespace encoding::detail
