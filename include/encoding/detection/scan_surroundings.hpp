#pragma once

#include <filesystem>
#include <string>

#include "encoding/detection/kitti_split.hpp"

namespace encoding::detail {

/// The files that go with a scan, by where it lies.
struct ScanSurroundings {
  std::filesystem::path calibration{};  ///< empty if the layout is none of KITTI's
  std::filesystem::path image{};        ///< it may not exist
  std::filesystem::path labels{};       ///< likewise; only the object set has a file for each scan
};

/// Knows these layouts, each with its scans, its images and its calibration:
///
///     object    velodyne/ID                    image_2/ID              calib/ID.txt
///     tracking  velodyne/SEQUENCE/ID           image_02/SEQUENCE/ID    calib/SEQUENCE.txt
///     raw       DRIVE/velodyne_points/data/ID  DRIVE/image_02/data/ID  calib_cam_to_cam.txt
inline ScanSurroundings surroundings_of(const std::filesystem::path& scan) {
  const std::filesystem::path folder = absolute(scan).lexically_normal().parent_path();
  const KittiFiles object{folder.parent_path(), scan.stem().string()};
  if (is_directory(object.calibration().parent_path())) {
    return {object.calibration(), object.image(), object.labels()};
  }
  const std::filesystem::path above = object.folder.parent_path();
  const std::filesystem::path image = above / "image_02" / folder.filename() / (object.id + ".png");
  const std::filesystem::path of_sequence = above / "calib" / (folder.filename().string() + ".txt");
  if (object.folder.filename() == "velodyne" && is_file(of_sequence)) return {of_sequence, image};
  if (object.folder.filename() != "velodyne_points") return {"", object.image(), object.labels()};
  const std::filesystem::path of_day = above.parent_path() / "calib_cam_to_cam.txt";
  return {is_file(of_day) ? of_day : "", image};
}

}  // namespace encoding::detail
