#pragma once

// KITTI's object benchmark as it is downloaded: training/ and testing/, and ImageSets/ if present.

#include <filesystem>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "encoding/detection/kitti_camera.hpp"
#include "encoding/detection/scan_file.hpp"
#include "encoding/io/find_images.hpp"
#include "encoding/io/image_file.hpp"
#include "encoding/io/text/list_file.hpp"

namespace encoding {

/// Where the files of one frame lie.
struct KittiFiles {
  std::filesystem::path folder{};  ///< training/ or testing/
  std::string id{};

  /// ID.bin, unless there is only an ID.npy.
  [[nodiscard]] std::filesystem::path scan() const {
    const std::filesystem::path raw = folder / "velodyne" / (id + ".bin");
    const std::filesystem::path array = folder / "velodyne" / (id + ".npy");
    return !detail::is_file(raw) && detail::is_file(array) ? array : raw;
  }
  [[nodiscard]] std::filesystem::path labels() const { return folder / "label_2" / (id + ".txt"); }
  [[nodiscard]] std::filesystem::path image() const { return folder / "image_2" / (id + ".png"); }
  [[nodiscard]] std::filesystem::path calibration() const {
    return folder / "calib" / (id + ".txt");
  }
  [[nodiscard]] KittiCamera camera() const {
    return {calibration(), detail::stored_image_size(image())};
  }
};

namespace detail {

inline bool is_frame(const KittiFiles& frame) {
  return frame.id.find('/') == std::string::npos &&
         (is_file(frame.calibration()) || is_file(frame.labels()));
}

/// People also list the names of a frame's files, and a spreadsheet drops an id's leading zeros.
inline KittiFiles listed_frame(const std::filesystem::path& folder, const std::string& entry) {
  KittiFiles frame{folder, entry};
  if (is_frame(frame)) return frame;
  if (entry.ends_with(".bin") || entry.ends_with(".npy") || entry.ends_with(".txt") ||
      entry.ends_with(".png")) {
    frame.id.resize(entry.rfind('.'));
  } else if (entry.size() < 6 && parse_number(entry)) {
    frame.id.insert(0, 6 - entry.size(), '0');
  }
  return frame;
}

}  // namespace detail

/// Where a split's list would be, whether or not it exists.
inline std::filesystem::path kitti_list_file(const std::filesystem::path& root,
                                             const std::string& split) {
  return root / "ImageSets" / (split + ".txt");
}

/// The frames that ImageSets/SPLIT.txt lists. With no such file, `trainval` is all of training/ and
/// `test` all of testing/.
inline std::vector<KittiFiles> kitti_split(const std::filesystem::path& root,
                                           const std::string& split) {
  using detail::require;
  const std::filesystem::path folder = root / (split == "test" ? "testing" : "training");
  require(is_directory(folder), root.string(), " has no folder ", folder.filename().string(),
          "; `root` must hold ", folder.filename().string(),
          "/velodyne, calib and image_2, and label_2 to train or score");
  const std::filesystem::path list = kitti_list_file(root, split);
  std::vector<KittiFiles> frames;
  if (!exists(list)) {
    require(split == "trainval" || split == "test", list.string(),
            " is missing; list the split's frames there, one id a line, or use the split "
            "trainval, which is all of training/");
    for (const auto& file : detail::files_ending_in(folder / "calib", ".txt")) {
      frames.push_back({folder, file.stem().string()});
    }
    require(!frames.empty(), (folder / "calib").string(), " holds no ID.txt");
    return frames;
  }
  std::set<std::string> seen;
  for (const TextLine& line : detail::read_list(list)) {
    KittiFiles frame = detail::listed_frame(folder, line.text);
    require(detail::is_frame(frame), list.string(), ": line ", line.number, " lists '",
            detail::printable(line.text), "', which is no frame in ", folder.string(),
            "; write one id a line");
    require(seen.insert(frame.id).second, list.string(), ": line ", line.number, " lists ",
            frame.id, " again; remove it");
    frames.push_back(std::move(frame));
  }
  require(!frames.empty(), list.string(), " lists no frame");
  return frames;
}

/// What a command on these frames must never write over or into: their files, and all folders of
/// their data set, those of the other split too.
inline std::vector<std::filesystem::path> kitti_inputs(std::span<const KittiFiles> frames) {
  std::vector<std::filesystem::path> paths;
  std::set<std::filesystem::path> folders;
  for (const KittiFiles& frame : frames) {
    paths.insert(paths.end(), {frame.scan(), frame.labels(), frame.image(), frame.calibration()});
    folders.insert(frame.folder);
  }
  for (const std::filesystem::path& folder : folders) {
    const std::filesystem::path root = folder.parent_path();
    paths.push_back(root / "ImageSets");
    for (const std::filesystem::path& split : {folder, root / "training", root / "testing"}) {
      for (const char* const part : {"velodyne", "label_2", "image_2", "calib"}) {
        paths.push_back(split / part);
      }
    }
  }
  return paths;
}

/// A frame whose small files have been read, and whose scan has a sound size.
struct KittiFrame {
  KittiFiles files{};
  KittiCamera camera;
  std::vector<KittiObject> labels{};
  Index point_dimensions = 4;
  std::optional<float> reflectance_scale{};  ///< as in `read_scan`

  /// The points that the camera sees.
  [[nodiscard]] LidarScan scan() const {
    LidarScan whole = read_scan(files.scan(), point_dimensions, reflectance_scale);
    return {camera.visible(std::move(whole.points)), whole.not_finite};
  }
};

struct KittiOptions {
  bool labels = true;
  Index point_dimensions = 4;
};

/// Reads and checks all of a split but its points, so that a bad file is refused before any work.
inline std::vector<KittiFrame> open_kitti(const std::filesystem::path& root,
                                          const std::string& split,
                                          const KittiOptions& options = {}) {
  std::vector<KittiFrame> frames;
  for (const KittiFiles& files : kitti_split(root, split)) {
    detail::check_scan_size(files.scan(), options.point_dimensions);
    frames.push_back({files, files.camera(), {}, options.point_dimensions});
    if (options.labels) frames.back().labels = read_kitti_labels(files.labels());
  }
  return frames;
}

}  // namespace encoding
