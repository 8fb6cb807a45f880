#pragma once

// Exports in YOLO's segmentation format, as Ultralytics, Roboflow, CVAT and Label Studio write it.

#include <algorithm>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "encoding/data/labels/label_files.hpp"
#include "encoding/data/sources/yolo_layout.hpp"

namespace encoding::detail {

inline constexpr std::string_view yolo_layout =
    "data.yaml, with images/{train,val}/ and labels/{train,val}/, or with {train,valid}/images/ "
    "and "
    "{train,valid}/labels/";

inline bool is_yaml(const std::filesystem::path& path) {
  const std::string extension = lower_case(path.extension().string());
  return extension == ".yaml" || extension == ".yml";
}

/// The file that describes a YOLO export; empty if there is none. Under another name than the usual
/// ones, it is the root's only YAML file that names classes.
inline std::filesystem::path find_yolo_description(const DataOptions& options) {
  if (is_yaml(options.classes)) return options.classes;
  auto usual = find_under(options.root, {"data.yaml", "dataset.yaml", "data.yml", "dataset.yml"});
  if (!usual.empty()) return usual;
  Names found;
  for (const auto& entry : folder_entries(options.root)) {
    try {
      if (is_yaml(entry.path()) && !read_yolo_description(entry.path()).names.empty())
        found.push_back(entry.path());
    } catch (const InputError&) {
      continue;  // It holds some other program's settings.
    }
  }
  require(found.size() < 2, listed(found, 8, " and "),
          " each describe a data set; say which with `classes = FILE`");
  return found.empty() ? "" : found[0];
}

/// The set's classes, and the label with which each of the files' class numbers is painted.
struct YoloClasses {
  Names names;
  std::vector<int> labels{};

  /// `chosen` picks some of the `numbered` classes by name, or else renames them all.
  YoloClasses(const Names& numbered, const Names& chosen, const DataOptions& options)
      : names(with_background(chosen.empty() ? numbered : chosen, options)) {
    const Names all = with_background(numbered, options);
    const ClassIndex known(all);
    const ClassIndex index(names);
    const bool picks = !chosen.empty() && std::ranges::all_of(names, [&](const std::string& name) {
      return known.find(name).has_value();
    });
    require(picks || (agree_in_order(names, all) && index.background() == known.background()),
            options.classes.string(), " lists ", listed(names), ", but the export has ",
            listed(all), "; list some of those, or a new name for each in their order");
    for (std::size_t i = 0; i < numbered.size(); ++i) {
      const std::optional<Index> position =
          picks ? index.find(numbered[i]) : static_cast<Index>(i + all.size() - numbered.size());
      labels.push_back(position ? painted_code(*position, index) : -1);
    }
  }
};

/// Makes the entries draw their label files. Only `test` may have none at all.
inline void draw_from_yolo_files(Listing& listing, const std::string& split,
                                 const std::shared_ptr<const std::vector<int>>& labels) {
  Names bare;
  for (const Entry& entry : listing.entries) {
    if (!is_file(entry.labels)) bare.push_back(entry.image);
  }
  if (!bare.empty() && bare.size() == listing.entries.size()) {
    if (split != "test") {
      listing.problems.push_back({"missing labels", listing.place,
                                  text("no image of ", listing.place, " has a label file; sought ",
                                       listing.entries[0].labels),
                                  "add the files, or give their folder as `mask_dir`"});
    }
    for (Entry& entry : listing.entries) entry.labels.clear();
    return;
  }
  if (!bare.empty()) {
    listing.notices.push_back(
        text(split, ": ", counted(std::ssize(bare), "image"),
             " with no label file taken as all background: ", listed(bare, 2)));
  }
  for (Entry& entry : listing.entries) {
    entry.draw = [labels, file = entry.labels](Size size) {
      return draw_yolo_labels(file, *labels, size);
    };
  }
}

/// `description` is data.yaml and `class_list` a plain list. One of them may be empty.
inline DataSource yolo_source(const DataOptions& options, const std::filesystem::path& description,
                              const std::filesystem::path& class_list) {
  const YoloDescription described =
      description.empty() ? YoloDescription() : read_yolo_description(description);
  require(!described.has_keypoints, description.string(),
          " describes poses (kpt_shape), and no outlines; export the set for segmentation");
  const bool reads_list = !class_list.empty() && !is_yaml(class_list) &&
                          (described.names.empty() || !options.classes.empty());
  const Names own = reads_list ? read_class_names(class_list) : Names();
  require(
      !described.names.empty() || !own.empty(), options.root.string(),
      " has YOLO's label files, but no data.yaml with names and no classes.txt; write the class "
      "names in classes.txt, one a line, in the order of their numbers");
  YoloClasses classes = described.names.empty() ? YoloClasses(own, {}, options)
                                                : YoloClasses(described.names, own, options);
  require(classes.names.size() > 1, (reads_list ? class_list : description).string(),
          " names only the background; add the objects' classes");

  const auto layout = std::make_shared<const YoloLayout>(options, described);
  DataSource source{.root = options.root,
                    .layout = std::string(yolo_layout),
                    .info = plain_classes(classes.names),
                    .reading = painted_reading(classes.names),
                    .layout_name = "YOLO"};
  source.info.paths = {description, class_list};
  note_idle_flags(source, {{"`image_suffix`", !options.image_suffix.empty()},
                           {"`mask_suffix`", !options.mask_suffix.empty()}});
  if (layout->validates_on_train()) {
    source.info.notices.push_back(
        text(description.string(), " gives train's images for val, so the set has no val"));
  }
  source.labelled_files = [layout] { return layout->label_files(); };
  source.list = [layout, labels = std::make_shared<const std::vector<int>>(
                             std::move(classes.labels))](const std::string& split) {
    std::optional<Listing> listing = layout->list(split);
    if (listing) draw_from_yolo_files(*listing, split, labels);
    return listing;
  };
  return source;
}

}  // namespace encoding::detail
