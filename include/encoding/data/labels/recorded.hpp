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

/// The version of the rules by which annotations are drawn. Weights are also scored by theirs, as
/// a later one may draw classes that they never saw.
inline int drawing_rules(const DataOptions& options) {
  const bool is_new_run = !options.recorded || options.weights_use == WeightsUse::fine_tune;
  return is_new_run ? data_rules : options.recorded->rules;
}

/// The options, with images read as the weights' training read them unless they say otherwise.
inline DataOptions with_recorded_images(DataOptions options) {
  if (options.recorded) options.image = options.recorded->applied_to(options.image);
  return options;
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
  const ClassIndex own_index(own);
  const ClassIndex other_index(other);
  std::vector<std::optional<Index>> positions;
  for (std::size_t i = 0; i < own.size(); ++i) {
    if (i < other.size() && own[i] == other[i]) {  // A list may have one name twice.
      positions.emplace_back(i);
      continue;
    }
    const std::optional<Index> found = other_index.find(own[i]);
    const bool is_taken = found && other[*found] != own[i] && own_index.count(other[*found]) > 0;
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
  LabelReading result{
      .classes = classes, .ignores_others = reading.ignores_others, .threshold = reading.threshold};
  for (const auto rules : {&LabelReading::values, &LabelReading::colors}) {
    for (const auto& [label, target] : reading.*rules) {
      const std::optional<Index> moved = target == ignored ? ignored : positions.at(target);
      if (moved) (result.*rules)[label] = static_cast<std::uint16_t>(*moved);
    }
  }
  return result;
}

}  // namespace encoding::detail
