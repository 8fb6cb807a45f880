#pragma once

// Folders beside a set's masks that could just as well be its masks.

#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <string>
#include <system_error>
#include <utility>
#include <vector>

#include "encoding/data/sources/coco_layout.hpp"
#include "encoding/data/sources/pairing.hpp"
#include "encoding/io/output_ledger.hpp"

namespace encoding::detail {

/// Whether one of the folder's first images has as few values as a mask. Depth maps, further bands
/// and overlays have many.
inline bool holds_mask_like_files(const std::filesystem::path& folder) {
  constexpr std::size_t most_labels = 32;
  int tries = 3;
  bool found = false;
  const auto settles = [&](const std::filesystem::path& file) {
    if (!has_image_extension(file)) return false;
    try {
      const StoredMask mask = read_stored_mask(file);
      std::vector<bool> is_used(mask.legend.size());
      for (const std::uint16_t code : mask.codes.values) is_used[code] = true;
      found = !mask.lossy && std::cmp_less_equal(std::ranges::count(is_used, true), most_labels);
    } catch (const InputError&) {
      found = false;
    }
    return found || --tries == 0;
  };
  has_file(folder, settles, 3);
  return found;
}

/// Whether half of the images have a file in the folder, whatever its names begin and end with.
inline bool names_most_images(const std::filesystem::path& folder, const FilesByName& images) {
  const FilesByName files = files_by_name(folder, "");
  const std::vector<Affixes> of_files = common_affixes(files);
  for (const Affixes& image : common_affixes(images)) {
    for (const Affixes& file : of_files) {
      const Index pairs = std::ranges::count_if(files, [&](const auto& one) {
        return images.contains(image.before + file.core(one.first) + image.after);
      });
      if (pairs > 0 && 2 * pairs >= std::ssize(images)) return true;
    }
  }
  return false;
}

/// Which of train, val and test a folder's name speaks of; empty if of none.
inline std::string split_named_by(const std::filesystem::path& folder) {
  const std::string name = lower_case(folder.filename().string());
  for (const std::string split : {"train", "val", "test"}) {
    if (names_split(name, split) || name == split + "annot") return split;
  }
  return {};
}

/// The other folders that could hold the masks of a split. `container` is `folders.masks`, or its
/// parent where it has a folder for each split; each rival is a sibling of it, or is in one.
inline std::vector<std::filesystem::path> rival_mask_folders(const PairedFolders& folders,
                                                             const std::filesystem::path& container,
                                                             const std::string& split) {
  std::vector<std::filesystem::path> rivals;
  FilesByName images;
  for (const auto& entry : folder_entries(container.parent_path())) {
    std::filesystem::path folder = entry.path();
    if (!is_folder(folder) || split_named_by(folder) != split_named_by(container)) continue;
    if (container != folders.masks) folder = find_under(folder, split_names(split));
    const auto is_same = [&](const std::filesystem::path& other) {
      std::error_code absent;
      return equivalent(folder, other, absent);
    };
    if (folder.empty() || is_same(folders.masks) || is_same(folders.images)) continue;
    if (is_file(folder / OutputLedger::file_name) || !holds_mask_like_files(folder)) continue;
    if (images.empty()) images = files_by_name(folders.images, folders.image_suffix);
    if (names_most_images(folder, images)) rivals.push_back(folder);
  }
  return rivals;
}

}  // namespace encoding::detail
