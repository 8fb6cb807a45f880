#pragma once

// The way between the lidar's coordinates and the camera's.

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "encoding/core/shape.hpp"
#include "encoding/detection/kitti_calibration.hpp"
#include "encoding/detection/kitti_labels.hpp"
#include "encoding/detection/point_cloud.hpp"

namespace encoding {

/// The left colour camera of one frame.
class KittiCamera {
 public:
  /// Reads a calibration of KITTI's object, tracking or raw set. The raw set's has two files; give
  /// either, or their folder.
  KittiCamera(const std::filesystem::path& calibration, Size image)
      : KittiCamera(detail::read_kitti_calibration(calibration), image) {}
  /// From a calibration that has been read, such as one that many scans share.
  KittiCamera(const detail::KittiCalibration& calibration, Size image)
      : image_(image), projection_(calibration.projection), from_lidar_(calibration.from_lidar) {}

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
