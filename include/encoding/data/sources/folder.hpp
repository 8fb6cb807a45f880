#pragma once

#include <algorithm>
#include <filesystem>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "encoding/data/labels/label_files.hpp"
#include "encoding/data/sources/coco.hpp"
#include "encoding/data/sources/folder_layout.hpp"
#include "encoding/data/sources/labelme.hpp"

// People's own data, in the layouts that they and their tools make.
namespace encoding::detail {

inline constexpr std::string_view folder_layout =
    "images/{train,val}/, masks/{train,val}/ and classes.txt (docs/data.md lists other layouts)";

/// The file that names the classes; empty if there is none.
inline std::filesystem::path find_class_list(const DataOptions& options) {
  if (!options.classes.empty()) return options.classes;
  return find_under(options.root,
                    {"classes.txt", "labelmap.txt", "class_names.txt", "labels.txt", "_classes.csv",
                     "train/_classes.csv", "valid/_classes.csv", "class_dict.csv"});
}

/// The file that gives the classes' colours in the masks; empty if there is none.
inline std::filesystem::path find_color_list(const DataOptions& options) {
  if (is_color_list(options.classes)) return options.classes;
  return find_under(options.root, {"labelmap.txt", "class_dict.csv"});
}

inline Names read_class_names(const std::filesystem::path& list) {
  const std::string name = lower_case(list.filename().string());
  if (name == "_classes.csv") return parse_lines(list, parse_class_table);
  if (!is_color_list(list)) return parse_lines(list, parse_class_list);
  Names names;
  for (const ColoredClass& one : read_color_list(list)) names.push_back(one.name);
  return names;
}

/// The class names, from whichever list the root has, or else the recorded ones.
inline Names find_class_names(const DataOptions& options) {
  const std::filesystem::path list = find_class_list(options);
  return list.empty() ? options.recorded_classes : read_class_names(list);
}

/// Roboflow keeps a class list in each split. Where one numbers the classes in its own way, its
/// masks are renumbered by name. A list that the user added may give the classes other names.
inline void match_own_class_list(Listing& listing, const std::filesystem::path& folder,
                                 const Names& classes, bool may_be_renamed) {
  const std::filesystem::path list = find_under(folder, {"_classes.csv"});
  if (list.empty()) return;
  const Names own = read_class_names(list);
  if (own.size() <= classes.size() && std::equal(own.begin(), own.end(), classes.begin())) return;
  const auto positions = class_positions(own, classes);
  if (may_be_renamed && agree_in_order(own, classes)) return;
  auto renumbering = std::make_shared<std::vector<int>>();
  for (const auto& position : positions) {
    require(position.has_value(), list.string(), " has the class '", own[renumbering->size()],
            "', which is not among the set's: ", listed(classes), "; add it to the class list");
    renumbering->push_back(static_cast<int>(position.value_or(0)));
  }
  for (Entry& entry : listing.entries) entry.renumbering = renumbering;
}

inline DataSource folder_source(const DataOptions& options, const Names& splits) {
  const FolderLayout layout(options);
  std::optional<PairedFolders> any;
  std::string found_split;
  for (const std::string& split : {splits.front(), std::string("train"), std::string("val")}) {
    if (any && !any->masks.empty()) break;
    if (auto found = layout.find(split)) {
      any = std::move(found);
      found_split = split;
    }
  }
  const bool paired = any && has_masks(*any);
  if (!paired && has_coco_files(options.root, splits)) return coco_source(options, splits);
  if (!any) refuse_root(options.root, folder_layout);
  const auto is_text = [](const auto& path) { return path.extension() == ".txt"; };
  require(paired || !has_file(any->masks, is_text), any->masks.string(),
          " holds text files, as YOLO's format has, and no masks; export COCO JSON or PNG masks");

  DataSource source{options.root, std::string(folder_layout)};
  source.layout_name = documented_layout(*any, found_split);
  if (source.layout_name.empty()) source.layout_name = "folders known by their names";
  source.labelled_files = [layout, root = options.root, mixed = any->images == any->masks] {
    std::set<std::string> files = layout.labelled_images(mixed);
    files.merge(coco_files_under(root));
    return files;
  };
  const std::filesystem::path class_list = find_class_list(options);
  const bool is_labelme = any->mask_suffix == ".json";
  const Names classes = is_labelme && class_list.empty() ? Names() : find_class_names(options);
  const bool by_name = !is_labelme && options.classes.empty() && label_rules(options) > 1;
  const bool may_be_renamed = !class_list.empty() && class_list.filename() != "_classes.csv";
  source.list = [layout, classes, by_name,
                 may_be_renamed](const std::string& split) -> std::optional<Listing> {
    const auto folders = layout.find(split);
    if (!folders) return std::nullopt;
    Listing listing = pair_files(*folders);
    if (by_name) match_own_class_list(listing, folders->masks, classes, may_be_renamed);
    return listing;
  };
  if (is_labelme) {
    source = labelme_source(source, classes, options, splits);
  } else {
    const std::string list = class_list.empty() ? options.root / "classes.txt" : class_list;
    require(!classes.empty(), list,
            " is missing; write the class names there, one a line, in the order of their mask "
            "values, or pass `classes = FILE`; a public set needs its `dataset`");
    require(classes.size() > 1, list, " names only '", classes[0],
            "', but two classes are the least; add a first line for the background");
    source.info = plain_classes(classes);
    source.color_list = find_color_list(options);
  }
  source.info.paths = {class_list, source.color_list};
  return source;
}

}  // namespace encoding::detail
