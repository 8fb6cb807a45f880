#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <limits>
#include <new>
#include <optional>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>

#include "encoding/detection/point_cloud.hpp"
#include "encoding/detection/reflectance.hpp"
#include "encoding/detection/scan_npy.hpp"
#include "encoding/detection/scan_values.hpp"
#include "encoding/io/file_bytes.hpp"

namespace encoding {

/// The finite points of a scan file.
struct LidarScan {
  PointCloud points{};
  Index not_finite = 0;  ///< points that were dropped for it
};

namespace detail {

/// Refuses the formats of point clouds that are not read, by the file's first bytes.
inline void check_scan_format(std::string_view start) {
  constexpr std::array<std::pair<std::string_view, const char*>, 7> formats{
      {{"# .PCD", "a PCD file"},
       {"VERSION ", "a PCD file"},
       {"ply\n", "a PLY file"},
       {"ply\r\n", "a PLY file"},
       {"LASF", "a LAS file"},
       {"PK\3\4", "a zip archive, such as .npz"},
       {"#ROSBAG", "a ROS bag"}}};
  constexpr const char* fix = "; save the points as float32 x, y, z and reflectance, .bin or .npy";
  for (const auto& [magic, name] : formats) require(!start.starts_with(magic), "it is ", name, fix);
  require(!start.starts_with("version https://git-lfs"),
          "it is a Git LFS pointer; fetch the scan with `git lfs pull`");
  const auto is_text = [](char c) {
    return (c >= ' ' && c <= '~') || c == '\t' || c == '\n' || c == '\r';
  };
  require(start.size() < 64 || !std::ranges::all_of(start.substr(3, 253), is_text), "it is text",
          fix);
}

inline void check_raw_size(std::uintmax_t bytes, Index dimensions, Index value_size = 4) {
  const auto record = static_cast<std::uintmax_t>(value_size * dimensions);
  require(bytes % record == 0, "its size of ", bytes, " bytes is no multiple of ", record,
          ", a point of ", dimensions, " float", 8 * value_size,
          " values; copy it again if it is cut off, or give `point_dimensions`");
}

/// Refuses a file whose size or format no scan can have, reading only its start.
inline void check_scan_size(const std::filesystem::path& path, Index dimensions) {
  require(dimensions >= min_point_dimensions && dimensions <= max_point_dimensions,
          "`point_dimensions` is ", dimensions, ", but must be 3 to 64");
  std::error_code error;
  const std::uintmax_t bytes = std::filesystem::file_size(path, error);
  if (error) refuse_unreadable(path, error.value());
  std::string start(256, '\0');
  start.resize(std::fread(start.data(), 1, start.size(), open_input(path).get()));
  naming_file(path, [&] {
    check_scan_format(start);
    if (!is_npy(start)) check_raw_size(bytes, dimensions);
    const std::uintmax_t points = bytes / static_cast<std::uintmax_t>(4 * dimensions);
    require(points <= max_scan_points, "it has ", points, " points, over the limit of ",
            max_scan_points);
  });
}

/// The table that a file's bytes hold. It refuses values that cannot be points.
inline ScanValues scan_values(std::string_view bytes, Index dimensions) {
  ScanValues values = is_npy(bytes) ? npy_values(bytes, dimensions) : ScanValues{bytes, dimensions};
  if (!is_npy(bytes) && holds_float64(values)) values.value_size = 8;
  if (!values.by_column) {
    const std::optional<Index> evident = evident_dimensions(values);
    require(!evident, "its values come ", evident.value_or(0), " to a point, not ",
            values.dimensions, "; give `point_dimensions = ", evident.value_or(0),
            "` if they begin with x, y and z, then any reflectance");
  }
  if (!is_npy(bytes)) check_raw_size(bytes.size(), dimensions, values.value_size);
  // Among a handful of points, one stray is already a large share.
  const std::optional<double> impossible =
      values.points() >= 16 ? impossible_coordinate(values) : std::nullopt;
  require(!impossible, "many of its coordinates, such as ", impossible.value_or(0),
          ", cannot be metres from a lidar; save little-endian float32 x, y, z and reflectance, ",
          "in metres and with the lidar at the origin, or give `point_dimensions`");
  return values;
}

inline LidarScan finite_points(const ScanValues& values) {
  LidarScan scan;
  scan.points.reserve(values.points());
  for (Index i = 0; i < values.points(); ++i) {
    std::array<float, 4> fields{};
    bool finite = true;
    for (Index field = 0; finite && field < min_of<Index>(values.dimensions, 4); ++field) {
      const double value = values.at(i, field);
      finite = std::abs(value) <= std::numeric_limits<float>::max();
      if (finite) fields[field] = static_cast<float>(value);
    }
    if (finite) scan.points.push_back({fields[0], fields[1], fields[2], fields[3]});
  }
  scan.not_finite = values.points() - std::ssize(scan.points);
  return scan;
}

}  // namespace detail

/// Reads raw float32 or float64 records of `dimensions` values, or a .npy file. The first four are
/// x, y, z and reflectance; with three, the reflectance is 0. Values that cannot be points are
/// refused. The reflectance is divided by `reflectance_scale`; by default that is 255 if it runs to
/// 255, and else 1. `choose_scan_reading` settles one scale for a whole set.
inline LidarScan read_scan(const std::filesystem::path& path, Index dimensions = 4,
                           std::optional<float> reflectance_scale = std::nullopt) try {
  detail::check_scan_size(path, dimensions);
  const std::string bytes = detail::file_bytes(path);
  LidarScan scan = detail::finite_points(
      detail::naming_file(path, [&] { return detail::scan_values(bytes, dimensions); }));
  const float scale = reflectance_scale
                          ? *reflectance_scale
                          : detail::evident_reflectance_scale(path, reflectance_of(scan.points));
  detail::require(scale > 0, "`reflectance_scale` is ", scale, ", but must be above 0");
  for (LidarPoint& point : scan.points) point.reflectance /= scale;
  return scan;
} catch (const std::bad_alloc&) {
  throw OutOfMemory(path.string() + ": out of memory while reading this scan");
}

}  // namespace encoding
