#pragma once

// Adding an entry to a list that people also edit: all else in the file stays as they wrote it.

#include <algorithm>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "encoding/data/labels/label_files.hpp"
#include "encoding/io/palette.hpp"

namespace encoding::detail {

/// The inverse of `decode_text`: UTF-8 text in the encoding of a file's earlier bytes. If that
/// cannot hold it, it stays UTF-8, with the byte order mark by which Windows knows that.
inline std::string encoded_like(std::string_view earlier, std::string_view utf8) {
  const auto [charset, mark_bytes] = TextEncoding::of(earlier);
  std::string bytes = text(earlier.substr(0, mark_bytes), encode_text(utf8, charset));
  return decode_text(bytes) == utf8 ? bytes : text(utf8_mark, utf8);
}

/// A text file's bytes with one more line, in the file's own encoding and line ends.
inline std::string with_line(std::string_view bytes, std::string_view line) {
  std::string content = decode_text(bytes);
  const std::size_t first_end = content.find_first_of("\r\n");
  const std::string line_end =
      first_end == std::string::npos
          ? "\n"
          : content.substr(first_end, content.compare(first_end, 2, "\r\n") == 0 ? 2 : 1);
  if (!content.empty() && !content.ends_with('\n') && !content.ends_with('\r')) content += line_end;
  return encoded_like(bytes, text(content, line, line_end));
}

/// The first of PASCAL VOC's colours, from an id on, that is not among the taken ones (0xRRGGBB).
template <class Colors>
Color free_color(Index id, const Colors& taken) {
  const Palette palette = voc_palette(id + std::ssize(taken) + 1);
  return *std::find_if(palette.begin() + id, palette.end(),
                       [&](Color color) { return std::ranges::count(taken, color.hex()) == 0; });
}

/// The bytes of a labelmap.txt or class_dict.csv with one more class, in a colour of its own.
inline std::string with_colored_class(const std::filesystem::path& list, const std::string& name) {
  std::vector<int> taken{0};  // Black stands for the background even where no line says so.
  for (const ColoredClass& known : read_color_list(list)) {
    if (known.name == name) return file_bytes(list);
    taken.push_back(known.color);
  }
  const Color color = free_color(std::ssize(taken) - 1, taken);
  const std::optional<ClassTable> table = csv_table(list);
  return with_line(file_bytes(list),
                   table ? table->line_for(name, color) : text(name, ':', color, "::"));
}

/// The bytes of a class list with one more class, in whichever form `find_class_names` read its
/// `classes` from.
inline std::string with_class(const std::filesystem::path& list,
                              const std::vector<std::string>& classes, const std::string& name) {
  if (is_color_list(list)) return with_colored_class(list, name);
  const std::string bytes = file_bytes(list);
  if (const auto table = csv_table(list); table && is_value_list(list))
    return with_line(bytes, table->line_for(name));

  const std::vector<TextLine> lines = parse_lines(list, [](const auto& all) { return all; });
  const std::string& last = lines.back().text;
  std::string_view rest = last;
  std::string content = decode_text(bytes);
  if (const std::size_t row = content.rfind(last);
      lines.size() == 1 && classes.size() > 1 && row != std::string::npos) {  // a, b, c
    const std::size_t gap = last.find_last_of(",;\t");
    const std::string separator = last.substr(gap, last.find_first_not_of(' ', gap + 1) - gap);
    return encoded_like(bytes, content.insert(row + last.size(), separator + name));
  }
  if (unquoted(last) != classes.back() && !take_numbers(rest, 1).empty()) {  // 2: c
    std::string prefix = last.substr(0, last.size() - rest.size());
    const std::size_t digits = prefix.find_first_of("0123456789");
    prefix.replace(digits, prefix.find_first_not_of("0123456789", digits) - digits,
                   text(classes.size()));
    return with_line(bytes, prefix + name);
  }
  return with_line(bytes, name);
}

}  // namespace encoding::detail
