#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "encoding/io/find_images.hpp"
#include "encoding/io/list_file.hpp"

namespace encoding {
namespace detail {

inline std::map<std::string, double> parse_image_scores(const std::vector<TextLine>& lines) {
  constexpr std::string_view separators = " \t,;";
  std::map<std::string, double> scores;
  for (const TextLine& line : lines) {
    if (is_header(line, lines)) continue;
    const std::string_view row = line.text;
    const std::size_t gap = row.find_last_of(separators);
    const double score = parse_number<double>(unquoted(row.substr(gap + 1))).value_or(-1);
    require(gap != std::string_view::npos && score >= 0 && score <= 1, "line ", line.number,
            " is '", row, "', but should be a name and a score from 0 to 1, as in 'cat_07 0.85'");
    const std::string name(
        unquoted(trimmed(row.substr(0, row.find_last_not_of(separators, gap) + 1))));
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
