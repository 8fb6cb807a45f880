#pragma once

#include <algorithm>
#include <filesystem>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include "encoding/data/labels/label_files.hpp"
#include "encoding/data/sources/benchmark_classes.hpp"
#include "encoding/data/sources/coco_file.hpp"
#include "encoding/data/sources/coco_layout.hpp"
#include "encoding/data/sources/source.hpp"

// COCO itself, and what CVAT, Roboflow and Label Studio export in its format.
namespace encoding::detail {

inline Names names_in(std::string_view table) {
  const auto parts = split(table, ",");
  return {parts.begin(), parts.end()};
}

inline bool has_coco_name(const CocoImage& image) {
  const std::size_t zeros = 12 - min_of<std::size_t>(image.id.size(), 12);
  return image.file_name.ends_with(std::string(zeros, '0') + image.id + ".jpg");
}

/// Whether run lengths with `iscrowd` are single objects. CVAT marks every brush mask so. Its files
/// are known by their annotations' attributes or their names, and no other file has only crowds.
inline bool has_brush_masks(const CocoFile& file) {
  if (file.has_attributes) return true;
  const std::string stem = std::filesystem::path(file.path).stem();
  if (stem.ends_with("2014") || stem.ends_with("2017") ||
      std::ranges::all_of(file.images, has_coco_name)) {
    return false;
  }
  return stem.starts_with("instances_") ||
         std::ranges::all_of(file.images, [](const CocoImage& image) {
           return std::ranges::all_of(image.drawing.regions, &Region::is_crowd);
         });
}

/// Whether the file is COCO's own, which is trained on PASCAL VOC's classes. It has all 80
/// categories, and the options or its images' names say COCO too. Version 1 of the rules
/// took any file for it whose ids had COCO's names, and that holds for its weights.
inline bool is_coco_itself(const CocoFile& file, const DataOptions& options) {
  const Names names = names_in(coco_names);
  const auto alike = std::ranges::count_if(file.categories, [&](const CocoCategory& category) {
    const std::size_t id = parse_number<std::size_t>(category.id).value_or(0);
    return id < names.size() && !names[id].empty() && names[id] == category.name;
  });
  if (label_rules(options) == 1 || (options.recorded && options.recorded->rules == 1 &&
                                    options.recorded_classes == names_in(voc_names))) {
    return alike == 80 || (alike > 0 && alike == std::ssize(file.categories));
  }
  return alike == 80 &&
         (options.dataset == "coco" || std::ranges::all_of(file.images, has_coco_name));
}

inline std::string class_name(const CocoCategory& category) {
  return category.name.empty() ? category.id : category.name;
}

/// Background, then the categories by id. Splits are matched by name, as tools number each anew.
inline Names own_coco_classes(const std::vector<std::shared_ptr<const CocoFile>>& files) {
  std::set<std::string> used;
  std::set<std::string> parents;
  for (const auto& file : files) {
    for (const CocoCategory& category : file->categories) {
      if (category.used) used.insert(class_name(category));
      if (category.parent != category.name) parents.insert(category.parent);
    }
  }
  Names names{"background"};
  std::set<std::string> taken;
  for (const auto& file : files) {
    std::vector<CocoCategory> categories = file->categories;
    std::ranges::sort(categories, {},
                      [](const auto& one) { return std::pair(parse_number(one.id), one.id); });
    for (const CocoCategory& category : categories) {
      const std::string name = class_name(category);
      const bool idle = !used.contains(name) && (category.id == "0" || parents.contains(name));
      if (!idle && !is_background(name) && taken.insert(name).second) names.push_back(name);
    }
  }
  if (std::ranges::none_of(files, &CocoFile::has_background)) names.erase(names.begin());
  return names;
}

struct CocoPainting {
  std::shared_ptr<const CocoFile> file;
  std::vector<int> labels{};  ///< Of each category; -1 leaves it out.
  Overlap overlap = Overlap::first_wins;
  /// If set, it draws in place of `paint`, and the labels do not matter.
  Mask (*painter)(const Drawing&, Size image_size) = nullptr;
};

/// The images that `wanted` accepts by position, in the file's order.
inline Listing list_coco_images(CocoPainting recipe, const Names& folders,
                                const std::function<bool(Index)>& wanted) {
  const auto painting = std::make_shared<const CocoPainting>(std::move(recipe));
  const CocoFile& file = *painting->file;
  Listing listing{.place = file.path, .problems = file.problems};
  if (file.empty_shapes > 0) {
    listing.notices.push_back(
        text(file.path, ": ", counted(file.empty_shapes, "annotation"),
             " with an empty segmentation or a polygon under 3 points, which draws nothing"));
  }
  CocoImageFinder find_image(folders);
  std::unordered_map<std::string, std::string_view> claims;
  for (Index i = 0; i < std::ssize(file.images); ++i) {
    const CocoImage& image = file.images[i];
    if (image.bad || !wanted(i)) continue;
    const std::string path = find_image(image.file_name);
    if (path.empty()) {
      const std::string sought = std::filesystem::path(folders.front()) / image.file_name;
      listing.problems.push_back(
          bad_sample("missing image", sought,
                     text(sought, " is missing; it is image ", image.id, " of ", file.path),
                     "add the image or give its folder as `image_dir`"));
      continue;
    }
    const std::string_view first = claims.try_emplace(path, image.file_name).first->second;
    if (first != image.file_name) {
      listing.problems.push_back(
          {"two names of one file", path,
           text(file.path, ": both ", first, " and ", image.file_name, " lead to ", path),
           "keep the images in the folders that their file_name gives"});
      continue;
    }
    const auto draw = [painting, i](Size image_size) {
      const Drawing& drawing = painting->file->images[i].drawing;
      if (painting->painter != nullptr) return painting->painter(drawing, image_size);
      return paint(drawing, painting->labels, painting->overlap, image_size);
    };
    listing.entries.push_back(
        {std::filesystem::path(image.file_name).replace_extension(), path, file.path, draw});
  }
  return listing;
}

/// 1 for each image in which over 1000 pixels show one of the classes.
inline std::vector<Index> well_covered(const CocoPainting& painting, const DataOptions& options) {
  const CocoFile& file = *painting.file;
  const Cache cache(options, "coco", file.path);
  if (const auto* const kept = cache.find(file.stamp)) return *kept;
  auto kept =
      parallel_map<Index>(std::ssize(file.images), options, "selecting images", [&](Index i) {
        const Drawing& drawing = file.images[i].drawing;
        const bool unmeasured = drawing.size == Size{} && !drawing.regions.empty();
        return Index{file.images[i].bad || unmeasured ||
                     covers_more_than(drawing, painting.labels, 1000)};
      });
  if (file.stamp.settled()) cache.replace({{file.stamp.value(), kept}});
  return kept;
}

inline std::vector<int> coco_labels(const CocoFile& file, const Names& classes, bool as_voc) {
  const ClassIndex index(classes);
  std::vector<int> labels;
  for (const CocoCategory& category : file.categories) {
    const std::string name = class_name(category);
    const Index position =
        as_voc ? std::ranges::find(coco_ids_of_voc, parse_number(category.id).value_or(0)) -
                     coco_ids_of_voc.begin() + 1
               : index.find_exactly(name).value_or(index.size());
    if (!as_voc && is_background(name)) {
      labels.push_back(0);
    } else {
      labels.push_back(position < std::ssize(classes) ? painted_code(position, index) : -1);
    }
  }
  return labels;
}

/// The background, and the categories that a class list names.
inline Names chosen_coco_classes(const DataOptions& options,
                                 const std::vector<std::shared_ptr<const CocoFile>>& files) {
  const std::filesystem::path& path = options.classes;
  Names names = with_background(read_class_names(path), options);
  std::set<std::string> known;
  for (const auto& file : files) {
    for (const CocoCategory& category : file->categories) known.insert(class_name(category));
  }
  for (const std::string& name : names) {
    require(known.contains(name) || is_background(name), path.string(), ": '", name,
            "' is no category of ", files[0]->path, "; they are ", listed(known, 100));
  }
  return names;
}

inline DataSource coco_source(const DataOptions& options, const Names& splits) {
  std::filesystem::path root = options.root;
  if (!has_coco_files(root, splits)) root = find_under(root, {"coco", "coco2017", "mscoco"});
  if (root.empty() || !has_coco_files(root, splits)) refuse_root(options.root, coco_layout);

  // COCO's classes show in any one file. Own classes are gathered from all, in a fixed order.
  std::vector<std::shared_ptr<const CocoFile>> files;
  const auto read = [&](const Names& wanted, std::size_t most) {
    std::vector<std::shared_ptr<const CocoFile>> found;
    for (const std::string& split : wanted) {
      const auto path = find_coco_file(root, split);
      if (!path.empty() && found.size() < most) found.push_back(read_coco_file(path));
    }
    files = std::move(found);
  };
  read({splits.front(), "val", "train"}, 1);
  const bool is_coco = is_coco_itself(*files[0], options);
  const bool as_voc = is_coco && options.classes.empty();
  if (!as_voc && options.classes.empty()) read({"train", "val", "test", splits.front()}, 4);

  DataSource source{root, std::string(coco_layout)};
  if (as_voc) {
    source.info = plain_classes(names_in(voc_names));
    source.info.palette = voc_palette();
    source.info.default_epochs = 30;
    source.info.default_rate = 0.004;
    source.info.benchmark = true;
  } else {
    source.info = plain_classes(options.classes.empty() ? own_coco_classes(files)
                                                        : chosen_coco_classes(options, files));
    if (!is_coco) source.labelled_files = [root] { return coco_files_under(root); };
  }
  source.is_public = is_coco;
  if (is_coco) {
    source.info.paths = {find_under(root, {"annotations"}), find_under(root, {"images"})};
    for (const char* split : {"train", "val", "test"})
      source.info.paths.push_back(find_under(root, for_split({"*2017", "*2014"}, split)));
  }
  source.layout_name = as_voc ? "COCO" : "COCO JSON";
  note_idle_flags(source, {{"`mask_dir`", !options.mask_dir.empty()},
                           {"`image_suffix`", !options.image_suffix.empty()},
                           {"`mask_suffix`", !options.mask_suffix.empty()}});
  const Names& classes = source.info.class_names;
  require(classes.size() > 1, files[0]->path, ": it has no category; export it with its labels");
  source.reading = painted_reading(classes);
  const Overlap overlap =
      is_coco || label_rules(options) == 1 ? Overlap::first_wins : Overlap::smaller_wins;
  source.list = [root, options, classes, as_voc, overlap,
                 files](const std::string& split) -> std::optional<Listing> {
    const auto path = find_coco_file(root, split);
    if (path.empty()) return std::nullopt;
    CocoPainting painting{.file = read_coco_file(path), .overlap = overlap};
    painting.labels = coco_labels(*painting.file, classes, as_voc);
    const bool labelled =
        split != "test" || std::ranges::any_of(painting.file->categories, &CocoCategory::used);
    std::vector<Index> kept(painting.file->images.size(), 1);
    if (as_voc && labelled) kept = well_covered(painting, options);
    Listing listing = list_coco_images(painting, coco_image_folders(root, options, split, path),
                                       [&](Index i) { return kept[i] != 0; });
    if (const Index dropped = std::ranges::count(kept, 0); dropped > 0) {
      listing.notices.push_back(text(path.string(), ": left out ", counted(dropped, "image"),
                                     " with at most 1000 pixels of the 20 classes"));
    }
    for (Entry& entry : listing.entries) {
      if (!labelled) entry = {entry.name, entry.image};
    }
    return listing;
  };
  return source;
}

}  // namespace encoding::detail
