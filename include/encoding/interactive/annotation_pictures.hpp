#pragma once

// The pictures of a folder that is being labelled, each with its place in the data set.

#include <algorithm>
#include <filesystem>
#include <map>
#include <set>
#include <string>
#include <system_error>
#include <utility>
#include <vector>

#include "encoding/data/digest.hpp"
#include "encoding/interactive/annotation_splits.hpp"

namespace encoding {

/// A picture of an `AnnotationFolder`.
struct AnnotationPicture {
  std::string name{};  ///< Its path in the folder.
  std::filesystem::path file{};
  /// Where training finds it: `file`, or a copy that is made when its mask is first saved.
  std::filesystem::path in_data_set{};
  std::filesystem::path mask{};  ///< Where its mask is, or will be.
  std::string sample{};          ///< Its name in a split's list.
  std::string split{};           ///< Empty if it is in none yet.
};

namespace detail {

/// Whether a path is in the root after its links are followed. The root is canonical.
inline bool stays_inside(const std::filesystem::path& path, const std::filesystem::path& root) {
  std::error_code error;
  const std::filesystem::path real = std::filesystem::weakly_canonical(path, error);
  const bool dangles = is_symlink(path, error) && !exists(path, error);
  return !dangles && is_under(real, root);
}

/// Tells whether two files have the same bytes, and reads no pair twice unless it has changed.
class CopyFinder {
 public:
  bool is_copy(const std::filesystem::path& copy, const std::filesystem::path& original) {
    Digest key;
    key.add_file(copy).add_file(original);
    if (copies_.contains(key.value())) return true;
    const bool same = file_bytes(copy) == file_bytes(original);
    if (same && key.settled()) copies_.insert(key.value());
    return same;
  }

 private:
  std::set<Index> copies_;
};

/// Gives every picture under a root its place: in the split that has it, or else in `train`.
class PictureFinder {
 public:
  /// `options.root` is canonical.
  PictureFinder(const DataOptions& options, CopyFinder& copies)
      : root_(options.root), layout_(options), copies_(&copies) {
    splits.emplace_back("train", layout_.train());
    for (const std::string name : {"val", "test"}) {
      if (auto folders = layout_.find(name)) splits.emplace_back(name, std::move(*folders));
    }
    std::vector<std::filesystem::path> files = find_images(root_);
    add_other_splits(files);
    std::erase_if(files, [&](const auto& file) { return is_mask(file); });
    place_those_in_splits();
    for (const std::filesystem::path& file : files) {
      if (!placed_.contains(file)) place_loose(file);
    }
    for (auto& entry : by_sample_) {
      if (stays_inside(entry.second.file, root_)) {
        pictures.push_back(std::move(entry.second));
      } else {
        ++outsiders;
      }
    }
  }

  std::vector<AnnotationSplit> splits;  ///< `train` is the first.
  std::vector<AnnotationPicture> pictures;
  Index outsiders = 0;  ///< Links that lead out of the root, which are left out.

 private:
  [[nodiscard]] bool is_mask(const std::filesystem::path& file) const {
    // PASCAL VOC's layout keeps masks of objects beside those of classes.
    const std::string top = lower_case(file.lexically_relative(root_).begin()->string());
    return top == "masks" || top == "segmentationobject" ||
           std::ranges::any_of(splits, [&](const auto& split) { return split.is_mask(file); });
  }

  /// Splits of any other name, such as images/night, which `--split` and `--train-split` read.
  void add_other_splits(const std::vector<std::filesystem::path>& files) {
    const std::filesystem::path parent = splits[0].folders.images.parent_path();
    std::set<std::string> tried;
    for (const std::filesystem::path& file : files) {
      const auto has = [&](const auto& split) { return is_under(file, split.folders.images); };
      if (is_mask(file) || std::ranges::any_of(splits, has)) continue;
      const bool is_beside_train = parent != root_ && is_under(file, parent);
      const std::string name = *file.lexically_relative(is_beside_train ? parent : root_).begin();
      if (name == file.filename() || !tried.insert(name).second) continue;
      auto folders = layout_.find(name);
      if (folders && is_under(file, folders->images) && (is_beside_train || has_masks(*folders)))
        splits.emplace_back(name, std::move(*folders));
    }
  }

  /// Splits with lists share a folder. A picture that no list names is left for the second round.
  void place_those_in_splits() {
    for (const bool listed_only : {true, false}) {
      for (const AnnotationSplit& split : splits) {
        for (const auto& [sample, files] : split.images) {
          for (const std::string& file : files) {
            if (placed_.contains(file) || is_mask(file)) continue;
            const std::filesystem::path mask = split.mask_of(sample);
            if (split.takes(file)) {
              place(split, {name_of(file), file, file, mask, sample, split.name});
            } else if (!listed_only && (&split == splits.data() || is_file(mask))) {
              place(split, {name_of(file), file, file, mask, sample, ""});
            }
          }
        }
      }
    }
  }

  /// A picture outside the splits is shown as its copy in a split, even after the user has moved
  /// that copy to another.
  void place_loose(const std::filesystem::path& file) {
    const std::filesystem::path parent = splits[0].folders.images.parent_path();
    const bool is_beside_train = is_under(parent, root_) && is_under(file, parent);
    const std::filesystem::path name = file.lexically_relative(is_beside_train ? parent : root_);
    if (!stays_inside(file, root_)) {
      ++outsiders;
      return;
    }
    for (const AnnotationSplit& split : splits) {
      const auto found = by_sample_.find(split.folders.images / split.sample_for(name));
      if (found == by_sample_.end()) continue;
      AnnotationPicture& copy = found->second;
      if (copy.file != copy.in_data_set || !copies_->is_copy(copy.file, file)) continue;
      copy.name = name_of(file);
      copy.file = file;
      return;
    }
    const AnnotationSplit& train = splits[0];
    const std::string sample = train.sample_for(name);
    place(train, {name_of(file), file, train.image_of(sample, file.extension()),
                  train.mask_of(sample), sample, ""});
  }

  void place(const AnnotationSplit& split, const AnnotationPicture& picture) {
    const auto [known, fresh] =
        by_sample_.try_emplace(split.folders.images / picture.sample, picture);
    require(fresh, known->second.file.string(), " and ", picture.file.string(),
            " would share the mask ", picture.mask.string(), "; rename one");
    placed_.insert(picture.file);
  }

  [[nodiscard]] std::string name_of(const std::filesystem::path& file) const {
    return file.lexically_relative(root_);
  }

  std::filesystem::path root_;
  AnnotationLayout layout_;
  CopyFinder* copies_;
  std::map<std::string, AnnotationPicture> by_sample_;  ///< By folder and name.
  std::set<std::string> placed_;
};

}  // namespace detail
}  // namespace encoding
