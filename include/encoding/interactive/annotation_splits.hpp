#pragma once

// The splits of a folder that is being labelled: where training finds their masks, or will.

#include <algorithm>
#include <filesystem>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "encoding/data/sources/folder.hpp"

namespace encoding::detail {

/// Whether the path is the folder or under it, going by their names alone.
inline bool is_under(const std::filesystem::path& path, const std::filesystem::path& folder) {
  return !folder.empty() &&
         std::mismatch(folder.begin(), folder.end(), path.begin(), path.end()).first ==
             folder.end();
}

/// A split's images, paired with their masks by training's code.
class AnnotationSplit {
 public:
  AnnotationSplit(std::string split_name, PairedFolders split_folders)
      : name(std::move(split_name)), folders(std::move(split_folders)) {
    const bool mixed = folders.images == folders.masks;
    images = files_by_name(folders.images, folders.image_suffix, mixed ? folders.mask_suffix : "");
    drop_files_under(images, folders.images, folders.masks);
    std::tie(of_images_, of_masks_) =
        pairing_affixes(folders, images, files_by_name(folders.masks, folders.mask_suffix));
    PairedFolders whole = folders;
    whole.list.clear();
    const Listing all = pair_files(whole);
    for (const Entry& entry : all.entries) masks_[entry.name] = entry.labels;
    listing = folders.list.empty() ? all : pair_files(folders);
    wanted_ = files_named_in(listing);
  }

  /// The images that a listing has or misses a mask for.
  static std::set<std::string> files_named_in(const Listing& listing) {
    std::set<std::string> files;
    for (const Entry& entry : listing.entries) files.insert(entry.image);
    for (const Problem& problem : listing.problems) files.insert(problem.file);
    return files;
  }

  /// Whether one of `images` belongs to the split. Only a list leaves some out.
  [[nodiscard]] bool takes(const std::string& image) const {
    return folders.list.empty() || wanted_.contains(image);
  }
  /// Whether the file is in a folder of masks alone, or is a mask among the images.
  [[nodiscard]] bool is_mask(const std::filesystem::path& file) const {
    return is_under(file, folders.masks) &&
           (folders.masks != folders.images || without_suffix(file, folders.mask_suffix));
  }

  /// Where the mask of a sample is, or would be found.
  [[nodiscard]] std::filesystem::path mask_of(const std::string& sample) const {
    if (const auto found = masks_.find(sample); found != masks_.end()) return found->second;
    return file_for(folders.masks, of_masks_.before + of_images_.core(sample) + of_masks_.after,
                    folders.mask_suffix, ".png");
  }
  /// The sample's name for a picture that joins the split. It gets the beginning and ending that
  /// all images have, without which none of them would meet its mask.
  [[nodiscard]] std::string sample_for(const std::filesystem::path& picture) const {
    const std::string whole = composed(picture.string());
    const std::string stem =
        without_suffix(whole, folders.image_suffix).value_or(whole.substr(0, whole.rfind('.')));
    return of_images_.fit(stem) ? stem : of_images_.before + stem + of_images_.after;
  }
  [[nodiscard]] std::filesystem::path image_of(const std::string& sample,
                                               const std::string& extension) const {
    return file_for(folders.images, sample, folders.image_suffix, extension);
  }

  std::string name;
  PairedFolders folders;
  FilesByName images;  ///< All in its folder, by their samples' names.
  Listing listing;

 private:
  static std::filesystem::path file_for(const std::filesystem::path& folder,
                                        const std::string& stem, const std::string& suffix,
                                        const std::string& extension) {
    return folder / with_suffix(stem, suffix, extension);
  }

  std::map<std::string, std::string> masks_;
  std::set<std::string> wanted_;
  Affixes of_images_;
  Affixes of_masks_;
};

/// Finds splits as training does, and chooses folders for the images and masks that have none yet.
class AnnotationLayout {
 public:
  explicit AnnotationLayout(DataOptions options) : options_(std::move(options)) {
    bool is_yolo = false;
    for (const std::string name : {"train", "val", "test"}) {
      const std::optional<PairedFolders> found = locate(name);
      if (!found || !has_masks(*found)) {
        is_yolo = is_yolo || (found && holds_yolo_polygons(found->masks));
        continue;
      }
      require(found->mask_suffix != ".json", options_.root.string(),
              " is labelled with LabelMe's JSON files, beside which training would not read the "
              "masks that annotate saves; copy the pictures to label into another folder");
      if (!model_) model_.emplace(name, *found);
    }
    require(model_ || !has_coco_files(options_.root, {"train", "val"}), options_.root.string(),
            " is labelled in COCO's JSON format, which training would pass over once annotate "
            "saved a mask; copy the pictures to label into another folder");
    require(model_ || !is_yolo, options_.root.string(),
            " is labelled in YOLO's text format, which training would pass over once annotate "
            "saved a mask; copy the pictures to label into another folder");
  }

  /// The folders of a split that has images.
  [[nodiscard]] std::optional<PairedFolders> find(const std::string& split) const {
    std::optional<PairedFolders> folders = locate(split);
    if (!folders || has_masks(*folders)) return folders;
    // Pictures in the root itself stay as they are, and only the labelled ones become a data set.
    if (folders->images == options_.root && folders->list.empty()) return std::nullopt;
    // A folder under a mask folder's name may hold another tool's XML or text files.
    const bool is_foreign = has_file(folders->masks, [](const auto& /*file*/) { return true; });
    if (!folders->masks.empty() && !is_foreign) return folders;
    folders->mask_suffix = options_.mask_suffix;
    if (const auto like = like_model(split, folders->images);
        like && like->images == folders->images) {
      folders->masks = like->masks;
      folders->mask_suffix = like->mask_suffix;
    } else {
      folders->masks = options_.root / masks_for(relative(folders->images), split);
    }
    return folders;
  }

  /// The folders of `train`, which need not exist yet.
  [[nodiscard]] PairedFolders train() const {
    if (auto found = find("train")) return *found;
    if (auto like = like_model("train", "train")) return *like;
    const std::filesystem::path images = options_.image_dir.empty() ? "images" : options_.image_dir;
    return {options_.root / images / "train", options_.root / mask_folder_name() / "train", "",
            options_.image_suffix, options_.mask_suffix};
  }

 private:
  [[nodiscard]] std::optional<PairedFolders> locate(const std::string& split) const {
    return FolderLayout(options_).locate(split);
  }

  [[nodiscard]] std::filesystem::path relative(const std::filesystem::path& folder) const {
    return folder.lexically_relative(options_.root);
  }
  [[nodiscard]] std::filesystem::path mask_folder_name() const {
    return options_.mask_dir.empty() ? "masks" : options_.mask_dir;
  }

  /// The split's name as a relative path spells it, such as "Valid"; empty if it does not.
  static std::string spelling_in(const std::string& path, const std::string& split) {
    std::string spelling;
    for (const std::string& name : split_names(split)) {  // The longest comes last.
      const std::size_t at = lower_case(path).rfind(lower_case(name));
      if (at != std::string::npos) spelling = path.substr(at, name.size());
    }
    return spelling;
  }

  /// The folders of the labelled split, with another split's name as `images` spells it.
  [[nodiscard]] std::optional<PairedFolders> like_model(const std::string& split,
                                                        const std::filesystem::path& images) const {
    if (!model_) return std::nullopt;
    const std::string name = spelling_in(images.is_absolute() ? relative(images) : images, split);
    PairedFolders folders = model_->second;
    folders.list.clear();
    for (std::filesystem::path* const folder : {&folders.images, &folders.masks}) {
      std::string path = relative(*folder);
      const std::string other = spelling_in(path, model_->first);
      if (other.empty() || name.empty()) return std::nullopt;
      *folder = options_.root / path.replace(path.rfind(other), other.size(), name);
    }
    return folders;
  }

  /// The folder of masks that goes with one of images. Both are relative to the root.
  [[nodiscard]] std::filesystem::path masks_for(const std::filesystem::path& images,
                                                const std::string& split) const {
    const std::string last = images.filename();
    const std::string name = spelling_in(last, split);
    if (name == last) return mask_folder_name() / last;  // images/train, or train
    if (!name.empty()) return name + "_masks";           // train_images
    return images.parent_path() / mask_folder_name();    // train/images, or images
  }

  DataOptions options_;
  /// The first split that has masks. Those with none yet follow its layout.
  std::optional<std::pair<std::string, PairedFolders>> model_;
};

}  // namespace encoding::detail
