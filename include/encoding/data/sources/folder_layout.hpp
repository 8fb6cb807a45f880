#pragma once

#include <algorithm>
#include <filesystem>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "encoding/data/labels/recorded.hpp"
#include "encoding/data/sources/coco_layout.hpp"
#include "encoding/data/sources/own_class_lists.hpp"
#include "encoding/data/sources/pairing.hpp"
#include "encoding/data/sources/rival_masks.hpp"

// Where the layouts of people's own data keep each split's images and masks.
namespace encoding::detail {

/// Whether one of a folder's first few JSON files is LabelMe's.
inline bool holds_labelme_files(const std::filesystem::path& folder) {
  auto files = find_files(folder, [](const auto& path) { return path.extension() == ".json"; });
  files.resize(min_of<std::size_t>(files.size(), 5));
  return std::ranges::any_of(files, [](const auto& path) {
    return starts_with_keys(path, {"shapes", "imageData", "imagePath"});
  });
}

inline constexpr const char* labelme_export_image = "/img.png";
inline constexpr const char* labelme_export_mask = "/label.png";

/// Whether a folder holds LabelMe's exports: a folder for each image, with its mask and its names.
inline bool holds_labelme_exports(const std::filesystem::path& folder) {
  return std::ranges::any_of(folder_entries(folder), [](const auto& entry) {
    std::error_code absent;
    return entry.is_directory(absent) && is_file(entry.path() / labelme_names_file) &&
           is_file(entry.path().native() + labelme_export_mask);
  });
}

inline bool has_file_ending(const std::filesystem::path& folder, const std::string& suffix) {
  return has_file(folder, [&](const auto& path) {
    return without_suffix(composed(path.string()), suffix).has_value();
  });
}

inline bool has_masks(const PairedFolders& folders) {
  return has_file_ending(folders.masks, folders.mask_suffix);
}

inline bool is_split_folder(const std::filesystem::path& folder, const std::string& split) {
  return std::ranges::count(split_names(split), lower_case(folder.filename().string())) > 0;
}

/// The name in docs/data.md of the layout whose folders these are exactly; else empty.
inline std::string documented_layout(const PairedFolders& folders, const std::string& split) {
  const auto name_of = [&](const std::filesystem::path& folder) {
    return lower_case(
        (is_split_folder(folder, split) ? folder.parent_path() : folder).filename().string());
  };
  const std::string images = name_of(folders.images);
  const std::string masks = name_of(folders.masks);
  if (folders.mask_suffix == ".json") return "LabelMe";
  if (folders.mask_suffix == labelme_export_mask) return "LabelMe's masks";
  if (folders.images == folders.masks) return "Roboflow masks";
  if (images == "jpegimages" && masks == "segmentationclass") return "PASCAL VOC's";
  if (images.ends_with("_images") && masks.ends_with("_masks")) return "splits first";
  if (images != "images") return {};
  if (is_split_folder(folders.images.parent_path(), split))
    return masks == "masks" ? "splits first" : "";
  const bool is_nested = is_split_folder(folders.images, split);
  if (masks == "masks") return is_nested || folders.list.empty() ? "plain" : "";
  return masks == "labels" && !is_nested ? "mmsegmentation" : "";
}

class FolderLayout {
 public:
  explicit FolderLayout(DataOptions options) : options_(std::move(options)) {
    options_.image_dir = relative_to_root(options_.root, options_.image_dir);
    options_.mask_dir = relative_to_root(options_.root, options_.mask_dir);
  }

  /// Where a split is. A set with no splits is all `train`, and only `test` may lack masks.
  [[nodiscard]] std::optional<PairedFolders> find(const std::string& split) const {
    std::optional<PairedFolders> folders = locate(split);
    return folders && folders->masks.empty() && split != "test" ? std::nullopt : folders;
  }

  /// A split's folders, whether or not it has masks.
  [[nodiscard]] std::optional<PairedFolders> locate(const std::string& split) const {
    std::optional<PairedFolders> folders =
        images_name_a_split() ? by_given_split(split) : by_folder_names(split);
    if (!folders) return folders;
    if (label_rules(options_) > 2) take_given_masks(*folders, split);
    folders = with_suffixes(std::move(*folders));
    if (label_rules(options_) > 1) settle_masks(*folders, split);
    return folders;
  }

  /// Every image that has a label in this layout, in whichever split or in none.
  [[nodiscard]] std::set<std::string> labelled_images(bool labels_lie_among_images) const {
    const std::filesystem::path& root = options_.root;
    std::vector<PairedFolders> places{{image_folder(root), mask_folder(root)}};
    if (labels_lie_among_images) places.push_back({root});
    for (const auto& entry : folder_entries(root)) {
      const std::filesystem::path& folder = entry.path();
      places.push_back({image_folder(folder), mask_folder(folder)});
      const std::string name = folder.filename();
      if (const auto split = without_suffix(name + ".", "_images."))
        places.push_back({folder, masks_beside(*split)});
      if (const auto masks = masks_beside(name); !masks.empty()) places.push_back({folder, masks});
    }
    std::set<std::string> images;
    for (const PairedFolders& place : places) {
      if (place.images.empty()) continue;
      try {
        const PairedFolders folders = with_suffixes(place);
        if (folders.masks.empty()) continue;
        for (const Entry& entry : pair_files(folders).entries) images.insert(entry.image);
      } catch (const InputError&) {
        continue;  // An unreadable folder outside the splits, such as lost+found, is no fault.
      }
    }
    return images;
  }

  /// Refuses an `image_dir` or a `mask_dir` that leads to no folder, from the root or from a split.
  void require_given_folders() const {
    for (const auto& [field, path] : {std::pair{"`image_dir`", options_.image_dir},
                                      std::pair{"`mask_dir`", options_.mask_dir}}) {
      bool found = path.empty() || !given_folder(options_.root, path).empty();
      for (const auto& entry : folder_entries(found ? "" : options_.root))
        found = found || !given_folder(entry.path(), path).empty();
      require(found, field, " is ", path.string(), ", but there is no such folder in ",
              options_.root.string(), layout_help(options_.root, path.string() + '/'));
    }
  }

 private:
  [[nodiscard]] std::filesystem::path split_list(const std::string& split) const {
    return find_under(options_.root,
                      for_split({"splits/*.txt", "*.txt", "ImageSets/Segmentation/*.txt"}, split));
  }

  /// Whether `image_dir` is one split's folder, such as training/images.
  [[nodiscard]] bool images_name_a_split() const {
    const std::filesystem::path given = given_folder(options_.root, options_.image_dir);
    return label_rules(options_) > 2 && !given.empty() &&
           !split_in(options_.image_dir.native()).empty() &&
           find_under(given, split_names("train")).empty();
  }

  /// The other splits' folders are named like the given one. Where there is none, lists may divide
  /// the given one, and a lone folder that is named for testing can be trained on.
  [[nodiscard]] std::optional<PairedFolders> by_given_split(const std::string& split) const {
    const std::filesystem::path& root = options_.root;
    const std::string& given = options_.image_dir.native();
    const std::filesystem::path list = split_list(split);
    std::filesystem::path images = find_under(root, spelled_for(given, split));
    std::string named = split;
    if (!is_folder(images)) {
      named = split_in(given);
      if (list.empty() && (split != "train" || named != "test")) return std::nullopt;
      images = given_folder(root, given);
    }
    const std::filesystem::path parent = images.parent_path();
    std::filesystem::path masks;
    if (is_split_folder(images, named)) {
      masks = mask_folder(images);
      if (masks.empty()) masks = find_under(mask_folder(parent.parent_path()), split_names(named));
    } else if (parent / "" != root / "") {
      masks = mask_folder(parent);
    }
    if (masks.empty()) masks = masks_beside(named);
    if (masks.empty()) masks = find_under(mask_folder(root), split_names(named));
    if (masks.empty() && split != "test") masks = mask_folder(root);
    return PairedFolders{images, masks, list};
  }

  /// Follows a `mask_dir` that leads from the root to one split's masks, or to those of all splits.
  void take_given_masks(PairedFolders& folders, const std::string& split) const {
    const std::filesystem::path& root = options_.root;
    const std::filesystem::path given = given_folder(root, options_.mask_dir);
    const std::filesystem::path in_split =
        given_folder(find_under(root, split_names(split)), options_.mask_dir);
    if (given.empty() || (!in_split.empty() && folders.masks == in_split)) return;
    const std::string of_images = split_in(folders.images.lexically_relative(root).native());
    const std::string& named = of_images.empty() || split_in(split).empty() ? split : of_images;
    if (const auto inner = find_under(given, split_names(named)); is_folder(inner)) {
      folders.masks = inner;
    } else if (!split_in(options_.mask_dir.native()).empty()) {
      const auto own = find_under(root, spelled_for(options_.mask_dir.native(), named));
      folders.masks = own.empty() && of_images.empty() ? given : own;
    } else if (folders.masks != given && find_under(given, split_names("train")).empty() &&
               names_most_images(given, files_by_name(folders.images, options_.image_suffix))) {
      folders.masks = given;
    }
  }

  [[nodiscard]] std::optional<PairedFolders> by_folder_names(const std::string& split) const {
    const std::filesystem::path& root = options_.root;
    const auto images = image_folder(root);
    auto masks = mask_folder(root);
    if (masks.empty() && !images.empty() && options_.image_dir.has_parent_path())
      masks = mask_folder(images.parent_path());
    const auto own_images = find_under(images, split_names(split));
    const auto list = split_list(split);
    const auto own_folder = find_under(root, split_names(split));
    if (!own_images.empty()) {  // images/train and masks/train
      auto own_masks = find_under(masks, split_names(split));
      if (own_masks.empty() && !masks.empty() && split != "test")
        own_masks = masks / own_images.filename();
      return PairedFolders{own_images, own_masks, list};
    }
    const bool is_given =
        label_rules(options_) > 2 && !options_.image_dir.empty() && !images.empty();
    if (is_given && image_folder(own_folder).empty()) {  // Other folders are not the user's choice.
      const bool has_val =
          !split_list("val").empty() || !find_under(images, split_names("val")).empty();
      if (list.empty() && (split != "train" || has_val)) return std::nullopt;
      return PairedFolders{images, masks, list};
    }
    if (is_folder(own_folder) &&
        own_folder != images) {  // train/images and train/masks, or all in train
      const auto inner = image_folder(own_folder);
      auto own_masks = mask_folder(own_folder);
      if (own_masks.empty()) own_masks = masks_beside(split);
      if (own_masks.empty()) own_masks = find_under(masks, split_names(split));
      return PairedFolders{inner.empty() ? own_folder : inner, own_masks};
    }
    if (const auto beside = find_under(root, for_split({"*_images", "images_*"}, split));
        !beside.empty()) {  // train_images and train_masks
      return PairedFolders{beside, masks_beside(split)};
    }
    if (!list.empty()) return PairedFolders{images.empty() ? root : images, masks, list};
    if (split != "train" || has_splits(images)) return std::nullopt;
    if (!images.empty()) return PairedFolders{images, masks};
    const auto is_image = [](const auto& entry) { return has_image_extension(entry.path()); };
    if (std::ranges::none_of(folder_entries(root), is_image) && !holds_labelme_exports(root))
      return std::nullopt;
    return PairedFolders{root};
  }

  [[nodiscard]] std::filesystem::path image_folder(const std::filesystem::path& parent) const {
    if (!options_.image_dir.empty()) return given_folder(parent, options_.image_dir);
    return find_under(parent, {"images", "image", "imgs", "img", "img_dir", "JPEGImages"});
  }
  [[nodiscard]] std::filesystem::path mask_folder(const std::filesystem::path& parent) const {
    if (!options_.mask_dir.empty()) return given_folder(parent, options_.mask_dir);
    // Exports keep XML, text or NumPy files under some of these names, beside the masks.
    std::filesystem::path first;
    for (const char* name : {"masks", "mask", "labels", "label", "annotations", "ann_dir",
                             "SegmentationClass", "SegmentationClassPNG", "gt", "ground_truth"}) {
      auto folder = find_under(parent, {name});
      if (has_file(folder, has_image_extension)) return folder;
      if (first.empty()) first = std::move(folder);
    }
    return first;
  }
  [[nodiscard]] std::filesystem::path masks_beside(const std::string& split) const {
    return find_under(options_.root,
                      for_split({"*_masks", "*_labels", "masks_*", "labels_*", "*annot"}, split));
  }

  [[nodiscard]] bool has_splits(const std::filesystem::path& images) const {
    const Names patterns{"*", "splits/*.txt", "*.txt", "ImageSets/Segmentation/*.txt"};
    return !find_under(images, split_names("val")).empty() ||
           !find_under(options_.root, for_split(patterns, "val")).empty();
  }

  /// A suffix that names a split, such as _training, stands for the folder's own, such as _test.
  [[nodiscard]] static std::string suffix_in(const std::filesystem::path& folder,
                                             const std::string& given) {
    if (split_in(given).empty() || has_file_ending(folder, given)) return given;
    for (const char* split : {"train", "val", "test"}) {
      for (const std::string& suffix : spelled_for(given, split)) {
        if (has_file_ending(folder, suffix)) return suffix;
      }
    }
    return given;
  }

  /// Fills in the suffixes, and looks among the images for labels that have no folder.
  [[nodiscard]] PairedFolders with_suffixes(PairedFolders folders) const {
    if (folders.masks == folders.images && options_.image_suffix.empty()) folders.masks.clear();
    folders.image_suffix = suffix_in(folders.images, options_.image_suffix);
    folders.mask_suffix =
        suffix_in(folders.masks.empty() ? folders.images : folders.masks, options_.mask_suffix);
    if (!folders.masks.empty()) {
      if (!has_masks(folders) && holds_labelme_files(folders.masks)) {
        folders.mask_suffix = ".json";
      }
      return folders;
    }
    PairedFolders mixed = folders;
    mixed.masks = mixed.images;
    if (mixed.mask_suffix.empty()) mixed.mask_suffix = "_mask";
    if (has_masks(mixed)) return mixed;
    mixed.mask_suffix = ".json";
    if (holds_labelme_files(mixed.masks)) return mixed;
    mixed.image_suffix = labelme_export_image;
    mixed.mask_suffix = labelme_export_mask;
    return holds_labelme_exports(mixed.masks) ? mixed : folders;
  }

  /// Where several folders could be the masks, it takes the one that makes a documented layout, and
  /// refuses if none or several do.
  void settle_masks(PairedFolders& folders, const std::string& split) const {
    const bool is_settled = !options_.mask_dir.empty() || !folders.mask_suffix.empty();
    if (is_settled || !has_masks(folders)) return;
    const bool is_nested = is_split_folder(folders.masks, split);
    std::vector<std::filesystem::path> all =
        rival_mask_folders(folders, is_nested ? folders.masks.parent_path() : folders.masks, split);
    if (all.empty()) return;
    all.insert(all.begin(), folders.masks);
    Names documented;
    for (const std::filesystem::path& masks : all) {
      if (!documented_layout({folders.images, masks, folders.list}, split).empty())
        documented.push_back(masks);
    }
    require(documented.size() == 1, listed(Names(all.begin(), all.end()), 8, " and "),
            " could each be the masks of ", folders.images.string(),
            "; say which with `mask_dir = NAME`, or move the others away");
    folders.masks = documented[0];
    std::erase(all, folders.masks);
    folders.passed_over.assign(all.begin(), all.end());
  }

  DataOptions options_;
};

}  // namespace encoding::detail
