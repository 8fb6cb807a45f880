#pragma once

// What the record in some weights changes about how a data set is opened.

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "encoding/data/labels/label_files.hpp"
#include "encoding/data/options.hpp"

namespace encoding::detail {

inline bool resumes(const DataOptions& options) {
  return options.recorded && options.weights_use == WeightsUse::resume;
}

/// The version of the rules by which files become samples. A run keeps those that it began with.
inline int label_rules(const DataOptions& options) {
  return options.recorded && resumes(options) ? options.recorded->rules : data_rules;
}

/// The options, with images read as the weights' training read them unless they say otherwise.
inline DataOptions with_recorded_images(DataOptions options) {
  if (options.recorded) options.image = options.recorded->applied_to(options.image);
  return options;
}

/// Where a class is in another list. Case counts only among names that differ in nothing else, and
/// the background's spellings are one name.
inline std::optional<Index> find_class(const std::vector<std::string>& names,
                                       const std::string& name) {
  const auto exact = std::ranges::find(names, name);
  if (exact != names.end()) return exact - names.begin();
  if (is_background(name)) return background_class(names);
  const auto is_alike = [&](const auto& other) { return lower_case(other) == lower_case(name); };
  if (std::ranges::count_if(names, is_alike) != 1) return std::nullopt;
  return std::ranges::find_if(names, is_alike) - names.begin();
}

/// Whether the names only number the classes, as c0, c1, ... do. In a list of another length, the
/// same ones need not mean the same.
inline bool are_placeholders(const std::vector<std::string>& names) {
  const std::string& last = names.back();
  const std::string stem = last.substr(0, last.find_last_not_of("0123456789") + 1);
  for (std::size_t i = 1; i < names.size(); ++i) {
    if (names[i] != text(stem, i)) return false;
  }
  return true;
}

/// For each of the classes `own`, its position in `other`.
inline std::vector<std::optional<Index>> class_positions(const std::vector<std::string>& own,
                                                         const std::vector<std::string>& other) {
  std::vector<std::optional<Index>> positions;
  for (std::size_t i = 0; i < own.size(); ++i) {
    if (i < other.size() && own[i] == other[i]) {  // A list may have one name twice.
      positions.emplace_back(i);
      continue;
    }
    const std::optional<Index> found = find_class(other, own[i]);
    const bool is_taken =
        found && other[*found] != own[i] && std::ranges::count(own, other[*found]) > 0;
    positions.push_back(is_taken ? std::nullopt : found);
  }
  return positions;
}

/// Whether the lists are equally long, and each name that both have is in the same place.
inline bool agree_in_order(const std::vector<std::string>& own,
                           const std::vector<std::string>& other) {
  Index place = 0;
  return own.size() == other.size() &&
         std::ranges::all_of(class_positions(own, other), [&](const auto& position) {
           const Index here = place++;
           return position.value_or(here) == here;
         });
}

/// The reading, with each class moved to its position among `classes` others. The labels of a class
/// with no position are no longer explained.
inline LabelReading renumbered(const LabelReading& reading,
                               const std::vector<std::optional<Index>>& positions, Index classes) {
  LabelReading result{.classes = classes, .ignores_others = reading.ignores_others};
  for (const auto rules : {&LabelReading::values, &LabelReading::colors}) {
    for (const auto& [label, target] : reading.*rules) {
      const std::optional<Index> moved = target == ignored ? ignored : positions.at(target);
      if (moved) (result.*rules)[label] = static_cast<std::uint16_t>(*moved);
    }
  }
  return result;
}

}  // namespace encoding::detail
