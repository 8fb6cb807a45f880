#pragma once

#include <algorithm>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "encoding/core/portable.hpp"
#include "encoding/core/words.hpp"
#include "encoding/io/file_bytes.hpp"
#include "encoding/io/text/fields.hpp"
#include "encoding/io/text/unicode.hpp"

namespace encoding {

/// A line that is not blank, in UTF-8 and trimmed.
struct TextLine {
  Index number = 0;  ///< As an editor counts, from 1.
  std::string text{};
};

namespace detail {

/// A name from a JSON file, in the form that it would have in a list of lines.
inline std::string clean_name(std::string_view name) {
  return composed(trimmed(decode_text(name)));
}

inline std::vector<TextLine> text_lines(std::string_view bytes) {
  const std::string text = decode_text(bytes);
  require(text.find('\0') == std::string::npos, "it is not a text file; save it as UTF-8 text");
  std::vector<TextLine> lines;
  Index number = 0;
  for (std::size_t begin = 0; begin < text.size();) {
    const std::size_t end = std::min(text.find_first_of("\r\n", begin), text.size());
    const std::string_view line = trimmed(std::string_view(text).substr(begin, end - begin));
    ++number;
    if (!line.empty()) lines.push_back({number, composed(line)});
    begin = end + (text.compare(end, 2, "\r\n") == 0 ? 2 : 1);
  }
  return lines;
}

}  // namespace detail

/// The lines of a file that people type, whatever its encoding, line ends and stray blanks.
inline std::vector<TextLine> read_lines(const std::filesystem::path& path) {
  const std::string bytes = detail::file_bytes(path);
  return detail::naming_file(path, [&] { return detail::text_lines(bytes); });
}

}  // namespace encoding
