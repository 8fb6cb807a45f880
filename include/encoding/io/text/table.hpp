#pragma once

// Small tables, as pandas and spreadsheets save them: with any of their separators, a title above
// the header, an index column, and whole numbers spelled as 200.0.

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "encoding/io/text/list_file.hpp"

namespace encoding::detail {

/// The whole number that a cell spells as 200, 200.0, 2.00E+02 or, with a decimal comma, 200,0.
inline std::optional<Index> parse_whole(std::string_view cell) {
  std::string pointed(cell);
  std::ranges::replace(pointed, ',', '.');
  const double number = parse_number<double>(pointed).value_or(NAN);
  if (std::abs(number) < 1e15 && number == std::floor(number)) return static_cast<Index>(number);
  return std::nullopt;
}

/// The cells of a row, empty ones included, without their quotes.
inline std::vector<std::string> split_cells(std::string_view row, char separator) {
  std::vector<std::string> cells(1);
  bool quoted = false;
  for (std::size_t i = 0; i < row.size(); ++i) {
    if (row[i] == '"' && quoted && row.substr(i + 1).starts_with('"')) {
      cells.back() += row[i++];
    } else if (row[i] == '"' && (quoted || trimmed(cells.back()).empty())) {
      quoted = !quoted;
    } else if (row[i] == separator && !quoted) {
      cells.emplace_back();
    } else {
      cells.back() += row[i];
    }
  }
  for (std::string& cell : cells) cell = std::string(trimmed(cell));
  return cells;
}

/// The separator that cuts a row into the most cells.
inline char likeliest_separator(std::string_view row) {
  return std::ranges::max({';', ',', '\t', '|'}, {},
                          [&](char one) { return split_cells(row, one).size(); });
}

struct TableRow {
  TextLine line;
  char separator = ',';
  std::vector<std::string> cells{};

  TableRow(TextLine source, char usual_separator)
      : line(std::move(source)), separator(usual_separator) {
    cells = split_cells(line.text, separator);
    if (cells.size() > 1) return;
    separator = likeliest_separator(line.text);  // Another program may have added the row.
    cells = split_cells(line.text, separator);
  }

  /// Empty past the row's end.
  [[nodiscard]] std::string_view operator[](std::size_t column) const {
    return column < cells.size() ? std::string_view(cells[column]) : std::string_view();
  }
};

struct Table {
  std::vector<std::string> header{};  ///< In lower case, letters and digits only. May be empty.
  std::vector<TableRow> rows{};

  /// The column with the first of these titles that the header has. Spaces part the titles.
  [[nodiscard]] std::optional<std::size_t> column(std::string_view titles) const {
    for (const std::string_view title : split(titles, " ")) {
      const auto found = std::ranges::find(header, title);
      if (found != header.end()) return found - header.begin();
    }
    return std::nullopt;
  }
};

/// Whether a row is the header that pandas gives to columns without names: 0, 1, 2, ...
inline bool only_numbers_columns(const TableRow& row) {
  Index next = 0;
  const auto counts_on = [&](const std::string& cell) {
    return cell.empty() || cell == text(next++);
  };
  return std::ranges::all_of(row.cells, counts_on) && next > 1;
}

/// The header is the first line with two of the `titles`, or else the last one before a line that
/// has a cell for which `is_value` holds. The rows follow it.
inline Table parse_table(const std::vector<TextLine>& lines, std::string_view titles,
                         bool (*is_value)(std::string_view)) {
  const std::vector<std::string_view> known = split(titles, " ");
  const auto is_known = [&](const std::string& title) {
    return std::ranges::count(known, title) > 0;
  };
  Table table;
  std::optional<char> separator;
  for (const TextLine& line : lines) {
    TableRow row(line, separator.value_or(likeliest_separator(line.text)));
    const bool is_numbering =
        &line == lines.data() && lines.size() > 1 && only_numbers_columns(row) &&
        lines[1].text.find_first_not_of("0123456789.,;\t ") != std::string::npos;
    const bool is_past_header =
        !table.rows.empty() || std::ranges::count_if(table.header, is_known) > 1;
    if (is_past_header || (std::ranges::any_of(row.cells, is_value) && !is_numbering)) {
      if (!is_past_header) separator = row.separator;
      table.rows.push_back(std::move(row));
      continue;
    }
    row = TableRow(line, likeliest_separator(line.text));
    if (row.cells.size() > 1) separator = row.separator;
    table.header.clear();
    for (const std::string& cell : row.cells) {
      std::erase_if(table.header.emplace_back(lower_case(cell)), [](char letter) {
        return (letter < 'a' || letter > 'z') && (letter < '0' || letter > '9');
      });
    }
  }
  // The untitled index column of pandas starts the header with a tab, which trimming has removed.
  const auto has_index = [&](const TableRow& row) {
    return row.cells.size() == table.header.size() + 1 && parse_whole(row[0]);
  };
  if (separator == '\t' && !table.header.empty() && std::ranges::all_of(table.rows, has_index))
    table.header.emplace(table.header.begin());
  return table;
}

}  // namespace encoding::detail
