#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "encoding/io/find_images.hpp"
#include "encoding/io/text/list_file.hpp"

namespace encoding {
namespace detail {

/// A spreadsheet's cells, or else what stands before and after the last blank.
inline std::vector<std::string_view> name_and_score(std::string_view row) {
  std::vector<std::string_view> cells = table_fields(row);
  const std::size_t gap = row.rfind(' ');
  if (cells.size() > 1 || gap == std::string_view::npos) return cells;
  return {unquoted(trimmed(row.substr(0, gap))), row.substr(gap + 1)};
}

inline std::map<std::string, double> parse_image_scores(const std::vector<TextLine>& lines) {
  std::map<std::string, double> scores;
  for (const TextLine& line : lines) {
    if (is_header(line, lines)) continue;
    const std::vector<std::string_view> cells = name_and_score(line.text);
    const double score = cells.size() == 2 ? parse_number<double>(cells[1]).value_or(-1) : -1;
    require(score >= 0 && score <= 1, "line ", line.number, " is '", line.text,
            "', but should be a name and a score from 0 to 1, as in 'cat_07 0.85'");
    const std::string name(cells[0]);
    require(scores.try_emplace(name, score).first->second == score, "line ", line.number, " gives ",
            name, " another score than an earlier line; remove one");
  }
  return scores;
}

}  // namespace detail

/// A score for each of the names, from lines of `NAME SCORE`. NAME may end in an image's extension.
inline std::vector<double> read_image_scores(const std::filesystem::path& path,
                                             const std::vector<std::string>& names) {
  const std::map<std::string, double> given = detail::parse_lines(path, detail::parse_image_scores);
  std::map<std::string, double> by_name = given;
  for (const auto& [name, score] : given) {
    if (detail::has_image_extension(name))
      by_name.try_emplace(name.substr(0, name.rfind('.')), score);
  }
  std::vector<double> scores;
  for (const std::string& name : names) {
    detail::require(by_name.contains(name), path.string(), " has no score for the image ", name,
                    "; add a line such as '", name, " 0.85'");
    scores.push_back(by_name[name]);
  }
  return scores;
}

}  // namespace encoding
