#pragma once

#include <algorithm>
#include <filesystem>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "encoding/data/labels/class_index.hpp"
#include "encoding/data/labels/class_tables.hpp"
#include "encoding/data/labels/label_reading.hpp"
#include "encoding/io/find_images.hpp"
#include "encoding/io/text/list_file.hpp"

// The small text files in which people and labelling tools name classes and map labels to them.
namespace encoding::detail {

/// Cuts up to `count` numbers off the front of a line, with what separates them from the rest.
inline std::vector<std::string_view> take_numbers(std::string_view& rest, std::size_t count) {
  std::vector<std::string_view> numbers;
  while (numbers.size() < count) {
    const std::size_t start = rest.starts_with('(') ? 1 : 0;
    const std::size_t end = min_of(rest.find_first_not_of("0123456789", start), rest.size());
    std::string_view after = trimmed(rest.substr(end));
    if ((start == 1 || numbers.size() == 2) && after.starts_with(')')) after.remove_prefix(1);
    for (const std::string_view mark : {"->", "=>", ",", ";", ":", "="}) {
      if (trimmed(after).starts_with(mark)) after = trimmed(after).substr(mark.size());
    }
    after = trimmed(after);
    if (end == start || after.empty() || end + after.size() == rest.size()) break;
    numbers.push_back(rest.substr(start, end - start));
    rest = after;
  }
  return numbers;
}

/// The names of lines such as `0 road` or `0: road`, if all are numbered in order from 0.
inline void drop_numbering(std::vector<std::string>& names) {
  std::vector<std::string> bare;
  for (std::string_view rest : names) {
    const auto numbers = take_numbers(rest, 1);
    if (numbers.empty() || parse_number(numbers[0]) != std::ssize(bare)) return;
    bare.emplace_back(unquoted(rest));
  }
  if (bare.size() > 1) names = std::move(bare);
}

/// One name a line, or all in one row. LabelMe's `__ignore__` is no class.
inline std::vector<std::string> parse_class_list(const std::vector<TextLine>& lines) {
  std::vector<std::string> names;
  for (const TextLine& line : lines) {
    if (line.text != "__ignore__") names.emplace_back(unquoted(line.text));
  }
  if (const auto row = table_fields(lines.size() == 1 ? lines[0].text : std::string_view());
      row.size() > 1) {
    names.assign(row.begin(), row.end());
  }
  require(!names.empty(), "it names no class; write one name a line");
  require(std::ssize(names) <= max_classes, "it names ", names.size(),
          " classes, over the limit of ", max_classes);
  drop_numbering(names);
  return names;
}

/// CVAT's labelmap.txt: `NAME:R,G,B:PARTS:ACTIONS`.
inline std::vector<ColoredClass> parse_cvat_labels(const std::vector<TextLine>& lines) {
  std::vector<ColoredClass> classes;
  for (const TextLine& line : lines) {
    if (line.text.starts_with("#label:")) continue;
    const std::string_view row = line.text;
    std::optional<int> color;
    std::size_t colon = 0;
    while (!color && (colon = row.find(':', colon + 1)) != std::string_view::npos) {
      color = parse_color(split(split(row.substr(colon + 1), ":").front(), ","));
    }
    if (!color) refuse("line ", line.number, " is '", row, "', but should be NAME:R,G,B::");
    classes.push_back({std::string(trimmed(row.substr(0, colon))), *color});
  }
  return classes;
}

/// A CSV file's table; none for any other file, or one that is missing.
inline std::optional<ClassTable> csv_table(const std::filesystem::path& path) {
  if (lower_case(path.extension().string()) != ".csv" || !is_file(path)) return std::nullopt;
  return parse_lines(path, [](const auto& lines) { return ClassTable(lines); });
}

/// Whether a class list gives colours, going by its name or its header.
inline bool is_color_list(const std::filesystem::path& path) {
  const std::string name = lower_case(path.filename().string());
  if (name == "labelmap.txt" || name.ends_with("class_dict.csv")) return true;
  const std::optional<ClassTable> table = csv_table(path);
  return table && table->titles_colors();
}

/// Whether a class list gives mask values, going by its name or its header.
inline bool is_value_list(const std::filesystem::path& path) {
  if (lower_case(path.filename().string()) == "_classes.csv") return true;
  const std::optional<ClassTable> table = csv_table(path);
  return table && table->titles_values();
}

inline std::vector<ColoredClass> read_color_list(const std::filesystem::path& path) {
  const bool table = lower_case(path.extension().string()) == ".csv";
  auto classes = parse_lines(path, table ? parse_color_table : parse_cvat_labels);
  require(!classes.empty(), path.string(), ": it names no class; export it again");
  return classes;
}

/// The names in a class list of any form.
inline std::vector<std::string> read_class_names(const std::filesystem::path& list) {
  if (!is_color_list(list))
    return parse_lines(list, is_value_list(list) ? parse_class_table : parse_class_list);
  std::vector<std::string> names;
  for (const ColoredClass& one : read_color_list(list)) names.push_back(one.name);
  return names;
}

/// The target that a label map's CLASS stands for: a number, a name or `ignore`.
inline std::uint16_t parse_target(std::string_view word, const ClassIndex& classes) {
  if (lower_case(word) == "ignore") return ignored;
  const Index number = parse_whole(word).value_or(-1);
  if (number >= 0 && number < classes.size()) return static_cast<std::uint16_t>(number);
  const Index matches = classes.count(word);
  require(matches < 2, "several classes are named '", word, "'; give the number instead");
  require(matches == 1, "'", word, "' is no class; give a number in the range 0-",
          classes.size() - 1, ", a class name or 'ignore'");
  return static_cast<std::uint16_t>(classes.find_exactly(std::string(word)).value_or(0));
}

/// A table whose header has titles for its columns, as lines of a label map. Other lines stay.
inline std::vector<TextLine> as_label_rules(const std::vector<TextLine>& lines) {
  const ClassTable table(lines);
  if (!table.titles_colors() && !table.titles_values()) return lines;
  std::vector<TextLine> rules;
  for (const TableRow& row : table.rows()) {
    TextLine& rule = rules.emplace_back(row.line);
    if (const auto color = table.color(row); color && table.titles_colors()) {
      rule.text = text(Color::from_hex(*color), ": ", table.name(row));
    } else if (const auto value = table.value(row); value && !table.titles_colors()) {
      rule.text = text(*value, ": ", table.name(row));
    }
  }
  return rules;
}

inline void add_label_rule(LabelReading& reading, std::string_view line,
                           const ClassIndex& classes) {
  std::string_view rest = line;
  std::optional<int> label = parse_color(take_numbers(rest, 3));
  auto& rules = label ? reading.colors : reading.values;
  if (!label) {
    rest = line;
    for (const auto digits : take_numbers(rest, 1)) label = parse_number<std::uint16_t>(digits);
  }
  if (!label) refuse("write VALUE CLASS or R,G,B CLASS, with VALUE up to 65535");
  if (classes.count(rest) == 0) rest = trimmed(rest.substr(0, rest.find(" #")));
  const std::uint16_t target = parse_target(unquoted(rest), classes);
  require(rules.try_emplace(*label, target).first->second == target,
          "an earlier line gives this label another class");
}

/// Lines of `VALUE CLASS` or `R,G,B CLASS`. A map without colours leaves alone the classes that it
/// does not mention, so two labels never merge unless it says so.
inline LabelReading parse_label_map(const std::vector<TextLine>& file_lines,
                                    const std::vector<std::string>& names) {
  const ClassIndex classes(names);
  const std::vector<TextLine> lines = as_label_rules(file_lines);
  LabelReading reading{classes.size()};
  for (const TextLine& line : lines) {
    if (line.text.starts_with('#') || is_header(line, lines)) continue;
    std::string rule = line.text;
    if (rule.starts_with('"')) std::erase(rule, '"');
    try {
      add_label_rule(reading, rule, classes);
    } catch (const InputError& error) {
      refuse("line ", line.number, " is '", line.text, "': ", error.what());
    }
  }
  require(!reading.values.empty() || !reading.colors.empty(),
          "it maps no label; write lines of VALUE CLASS or R,G,B CLASS");
  std::set<int> mentioned;
  for (const auto& [value, target] : reading.values) mentioned.insert(target);
  for (int i = 0; i < reading.classes && reading.colors.empty(); ++i) {
    if (!mentioned.contains(i)) reading.values.try_emplace(i, i);
  }
  return reading;
}

}  // namespace encoding::detail
