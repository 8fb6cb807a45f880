#pragma once

// Small data sets in KITTI's layout.

#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "encoding/core/random.hpp"
#include "encoding/detection/kitti_split.hpp"

namespace encoding::testing {

/// A camera of 1200 x 400 pixels that looks along the lidar's x, from 0.25 m ahead of it.
inline constexpr const char* kitti_calibration =
    "P0: 1 0 0 0 0 1 0 0 0 0 1 0\n"
    "P2: 300 0 600 30 0 300 200 0 0 0 1 0\n"
    "R0_rect: 1 0 0 0 1 0 0 0 1\n"
    "Tr_velo_to_cam: 0 -1 0 0 0 0 -1 0 1 0 0 -0.25\n";

/// Points that fill a box, a little inside its faces.
inline PointCloud points_in(const Box3d& box, Index count, Random& random) {
  PointCloud points;
  for (Index i = 0; i < count; ++i) {
    const double across = box.width * random.uniform(-0.49, 0.49);
    const auto [x, y] =
        detail::PlaneTurn(box.angle)(across, box.length * random.uniform(-0.49, 0.49));
    const double z = box.height * random.uniform(-0.49, 0.49);
    points.push_back({static_cast<float>(box.x + x), static_cast<float>(box.y + y),
                      static_cast<float>(box.z + z), 0.5F});
  }
  return points;
}

inline void write_scan(const std::filesystem::path& path, const PointCloud& points) {
  write_file(path, std::as_bytes(std::span(points)));
}

/// A frame whose scan has 200 points in each car.
inline KittiFiles write_kitti_frame(const std::filesystem::path& root, const std::string& id,
                                    const std::vector<Box3d>& cars) {
  KittiFiles files{root / "training", id};
  for (const auto& file : {files.scan(), files.labels(), files.image(), files.calibration()}) {
    create_directories(file.parent_path());
  }
  write_file(files.calibration(), kitti_calibration);
  write_png(files.image(), Image({400, 1200}));
  Random random{RandomKey(1).fork(id)};
  PointCloud points;
  std::string labels;
  for (const Box3d& car : cars) {
    const PointCloud own = points_in(car, 200, random);
    points.insert(points.end(), own.begin(), own.end());
    const std::string line =
        format_kitti_results(files.camera().results(std::vector<Detection>{{car}}));
    labels += line.substr(0, line.rfind(' ')) + '\n';
  }
  write_scan(files.scan(), points);
  write_file(files.labels(), labels);
  return files;
}

}  // namespace encoding::testing
