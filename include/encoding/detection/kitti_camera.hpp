#pragma once

// KITTI's calibration files, and the way between the lidar's coordinates and the camera's.

#include <algorithm>
#include <array>
#include <cmath>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "encoding/core/shape.hpp"
#include "encoding/detection/kitti_labels.hpp"
#include "encoding/detection/point_cloud.hpp"

namespace encoding {

namespace detail {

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

inline AffineMap calibration_matrix(const std::vector<TextLine>& lines, std::string_view key,
                                    std::size_t columns) {
  std::optional<AffineMap> found;
  for (const TextLine& line : lines) {
    const std::vector<std::string_view> fields = kitti_fields(line.text, ": \t");
    if (fields.empty() || fields[0] != key) continue;
    require(fields.size() == 1 + 3 * columns, "line ", line.number, ": ", key, " has ",
            fields.size() - 1, " numbers, but must have ", 3 * columns);
    AffineMap matrix;
    for (std::size_t i = 0; i < 3 * columns; ++i) {
      matrix.rows[i / columns][i % columns] = kitti_number(fields[i + 1], line, key);
    }
    require(std::abs(matrix.determinant()) > 1e-9, "line ", line.number, ": ", key,
            " is singular; copy the file again");
    require(!found || found->rows == matrix.rows, "line ", line.number, " gives another ", key,
            " than an earlier line; remove one");
    found = matrix;
  }
  require(found.has_value(), "it has no line '", key, ": ...' of ", 3 * columns,
          " numbers; add it, or copy the file again");
  return *found;
}

}  // namespace detail

/// The left colour camera of one frame.
class KittiCamera {
 public:
  KittiCamera(const std::filesystem::path& calibration, Size image) : image_(image) {
    const std::vector<TextLine> lines = read_lines(calibration);
    detail::naming_file(calibration, [&] {
      projection_ = detail::calibration_matrix(lines, "P2", 4);
      const detail::AffineMap rectification = detail::calibration_matrix(lines, "R0_rect", 3);
      from_lidar_ = rectification.after(detail::calibration_matrix(lines, "Tr_velo_to_cam", 4));
    });
  }

  /// The points that fall inside the image, up to 100 m away.
  [[nodiscard]] PointCloud visible(PointCloud points) const {
    const detail::AffineMap to_image = projection_.after(from_lidar_);
    std::erase_if(points, [&](const LidarPoint& point) {
      const auto [across, down, depth] = to_image(point.x, point.y, point.z);
      const bool seen = depth > 0.001 && depth < 100 && across > 0 && down > 0 &&
                        across < depth * static_cast<double>(image_.width) &&
                        down < depth * static_cast<double>(image_.height);
      return !seen;
    });
    return points;
  }

  /// A label's box in the lidar's coordinates. Its angle is `rotation_y`.
  [[nodiscard]] Box3d lidar_box(const KittiObject& object) const {
    const auto [x, y, z] = from_lidar_.inverse()(object.x, object.y, object.z);
    return {
        x, y, z + object.height / 2, object.width, object.length, object.height, object.rotation_y};
  }

  /// Lines for a result file. Boxes outside the image are left out.
  [[nodiscard]] std::vector<KittiObject> results(std::span<const Detection> detections,
                                                 const std::string& type = "Car") const {
    std::vector<KittiObject> objects;
    for (const auto& [box, score] : detections) {
      const auto [x, y, z] = from_lidar_(box.x, box.y, box.z - box.height / 2);
      const double rotation = wrap_angle(box.angle);
      // With a result file's four decimals, an alpha beyond this would be rounded to above pi.
      constexpr double most_alpha = 3.1415;
      const double alpha =
          std::clamp(wrap_angle(rotation + std::atan2(box.y, box.x)), -most_alpha, most_alpha);
      KittiObject object{type,       0, 0, alpha, {},       box.height, box.width,
                         box.length, x, y, z,     rotation, score};
      if (const std::optional<Box2d> seen = image_box(object)) {
        object.image_box = *seen;
        objects.push_back(object);
      }
    }
    return objects;
  }

 private:
  /// Det3D projects without P2's fourth column, and its published scores include that.
  [[nodiscard]] std::optional<Box2d> image_box(const KittiObject& o) const {
    Box2d bounds{HUGE_VAL, HUGE_VAL, -HUGE_VAL, -HUGE_VAL};
    for (const auto [x, z] : detail::corners_of({o.x, o.z, o.length, o.width, o.rotation_y})) {
      for (const double y : {o.y, o.y - o.height}) {
        const auto [across, down, depth] = projection_(x, y, z, 0);
        bounds = {std::min(bounds.left, across / depth), std::min(bounds.top, down / depth),
                  std::max(bounds.right, across / depth), std::max(bounds.bottom, down / depth)};
      }
    }
    const auto width = static_cast<double>(image_.width);
    const auto height = static_cast<double>(image_.height);
    if (bounds.left > width || bounds.top > height || bounds.right < 0 || bounds.bottom < 0) {
      return std::nullopt;
    }
    return Box2d{std::max(bounds.left, 0.0), std::max(bounds.top, 0.0),
                 std::min(bounds.right, width), std::min(bounds.bottom, height)};
  }

  Size image_;
  detail::AffineMap projection_;
  detail::AffineMap from_lidar_;
};

}  // namespace encoding
