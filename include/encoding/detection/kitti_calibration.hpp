#pragma once

// The calibration files of KITTI's object, tracking and raw sets. They hold the same matrices under
// other keys.

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <filesystem>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <system_error>
#include <vector>

#include "encoding/core/shape.hpp"
#include "encoding/detection/kitti_labels.hpp"

namespace encoding::detail {

/// The upper three rows of a 4 x 4 matrix whose last is 0 0 0 1.
struct AffineMap {
  std::array<std::array<double, 4>, 3> rows{};

  /// With a `w` of 0, the fourth column is left out.
  std::array<double, 3> operator()(double x, double y, double z, double w = 1) const {
    const auto row = [&](int i) {
      return rows[i][0] * x + rows[i][1] * y + rows[i][2] * z + rows[i][3] * w;
    };
    return {row(0), row(1), row(2)};
  }
  [[nodiscard]] AffineMap after(const AffineMap& first) const {
    AffineMap both;
    for (int j = 0; j < 4; ++j) {
      const auto column =
          (*this)(first.rows[0][j], first.rows[1][j], first.rows[2][j], j == 3 ? 1 : 0);
      for (int i = 0; i < 3; ++i) both.rows[i][j] = column[i];
    }
    return both;
  }
  [[nodiscard]] double cofactor(int i, int j) const {
    return rows[(i + 1) % 3][(j + 1) % 3] * rows[(i + 2) % 3][(j + 2) % 3] -
           rows[(i + 1) % 3][(j + 2) % 3] * rows[(i + 2) % 3][(j + 1) % 3];
  }
  [[nodiscard]] double determinant() const {
    return rows[0][0] * cofactor(0, 0) + rows[0][1] * cofactor(0, 1) + rows[0][2] * cofactor(0, 2);
  }
  [[nodiscard]] AffineMap inverse() const {
    AffineMap back;
    for (int i = 0; i < 3; ++i) {
      for (int j = 0; j < 3; ++j) {
        back.rows[i][j] = cofactor(j, i) / determinant();
        back.rows[i][3] -= back.rows[i][j] * rows[j][3];
      }
    }
    return back;
  }
};

/// What the left colour camera needs of a calibration.
struct KittiCalibration {
  AffineMap projection{};
  AffineMap from_lidar{};  ///< into the rectified camera's coordinates
  Size image{};            ///< empty unless the files give it, as the raw set's do
};

/// The numbers of a line of a calibration file.
struct CalibrationEntry {
  Index line = 0;
  std::string key{};
  std::vector<double> numbers{};

  /// The numbers as three rows, which must be independent.
  [[nodiscard]] AffineMap matrix() const {
    const std::size_t columns = numbers.size() / 3;
    AffineMap map;
    for (std::size_t i = 0; i < numbers.size(); ++i)
      map.rows[i / columns][i % columns] = numbers[i];
    require(std::abs(map.determinant()) > 1e-9, "line ", line, ": ", key,
            " is singular; copy the file again");
    return map;
  }
};

/// The line that has one of the keys, and so many numbers.
inline std::optional<CalibrationEntry> calibration_entry(
    const std::vector<TextLine>& lines, std::initializer_list<std::string_view> keys,
    std::size_t count) {
  std::optional<CalibrationEntry> found;
  for (const TextLine& line : lines) {
    const std::vector<std::string_view> fields = kitti_fields(line.text, ": \t");
    if (fields.empty() || std::ranges::count(keys, fields[0]) == 0) continue;
    CalibrationEntry entry{line.number, std::string(fields[0])};
    require(fields.size() == 1 + count, "line ", line.number, ": ", entry.key, " has ",
            fields.size() - 1, " numbers, but must have ", count);
    for (std::size_t i = 1; i <= count; ++i) {
      entry.numbers.push_back(kitti_number(fields[i], line, entry.key));
    }
    require(!found || found->numbers == entry.numbers, "line ", line.number, " gives another ",
            entry.key, " than an earlier line; remove one");
    found = entry;
  }
  return found;
}

/// All but the way from the lidar to the camera: `from_lidar` only rectifies.
inline KittiCalibration parse_camera_calibration(const std::vector<TextLine>& lines) {
  const auto matrix = [&](std::initializer_list<std::string_view> keys, std::size_t count) {
    const std::optional<CalibrationEntry> entry = calibration_entry(lines, keys, count);
    require(entry.has_value(), "it has no line of ", count, " numbers with the key ",
            one_of_names({keys.begin(), keys.end()}), "; add it, or copy the file again");
    return entry->matrix();
  };
  KittiCalibration calibration;
  calibration.projection = matrix({"P2", "P_rect_02"}, 12);
  calibration.from_lidar = matrix({"R0_rect", "R_rect", "R_rect_00"}, 9);
  if (const auto size = calibration_entry(lines, {"S_rect_02"}, 2)) {
    const auto side = [&](double pixels) -> Index {
      require(pixels >= 1 && pixels <= 1e6, "line ", size->line, ": S_rect_02 has the side ",
              pixels, ", which must be 1 to 1000000 pixels");
      return std::llround(pixels);
    };
    calibration.image = {side(size->numbers[1]), side(size->numbers[0])};
  }
  return calibration;
}

/// The way from the lidar to the unrectified camera. The raw set gives it as `R` and `T`.
inline AffineMap parse_lidar_calibration(const std::vector<TextLine>& lines) {
  if (const auto whole = calibration_entry(lines, {"Tr_velo_to_cam", "Tr_velo_cam"}, 12)) {
    return whole->matrix();
  }
  const auto rotation = calibration_entry(lines, {"R"}, 9);
  const auto shift = calibration_entry(lines, {"T"}, 3);
  require(rotation && shift,
          "it has no line of 12 numbers with the key Tr_velo_to_cam or Tr_velo_cam, nor the lines "
          "R and T of calib_velo_to_cam.txt; add it, or copy the file again");
  AffineMap map = rotation->matrix();
  for (std::size_t row = 0; row < 3; ++row) map.rows[row][3] = shift->numbers[row];
  return map;
}

/// The files of the camera's matrices and of the lidar's: one file twice, or the raw set's two. For
/// those, `path` is either of them, or their folder.
inline std::array<std::filesystem::path, 2> calibration_files(const std::filesystem::path& path) {
  std::error_code ignored;
  const bool is_folder = is_directory(path, ignored);
  const std::filesystem::path folder = is_folder ? path : path.parent_path();
  std::array raw{folder / "calib_cam_to_cam.txt", folder / "calib_velo_to_cam.txt"};
  const bool has_both = exists(raw[0], ignored) && exists(raw[1], ignored);
  require(has_both || !is_folder, path.string(),
          " is a folder without both calib_cam_to_cam.txt and calib_velo_to_cam.txt; give a "
          "calibration file, or the folder of a day of KITTI's raw recordings");
  if (is_folder || (has_both && std::ranges::count(raw, path) > 0)) return raw;
  return {path, path};
}

inline KittiCalibration read_kitti_calibration(const std::filesystem::path& path) {
  const auto [of_camera, of_lidar] = calibration_files(path);
  std::vector<TextLine> lines = read_lines(of_camera);
  KittiCalibration calibration =
      naming_file(of_camera, [&] { return parse_camera_calibration(lines); });
  if (of_lidar != of_camera) lines = read_lines(of_lidar);
  calibration.from_lidar = calibration.from_lidar.after(
      naming_file(of_lidar, [&] { return parse_lidar_calibration(lines); }));
  return calibration;
}

}  // namespace encoding::detail
