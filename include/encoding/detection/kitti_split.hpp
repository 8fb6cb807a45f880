#pragma once

// KITTI's object benchmark as it is downloaded: training/ and testing/, and ImageSets/ if present.

#include <algorithm>
#include <array>
#include <cstdio>
#include <filesystem>
#include <set>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>
#include <vector>

#include "encoding/detection/kitti_camera.hpp"
#include "encoding/detection/scan_file.hpp"
#include "encoding/io/image_file.hpp"

namespace encoding {

namespace detail {

/// Of a PNG, only the header is read.
inline Size stored_image_size(const std::filesystem::path& path) {
  std::array<char, 24> start{};
  const std::string_view header(start.data(),
                                std::fread(start.data(), 1, start.size(), open_input(path).get()));
  if (header.size() < start.size() || !is_png(header)) {
    return read_image(path, {.exif = Exif::ignore}).size;
  }
  const Size size{static_cast<Index>(integer_at(header, 20, 4, true)),
                  static_cast<Index>(integer_at(header, 16, 4, true))};
  naming_file(path, [&] { require_sane_size(size); });
  return size;
}

/// The files of a folder with that extension, in bytewise order, without hidden ones.
inline std::vector<std::filesystem::path> files_ending_in(const std::filesystem::path& folder,
                                                          std::string_view extension) {
  std::vector<std::filesystem::path> files;
  std::error_code error;
  for (const auto& entry : std::filesystem::directory_iterator(folder, error)) {
    const std::filesystem::path& path = entry.path();
    if (path.extension() == extension && !path.filename().string().starts_with('.')) {
      files.push_back(path);
    }
  }
  if (error) refuse_unreadable(folder, error.value());
  std::ranges::sort(files);
  return files;
}

}  // namespace detail

/// Where the files of one frame lie.
struct KittiFiles {
  std::filesystem::path folder;  ///< training/ or testing/
  std::string id;

  [[nodiscard]] std::filesystem::path scan() const { return folder / "velodyne" / (id + ".bin"); }
  [[nodiscard]] std::filesystem::path labels() const { return folder / "label_2" / (id + ".txt"); }
  [[nodiscard]] std::filesystem::path image() const { return folder / "image_2" / (id + ".png"); }
  [[nodiscard]] std::filesystem::path calibration() const {
    return folder / "calib" / (id + ".txt");
  }
  [[nodiscard]] KittiCamera camera() const {
    return {calibration(), detail::stored_image_size(image())};
  }
};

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
          "; --data-root must hold ", folder.filename().string(),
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
  for (const TextLine& line : read_lines(list)) {
    KittiFiles frame{folder, line.text};
    // A spreadsheet drops the leading zeros.
    if (frame.id.size() < 6 && detail::parse_number(frame.id) && !exists(frame.calibration()) &&
        !exists(frame.labels())) {
      frame.id.insert(0, 6 - frame.id.size(), '0');
    }
    require(frame.id.find('/') == std::string::npos &&
                (exists(frame.calibration()) || exists(frame.labels())),
            list.string(), ": line ", line.number, " lists '", detail::printable(line.text),
            "', which is no frame in ", folder.string());
    require(seen.insert(frame.id).second, list.string(), ": line ", line.number, " lists ",
            frame.id, " again; remove it");
    frames.push_back(std::move(frame));
  }
  require(!frames.empty(), list.string(), " lists no frame");
  return frames;
}

/// A frame whose small files have been read, and whose scan has a sound size.
struct KittiFrame {
  KittiFiles files;
  KittiCamera camera;
  std::vector<KittiObject> labels;
  Index point_dimensions = 4;

  /// The points that the camera sees.
  [[nodiscard]] LidarScan scan() const {
    LidarScan whole = read_scan(files.scan(), point_dimensions);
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
