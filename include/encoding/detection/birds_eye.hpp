#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <span>

#include "encoding/detection/box.hpp"
#include "encoding/detection/point_cloud.hpp"
#include "encoding/io/image.hpp"
#include "encoding/io/palette.hpp"

namespace encoding {

/// A picture of a scan from above, with x up and y to the left.
class BirdsEyeView {
 public:
  explicit BirdsEyeView(const PointRange& range, double pixels_per_metre = 12.5)
      : range_(range), scale_(pixels_per_metre) {
    const Size size{std::llround(scale_ * (range.x_max - range.x_min)),
                    std::llround(scale_ * (range.y_max - range.y_min))};
    detail::require(detail::is_sane_size(size), "a bird's-eye view cannot have the size ", size);
    image_ = Image(size, 3);
  }

  [[nodiscard]] const Image& image() const { return image_; }

  /// Draws a scan's points, the higher ones brighter.
  void draw(std::span<const LidarPoint> points) {
    for (const LidarPoint& point : points) {
      std::uint8_t* const pixel = at(point.x, point.y);
      if (pixel == nullptr) continue;
      const float height = (point.z - range_.z_min) / (range_.z_max - range_.z_min);
      const auto grey = static_cast<std::uint8_t>(50 + 205 * std::fmin(std::fmax(height, 0), 1));
      std::fill_n(pixel, 3, std::max(*pixel, grey));
    }
  }

  /// Draws a box's footprint, and a line from its centre to its front.
  void draw(const Box3d& box, Color color) {
    const std::array corners = detail::corners_of(box.footprint());
    for (int i = 0; i < 4; ++i) line(corners[i], corners[(i + 1) % 4], color);
    line({box.x, box.y}, {(corners[0].x + corners[1].x) / 2, (corners[0].y + corners[1].y) / 2},
         color);
  }

 private:
  /// The pixel at a position in metres; null outside the picture.
  std::uint8_t* at(double x, double y) {
    const double row = (range_.x_max - x) * scale_;
    const double column = (range_.y_max - y) * scale_;
    const bool inside = row >= 0 && row < static_cast<double>(image_.size.height) && column >= 0 &&
                        column < static_cast<double>(image_.size.width);
    return inside ? image_.at(static_cast<Index>(row), static_cast<Index>(column)) : nullptr;
  }

  void line(detail::PlanePoint from, detail::PlanePoint to, Color color) {
    const double pixels = scale_ * std::hypot(to.x - from.x, to.y - from.y);
    const auto steps = static_cast<int>(std::fmin(2 * pixels + 1, 1e5));
    for (int i = 0; i <= steps; ++i) {
      std::uint8_t* const pixel =
          at(from.x + (to.x - from.x) * i / steps, from.y + (to.y - from.y) * i / steps);
      if (pixel != nullptr)
        std::ranges::copy(std::array{color.red, color.green, color.blue}, pixel);
    }
  }

  PointRange range_;
  double scale_;
  Image image_;
};

}  // namespace encoding
