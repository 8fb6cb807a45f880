#pragma once

// Masks that a list beside them numbers in its own way: Roboflow has one in each split, and LabelMe
// exports one with each mask. They are renumbered by name.

#include <algorithm>
#include <filesystem>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "encoding/data/labels/label_files.hpp"
#include "encoding/data/sources/source.hpp"

namespace encoding::detail {

inline constexpr const char* labelme_names_file = "label_names.txt";

inline bool is_labelme_names_file(const std::filesystem::path& path) {
  return path.filename() == labelme_names_file;
}

inline bool is_start_of(const Names& own, const Names& classes) {
  return own.size() <= classes.size() && std::equal(own.begin(), own.end(), classes.begin());
}

/// Follows the _classes.csv in a split's folder. A list that the user added may give the classes
/// other names.
inline void match_own_class_list(Listing& listing, const std::filesystem::path& folder,
                                 const Names& classes, bool may_be_renamed) {
  const std::filesystem::path list = find_under(folder, {"_classes.csv"});
  if (list.empty()) return;
  const Names own = read_class_names(list);
  if (is_start_of(own, classes) || (may_be_renamed && agree_in_order(own, classes))) return;
  auto renumbering = std::make_shared<std::vector<int>>();
  for (const auto& position : class_positions(own, classes)) {
    require(position.has_value(), list.string(), " has the class '", own[renumbering->size()],
            "', which is not among the set's: ", listed(classes), "; add it to the class list");
    renumbering->push_back(static_cast<int>(position.value_or(0)));
  }
  for (Entry& entry : listing.entries) entry.renumbering = renumbering;
}

/// A name for each mask value. `__ignore__` has a value here, unlike in a class list.
inline Names read_label_names(const std::filesystem::path& list) {
  Names names;
  for (TextLine& line : read_lines(list)) names.push_back(std::move(line.text));
  return names;
}

/// The background, and then in bytewise order the labels of all such lists under the folders. Empty
/// if there is no list.
inline Names classes_of_label_names(const std::set<std::filesystem::path>& folders) {
  std::set<std::string> labels;
  for (const std::filesystem::path& folder : folders) {
    for (const auto& list : find_files(folder, is_labelme_names_file)) {
      for (std::string& name : read_label_names(list)) labels.insert(std::move(name));
    }
  }
  if (labels.empty()) return {};
  Names classes{"background"};
  for (const std::string& name : labels) {
    if (!is_background(name) && name != "__ignore__") classes.push_back(name);
  }
  return classes;
}

/// Follows the label_names.txt beside each mask. One in `top`, the folder of all masks, may have
/// had its classes renamed in the set's list.
inline void match_label_names(Listing& listing, const std::filesystem::path& top,
                              const Names& classes, int unlabelled) {
  const ClassIndex index(classes);
  using Renumbering = std::shared_ptr<const std::vector<int>>;
  const auto read = [&](const std::filesystem::path& folder) -> Renumbering {
    const std::filesystem::path list = folder / labelme_names_file;
    if (!is_file(list)) return nullptr;
    const Names own = read_label_names(list);
    if (is_start_of(own, classes) || (folder == top && agree_in_order(own, classes)))
      return nullptr;
    auto values = std::make_shared<std::vector<int>>();
    for (const std::string& name : own) {
      const std::optional<Index> found = index.find(name);
      if (!found && name != "__ignore__") {
        listing.problems.push_back({"unknown class", list,
                                    text(list.string(), ": the label '", name, "' is no class"),
                                    "correct the label, or add it to the class list"});
      }
      values->push_back(static_cast<int>(found.value_or(unlabelled)));
    }
    return values;
  };
  std::map<std::filesystem::path, Renumbering> by_folder;
  for (Entry& entry : listing.entries) {
    if (entry.labels.empty()) continue;
    const auto [known, fresh] =
        by_folder.try_emplace(std::filesystem::path(entry.labels).parent_path());
    if (fresh) known->second = read(known->first);
    if (known->second) entry.renumbering = known->second;
  }
}

}  // namespace encoding::detail
