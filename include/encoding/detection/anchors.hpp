#pragma once

// Anchor boxes, and what each is to learn from a frame's objects.

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <numbers>
#include <span>
#include <utility>
#include <vector>

#include "encoding/core/error.hpp"
#include "encoding/core/shape.hpp"
#include "encoding/detection/overlap.hpp"
#include "encoding/detection/point_cloud.hpp"

namespace encoding {

/// A box relative to an anchor: offsets of x, y and z, logarithms of the sizes, and the angle.
using BoxCode = std::array<float, 7>;

/// A box as offsets from an anchor, in units of the anchor's diagonal, or along z of its height.
inline BoxCode encode_box(const Box3d& box, const Box3d& anchor) {
  const double diagonal = std::hypot(anchor.width, anchor.length);
  const auto single = [](double value) { return static_cast<float>(value); };
  return {single((box.x - anchor.x) / diagonal),
          single((box.y - anchor.y) / diagonal),
          single((box.z - anchor.z) / anchor.height),
          single(std::log(box.width / anchor.width)),
          single(std::log(box.length / anchor.length)),
          single(std::log(box.height / anchor.height)),
          single(box.angle - anchor.angle)};
}

/// The inverse of `encode_box`.
inline Box3d decode_box(std::span<const float, 7> code, const Box3d& anchor) {
  const double diagonal = std::hypot(anchor.width, anchor.length);
  return {anchor.x + code[0] * diagonal,
          anchor.y + code[1] * diagonal,
          anchor.z + code[2] * anchor.height,
          anchor.width * std::exp(code[3]),
          anchor.length * std::exp(code[4]),
          anchor.height * std::exp(code[5]),
          anchor.angle + code[6]};
}

/// The anchor box, and the IoUs at which it counts as a match. The defaults are SECOND's for cars.
struct AnchorOptions {
  double z = -1;
  double width = 1.6;
  double length = 3.9;
  double height = 1.56;
  double positive_iou = 0.6;   ///< an anchor with this much finds an object
  double negative_iou = 0.45;  ///< one with less is background
};

/// One frame's targets.
struct AnchorTargets {
  static constexpr std::int32_t background = -1;
  static constexpr std::int32_t ignored = -2;

  struct Positive {
    BoxCode code;
    float direction;  ///< 1 for an angle above 0, else 0
  };

  /// For each anchor, one of the two above or a positive's index.
  std::vector<std::int32_t> roles{};
  std::vector<Positive> positives{};
};

/// Two anchors, lengthwise and crosswise, at the centre of each cell of a map over the range.
class Anchors {
 public:
  static constexpr Index per_cell = 2;

  Anchors(const PointRange& range, Size map, const AnchorOptions& options = {})
      : range_(range),
        map_(map),
        options_(options),
        x_step_((double{range.x_max} - range.x_min) / static_cast<double>(map.width)),
        y_step_((double{range.y_max} - range.y_min) / static_cast<double>(map.height)) {
    detail::require(map.height > 0 && map.width > 0 && x_step_ > 0 && y_step_ > 0,
                    "anchors need a range and a map that are not empty; the map is ", map);
  }

  [[nodiscard]] const PointRange& range() const { return range_; }
  [[nodiscard]] Size map() const { return map_; }
  /// How far the anchors stand above SECOND's, which suit the height of KITTI's lidar.
  [[nodiscard]] double lift() const { return options_.z - AnchorOptions().z; }
  [[nodiscard]] Index size() const { return map_.area() * per_cell; }

  [[nodiscard]] Box3d operator[](Index index) const {
    constexpr double crosswise = 1.57;  // as in SECOND, not quite a right angle
    const Index row = index / per_cell / map_.width;
    const Index column = index / per_cell % map_.width;
    return {range_.x_min + (static_cast<double>(column) + 0.5) * x_step_,
            range_.y_min + (static_cast<double>(row) + 0.5) * y_step_,
            options_.z,
            options_.width,
            options_.length,
            options_.height,
            index % per_cell == 0 ? 0 : crosswise};
  }

  /// Matches by the IoU of footprints turned to the nearest axis. Each object also makes its best
  /// anchors positive, and each positive learns the object that it overlaps most.
  [[nodiscard]] AnchorTargets targets(std::span<const Box3d> objects) const {
    constexpr double tie = 1 - 1e-9;
    std::vector<Best> best(size());
    for (const Box3d& object : objects) {
      const std::vector<std::pair<Index, double>> overlaps = overlaps_of(object);
      double most = 0;
      for (const auto& [anchor, overlap] : overlaps) most = std::max(most, overlap);
      for (const auto& [anchor, overlap] : overlaps) {
        Best& own = best[anchor];
        if (overlap > own.overlap) own = {overlap, &object, own.chosen};
        own.chosen = own.chosen || overlap >= most * tie;
      }
    }
    AnchorTargets result{std::vector(best.size(), AnchorTargets::background), {}};
    for (Index anchor = 0; anchor < size(); ++anchor) {
      const Best& own = best[anchor];
      if (own.object == nullptr) continue;
      if (own.chosen || own.overlap >= options_.positive_iou) {
        Box3d object = *own.object;
        object.angle = wrap_angle(object.angle);
        result.roles[anchor] = static_cast<std::int32_t>(result.positives.size());
        result.positives.push_back(
            {encode_box(object, (*this)[anchor]), object.angle > 0 ? 1.0F : 0.0F});
      } else if (own.overlap >= options_.negative_iou) {
        result.roles[anchor] = AnchorTargets::ignored;
      }
    }
    return result;
  }

 private:
  struct Best {
    double overlap = 0;
    const Box3d* object = nullptr;
    bool chosen = false;
  };

  static Box2d nearest_upright(const Box3d& box) {
    const bool crosswise = std::abs(wrap_angle(box.angle, std::numbers::pi)) > std::numbers::pi / 4;
    const double along_x = (crosswise ? box.length : box.width) / 2;
    const double along_y = (crosswise ? box.width : box.length) / 2;
    return {box.x - along_x, box.y - along_y, box.x + along_x, box.y + along_y};
  }

  /// The anchors that an object meets, and their IoUs.
  [[nodiscard]] std::vector<std::pair<Index, double>> overlaps_of(const Box3d& object) const {
    const Box2d box = nearest_upright(object);
    const double reach = std::max(options_.width, options_.length) / 2;
    const auto cell = [](double offset, double step, Index cells) {
      return static_cast<Index>(std::fmin(std::fmax(offset / step, 0), cells - 1));
    };
    const Index left = cell(box.left - reach - range_.x_min, x_step_, map_.width);
    const Index right = cell(box.right + reach - range_.x_min, x_step_, map_.width);
    const Index last = cell(box.bottom + reach - range_.y_min, y_step_, map_.height);
    std::vector<std::pair<Index, double>> overlaps;
    for (Index row = cell(box.top - reach - range_.y_min, y_step_, map_.height); row <= last;
         ++row) {
      const Index end = (row * map_.width + right + 1) * per_cell;
      for (Index anchor = (row * map_.width + left) * per_cell; anchor < end; ++anchor) {
        const double overlap = box_iou(box, nearest_upright((*this)[anchor]));
        if (overlap > 0) overlaps.emplace_back(anchor, overlap);
      }
    }
    return overlaps;
  }

  PointRange range_;
  Size map_;
  AnchorOptions options_;
  double x_step_;
  double y_step_;
};

}  // namespace encoding
