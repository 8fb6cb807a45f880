#pragma once

// Tables that give each class a colour or a mask value: class_dict.csv and Roboflow's _classes.csv.

#include <algorithm>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "encoding/data/labels/label_reading.hpp"
#include "encoding/io/text/table.hpp"

namespace encoding::detail {

struct ColoredClass {
  std::string name;
  int color = 0;
};

/// The colour that three cells spell, as 0xRRGGBB.
inline std::optional<int> color_of_cells(const std::vector<std::string_view>& cells) {
  if (cells.size() != 3) return std::nullopt;
  int color = 0;
  for (const std::string_view cell : cells) {
    const Index level = parse_whole(cell).value_or(-1);
    if (level < 0 || level > 255) return std::nullopt;
    color = color << 8 | static_cast<int>(level);
  }
  return color;
}

/// The colour in one cell: #c82828, (200, 40, 40) or [200 40 40].
inline std::optional<int> color_of_cell(std::string_view cell) {
  if (cell.size() == 7 && cell.starts_with('#') &&
      cell.find_first_not_of("0123456789abcdefABCDEF", 1) == std::string_view::npos) {
    return std::stoi(std::string(cell.substr(1)), nullptr, 16);
  }
  std::vector<std::string_view> levels = split(cell, "()[], ");
  std::erase(levels, std::string_view());
  return color_of_cells(levels);
}

/// A table of classes, and the columns that hold their names, values and colours.
class ClassTable {
 public:
  /// The header says which column is which. If it does not, the first row with a name shows it.
  explicit ClassTable(const std::vector<TextLine>& lines)
      : table_(parse_table(
            lines, text(name_titles, ' ', value_titles, ' ', color_titles, " r g b red green blue"),
            is_value)),
        name_(table_.column(name_titles)),
        value_(table_.column(value_titles)) {
    for (const char* titles : {"r red", "g green", "b blue"}) {
      const auto column = table_.column(titles);
      if (column) color_.push_back(*column);
    }
    if (color_.size() != 3) color_.clear();
    const auto whole_color = table_.column(color_titles);
    if (color_.empty() && whole_color && !rows().empty() && color_of_cell(rows()[0][*whole_color]))
      color_.push_back(*whole_color);
    titles_colors_ = name_ && !color_.empty() && !rows().empty();
    titles_values_ = name_ && value_ && !rows().empty();
    infer_columns();
  }

  [[nodiscard]] const std::vector<TableRow>& rows() const { return table_.rows; }
  /// Whether the header has titles for names and for colours.
  [[nodiscard]] bool titles_colors() const { return titles_colors_; }
  /// Whether the header has titles for names and for values.
  [[nodiscard]] bool titles_values() const { return titles_values_; }

  [[nodiscard]] std::string name(const TableRow& row) const {
    return name_ ? std::string(row[*name_]) : std::string();
  }
  [[nodiscard]] std::optional<Index> value(const TableRow& row) const {
    return value_ ? parse_whole(row[*value_]) : std::nullopt;
  }
  [[nodiscard]] std::optional<int> color(const TableRow& row) const {
    std::vector<std::string_view> cells;
    for (const std::size_t column : color_) cells.push_back(row[column]);
    return cells.size() == 1 ? color_of_cell(cells[0]) : color_of_cells(cells);
  }

  /// The line for one more class, in the table's own columns.
  [[nodiscard]] std::string line_for(const std::string& class_name,
                                     std::optional<Color> own_color = {}) const {
    const TableRow& last = rows().back();
    std::vector<std::string> cells(last.cells.size());
    const auto set = [&](std::size_t column, std::string cell) {
      cells.resize(std::max(cells.size(), column + 1));
      cells[column] = std::move(cell);
    };
    if (parse_whole(last[0])) set(0, text(rows().size()));  // An index column.
    if (value_) set(*value_, text(rows().size()));
    if (own_color && color_.size() == 1) set(color_[0], text('"', *own_color, '"'));
    for (std::size_t i = 0; own_color && color_.size() == 3 && i < 3; ++i)
      set(color_[i], text(own_color->hex() >> (16 - 8 * i) & 255));
    set(name_.value_or(0), class_name);
    const std::string spaced = text(last.separator, ' ');
    const bool is_spaced = last.line.text.find(spaced) != std::string::npos;
    return listed(cells, cells.size(), is_spaced ? spaced : text(last.separator));
  }

 private:
  static constexpr const char* name_titles =
      "name classname classnames labelname names class classes label category";
  static constexpr const char* value_titles = "pixelvalue value maskvalue classid labelid id";
  static constexpr const char* color_titles = "rgb color colour colorrgb hex";

  static bool is_value(std::string_view cell) { return parse_whole(cell) || color_of_cell(cell); }
  static bool is_name(std::string_view cell) { return !cell.empty() && !is_value(cell); }

  void infer_columns() {
    if (rows().empty()) return;
    const auto named = std::ranges::find_if(
        rows(), [](const TableRow& row) { return std::ranges::any_of(row.cells, is_name); });
    const TableRow& row = named == rows().end() ? rows().front() : *named;
    std::vector<std::size_t> numbers;
    std::optional<std::size_t> first_name;
    for (std::size_t column = 0; column < row.cells.size(); ++column) {
      if (std::ranges::count(color_, column) > 0) continue;
      if (parse_whole(row[column])) numbers.push_back(column);
      if (color_.empty() && color_of_cell(row[column])) color_.push_back(column);
      if (!first_name && column != value_ && is_name(row[column])) first_name = column;
    }
    // A column such as "class" may hold the numbers, beside one with the names.
    const auto is_named_by_title = [&](const TableRow& one) { return is_name(name(one)); };
    if (first_name && (!name_ || std::ranges::none_of(rows(), is_named_by_title)))
      name_ = first_name;
    if (!name_ && !numbers.empty()) name_ = numbers.size() == 2 ? numbers[1] : numbers[0];
    if (!name_) return;
    std::erase(numbers, *name_);
    const auto after = std::ranges::upper_bound(numbers, *name_);
    if (color_.empty() && numbers.end() - after >= 3) color_.assign(after, after + 3);
    if (color_.empty() && after - numbers.begin() >= 3) color_.assign(after - 3, after);
    if (!value_ && color_.empty() && !numbers.empty()) value_ = numbers.back();
  }

  Table table_;
  std::optional<std::size_t> name_;
  std::optional<std::size_t> value_;
  std::vector<std::size_t> color_;  ///< Red, green and blue; or one column with all three.
  bool titles_colors_ = false;
  bool titles_values_ = false;
};

/// A class_dict.csv: a name and a colour in each row. The classes are in the order of the rows,
/// unless a column numbers them from 0.
inline std::vector<ColoredClass> parse_color_table(const std::vector<TextLine>& lines) {
  const ClassTable table(lines);
  std::vector<ColoredClass> in_rows;
  std::vector<ColoredClass> by_value(table.rows().size());
  for (const TableRow& row : table.rows()) {
    const std::optional<int> color = table.color(row);
    require(color && !table.name(row).empty(), "line ", row.line.number, " is '",
            printable(row.line.text),
            "', but should be NAME,R,G,B with whole numbers from 0 to 255, in the header's order");
    in_rows.push_back({table.name(row), color.value_or(0)});
    const Index value = table.value(row).value_or(-1);
    if (value >= 0 && value < std::ssize(by_value)) by_value[value] = in_rows.back();
  }
  const auto is_unnamed = [](const ColoredClass& one) { return one.name.empty(); };
  return std::ranges::any_of(by_value, is_unnamed) ? in_rows : by_value;
}

/// Roboflow's _classes.csv: a mask value and a name in each row. The names come by value.
inline std::vector<std::string> parse_class_table(const std::vector<TextLine>& lines) {
  const ClassTable table(lines);
  std::vector<std::string> names(table.rows().size());
  require(!names.empty(), "it has no line of VALUE, NAME");
  for (const TableRow& row : table.rows()) {
    const Index value = table.value(row).value_or(-1);
    require(
        value >= 0 && value < std::ssize(names) && names[value].empty() && !table.name(row).empty(),
        "line ", row.line.number, " is '", printable(row.line.text),
        "', but should be VALUE, NAME, with each value from 0 to ", names.size() - 1, " once");
    names[value] = table.name(row);
  }
  return names;
}

}  // namespace encoding::detail
