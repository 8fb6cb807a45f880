#pragma once

#include <vector>

#include "encoding/core/portable.hpp"

namespace encoding {

/// The most points that a scan may have.
inline constexpr Index max_scan_points = 100'000'000;

/// A point of a scan, in metres: x forward, y left, z up.
struct LidarPoint {
  float x = 0;
  float y = 0;
  float z = 0;
  float reflectance = 0;

  friend bool operator==(const LidarPoint&, const LidarPoint&) = default;
};

/// The points of one scan.
using PointCloud = std::vector<LidarPoint>;

/// A part of space, which holds its low faces but not its high ones. The default is SECOND's.
struct PointRange {
  float x_min = 0;
  float y_min = -40;
  float z_min = -3;
  float x_max = 70.4F;
  float y_max = 40;
  float z_max = 1;

  friend bool operator==(const PointRange&, const PointRange&) = default;
};

}  // namespace encoding
