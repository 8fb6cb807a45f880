#pragma once

#include <algorithm>
#include <filesystem>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "encoding/data/labels/label_files.hpp"
#include "encoding/data/labels/recorded_reading.hpp"
#include "encoding/data/sources/coco.hpp"
#include "encoding/data/sources/folder_layout.hpp"
#include "encoding/data/sources/labelme.hpp"
#include "encoding/data/sources/own_class_lists.hpp"
#include "encoding/data/sources/yolo.hpp"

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

/// The class names, from whichever list the root has, or else the recorded ones.
inline Names find_class_names(const DataOptions& options) {
  const std::filesystem::path list = find_class_list(options);
  return list.empty() ? options.recorded_classes : read_class_names(list);
}

/// Gives a source of mask files its classes. With no list, they are those of LabelMe's lists beside
/// the masks, or the weights', or else two.
inline void name_mask_classes(DataSource& source, const FolderLayout& layout,
                              const PairedFolders& any, const DataOptions& options) {
  const std::filesystem::path class_list = find_class_list(options);
  Names classes = find_class_names(options);
  if (class_list.empty() && label_rules(options) > 2 &&
      has_file(any.masks, is_labelme_names_file, 3)) {
    std::set<std::filesystem::path> folders{any.masks};
    for (const char* split : {"train", "val", "test"}) {
      if (const auto found = layout.find(split)) folders.insert(found->masks);
    }
    classes = classes_of_label_names(folders);
  }
  const std::string list = class_list.empty() ? options.root / "classes.txt" : class_list;
  const bool is_assumed = classes.empty();
  if (is_assumed) classes = {"background", "object"};
  require(classes.size() > 1, list, " names only '", classes[0],
          "', but two classes are the least; add a first line for the background");
  source.info = plain_classes(classes);
  source.color_list = find_color_list(options);
  if (!is_assumed) return;
  source.info.notices.push_back(
      text("there is no ", list, ", so the classes are background and object"));
  source.fix_for_more_classes = text(
      list,
      " is missing; write the class names there, one a line, in the order of their mask values, "
      "or pass `classes = FILE`; a public set needs its `dataset`, and masks of one class on "
      "black need only `mask_threshold = 1`");
}

/// Lists mask files, each with what must be done to its labels before the set's reading applies.
inline auto mask_lister(const FolderLayout& layout, const Names& classes,
                        const DataOptions& options) {
  const std::filesystem::path class_list = find_class_list(options);
  const bool may_be_renamed = !class_list.empty() && class_list.filename() != "_classes.csv";
  const bool by_split_list = options.classes.empty() && label_rules(options) > 1;
  const bool by_label_names = label_rules(options) > 2;
  const bool is_thresholded = has_mask_threshold(classes, options);
  const auto unlabelled =
      static_cast<int>(options.ignore_index.value_or(classes.size() > 255 ? ignored : 255));
  return [=](const std::string& split) -> std::optional<Listing> {
    const auto folders = layout.find(split);
    if (!folders) return std::nullopt;
    Listing listing = pair_files(*folders);
    for (Entry& entry : listing.entries) entry.is_thresholded = is_thresholded;
    if (is_thresholded) return listing;
    if (by_split_list) match_own_class_list(listing, folders->masks, classes, may_be_renamed);
    if (by_label_names) match_label_names(listing, folders->masks, classes, unlabelled);
    return listing;
  };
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
  if (label_rules(options) > 2) layout.require_given_folders();
  if (!paired) {
    const std::filesystem::path description = find_yolo_description(options);
    if (!description.empty() || (any && has_file(any->masks, is_yolo_label_file))) {
      const std::filesystem::path list = find_class_list(options);
      return yolo_source(options, description,
                         list.empty() && any ? find_under(any->masks, {"classes.txt"}) : list);
    }
  }
  if (!any) refuse_root(options.root, folder_layout);

  DataSource source{options.root, std::string(folder_layout)};
  source.layout_name = documented_layout(*any, found_split);
  if (source.layout_name.empty()) source.layout_name = "folders known by their names";
  source.labelled_files = [layout, root = options.root, mixed = any->images == any->masks] {
    std::set<std::string> files = layout.labelled_images(mixed);
    files.merge(coco_files_under(root));
    return files;
  };
  const std::filesystem::path class_list = find_class_list(options);
  if (any->mask_suffix == ".json") {
    source.list = [layout](const std::string& split) {
      const auto folders = layout.find(split);
      return folders ? std::optional(pair_files(*folders)) : std::nullopt;
    };
    source = labelme_source(source, class_list.empty() ? Names() : read_class_names(class_list),
                            options, splits);
  } else {
    name_mask_classes(source, layout, *any, options);
    source.list = mask_lister(layout, source.info.class_names, options);
  }
  source.info.paths = {class_list, source.color_list};
  return source;
}

}  // namespace encoding::detail
