#pragma once

// KITTI's reflectance runs from 0 to 1, and most other lidars' from 0 to 255.

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <filesystem>
#include <vector>

#include "encoding/core/error.hpp"
#include "encoding/detection/point_cloud.hpp"

namespace encoding {

/// What the reflectance of some scans runs up to, judging by its values.
enum class ReflectanceSpan : std::uint8_t {
  none,     ///< all are 0
  unclear,  ///< too few points, or only 0 and 1
  unit,     ///< 0 to 1
  byte,     ///< 0 to 255
  other     ///< higher, or negative
};

/// A scan's span, and the value that shows it.
struct ReflectanceFacts {
  ReflectanceSpan span = ReflectanceSpan::none;
  float extreme = 0;
};

/// The outermost hundredth of the points does not count, so that strays decide nothing.
inline ReflectanceFacts reflectance_of(const PointCloud& points) {
  constexpr Index fewest = 8;
  constexpr float unit_limit = 2;
  std::vector<float> values;
  for (const LidarPoint& point : points) {
    if (point.reflectance != 0) values.push_back(point.reflectance);
  }
  if (values.empty()) return {};
  if (std::ssize(values) < fewest) return {ReflectanceSpan::unclear};
  const auto nth = [&](Index rank) {
    std::ranges::nth_element(values, values.begin() + rank);
    return values[rank];
  };
  const Index strays = std::ssize(values) / 100 + 1;
  const float low = nth(strays);
  const float high = nth(std::ssize(values) - 1 - strays);
  if (low < -unit_limit) return {ReflectanceSpan::other, low};
  if (high > 256) return {ReflectanceSpan::other, high};
  if (high > unit_limit) return {ReflectanceSpan::byte, high};
  return {low >= 1 && high == std::floor(high) ? ReflectanceSpan::unclear : ReflectanceSpan::unit,
          high};
}

namespace detail {

/// The divisor that brings a scan's reflectance to KITTI's span.
inline float evident_reflectance_scale(const std::filesystem::path& scan,
                                       const ReflectanceFacts& facts) {
  require(facts.span != ReflectanceSpan::other, scan.string(), ": its reflectance reaches ",
          facts.extreme, ", so it runs neither from 0 to 1 nor from 0 to 255; give the lidar's ",
          "highest value as `reflectance_scale`");
  return facts.span == ReflectanceSpan::byte ? 255 : 1;
}

}  // namespace detail
}  // namespace encoding
