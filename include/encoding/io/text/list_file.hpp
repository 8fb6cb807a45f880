#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "encoding/io/text_lines.hpp"

// Lists and small tables, as people type them or save them from a spreadsheet.
namespace encoding::detail {

/// Without the quotes that a spreadsheet puts round a field.
inline std::string_view unquoted(std::string_view field) {
  const bool quoted = field.size() > 2 && field.front() == '"' && field.back() == '"';
  return quoted ? trimmed(field.substr(1, field.size() - 2)) : field;
}

/// Reads a file's lines, less `# comments`, Excel's `sep=;` and the empty cells that a spreadsheet
/// adds to them, and names the file in whatever `parse` refuses.
template <class Parse>
auto parse_lines(const std::filesystem::path& path, const Parse& parse) {
  std::vector<TextLine> lines = read_lines(path);
  for (TextLine& line : lines) line.text.resize(line.text.find_last_not_of(",; \t") + 1);
  std::erase_if(lines, [](const TextLine& line) {
    const std::string_view bare = unquoted(line.text);
    const bool names_separator = line.number == 1 && bare.starts_with("sep=") && bare.size() <= 5;
    return line.text.empty() || (line.text + ' ').starts_with("# ") || names_separator;
  });
  return naming_file(path, [&] { return parse(lines); });
}

/// The entries of a list that has one on each line.
inline std::vector<TextLine> read_list(const std::filesystem::path& path) {
  return parse_lines(path, [](std::vector<TextLine> lines) {
    for (TextLine& line : lines) line.text = std::string(unquoted(line.text));
    return lines;
  });
}

/// The fields of a spreadsheet's row that are not empty.
inline std::vector<std::string_view> table_fields(std::string_view row) {
  std::vector<std::string_view> fields;
  bool quoted = false;
  for (std::size_t begin = 0, end = 0; end <= row.size(); ++end) {
    if (end < row.size()) {
      quoted = quoted != (row[end] == '"');
      if (quoted || (row[end] != ',' && row[end] != ';' && row[end] != '\t')) continue;
    }
    const std::string_view field = trimmed(row.substr(begin, end - begin));
    if (!field.empty() && field != "\"\"") fields.push_back(unquoted(field));
    begin = end + 1;
  }
  return fields;
}

/// Whether a line is the first of a table of numbers, and has none.
inline bool is_header(const TextLine& line, const std::vector<TextLine>& lines) {
  return &line == lines.data() && line.text.find_first_of("0123456789") == std::string::npos;
}

}  // namespace encoding::detail
