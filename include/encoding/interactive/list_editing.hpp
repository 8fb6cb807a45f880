#pragma once

// Adding an entry to a list that people also edit: all else in the file stays as they wrote it.

#include <algorithm>
#include <filesystem>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "encoding/data/label_files.hpp"
#include "encoding/io/palette.hpp"

namespace encoding::detail {

/// The characters of valid UTF-8, each as its bytes.
inline std::vector<std::string_view> utf8_characters(std::string_view utf8) {
  std::vector<std::string_view> characters;
  for (std::size_t begin = 0, end = 0; begin < utf8.size(); begin = end) {
    for (++end; end < utf8.size() && (utf8[end] & 0xC0) == 0x80;) ++end;
    characters.push_back(utf8.substr(begin, end - begin));
  }
  return characters;
}

inline std::string to_utf16(std::string_view utf8, bool big_endian) {
  std::string bytes;
  const auto add_unit = [&](char32_t unit) {
    bytes += static_cast<char>(big_endian ? unit >> 8 : unit);
    bytes += static_cast<char>(big_endian ? unit : unit >> 8);
  };
  for (const std::string_view character : utf8_characters(utf8)) {
    char32_t code = character[0] & (character.size() == 1 ? 0x7F : 0x7F >> character.size());
    for (const char byte : character.substr(1)) code = code << 6 | (byte & 0x3F);
    if (code > 0xFFFF) add_unit(0xD800 + ((code - 0x10000) >> 10));
    add_unit(code > 0xFFFF ? 0xDC00 + (code & 0x3FF) : code);
  }
  return bytes;
}

/// Text that Windows-1252 cannot hold stays UTF-8, with the mark by which Windows knows that.
inline std::string to_windows_1252(std::string_view utf8) {
  std::map<std::string, char, std::less<>> byte_of;
  for (int code = 0; code < 256; ++code) {
    const auto byte = static_cast<char>(code);
    byte_of[from_windows_1252({&byte, 1})] = byte;
  }
  std::string bytes;
  for (const std::string_view character : utf8_characters(utf8)) {
    const auto found = byte_of.find(character);
    if (found == byte_of.end()) return text(utf8_mark, utf8);
    bytes += found->second;
  }
  return bytes;
}

/// The inverse of `decode_text`: UTF-8 text in the encoding of a file's earlier bytes.
inline std::string encoded_like(std::string_view earlier, std::string_view utf8) {
  const std::string decoded = decode_text(earlier);
  for (const std::string_view mark : {std::string_view(), utf8_mark}) {
    if (earlier == text(mark, decoded)) return text(mark, utf8);
    for (const bool big_endian : {false, true}) {
      if (earlier == to_utf16(text(mark, decoded), big_endian))
        return to_utf16(text(mark, utf8), big_endian);
    }
  }
  return to_windows_1252(utf8);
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
  const bool is_table = lower_case(list.extension().string()) == ".csv";
  return with_line(file_bytes(list),
                   is_table ? text(name, ',', color) : text(name, ':', color, "::"));
}

/// The bytes of a class list with one more class, in whichever form `find_class_names` read its
/// `classes` from.
inline std::string with_class(const std::filesystem::path& list,
                              const std::vector<std::string>& classes, const std::string& name) {
  if (is_color_list(list)) return with_colored_class(list, name);
  const std::string bytes = file_bytes(list);
  if (lower_case(list.filename().string()) == "_classes.csv")
    return with_line(bytes, text(classes.size(), ", ", name));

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
