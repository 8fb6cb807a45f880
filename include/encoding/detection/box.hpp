#pragma once

#include <array>
#include <cmath>
#include <numbers>

#include "encoding/core/portable.hpp"

namespace encoding {

/// An axis-aligned box, by its low and its high edges.
struct Box2d {
  double left = 0;
  double top = 0;
  double right = 0;
  double bottom = 0;

  friend bool operator==(const Box2d&, const Box2d&) = default;
};

/// A rectangle about its centre. At angle 0 its width runs along x and its length along y. Angles
/// are in radians, and turn clockwise when x points right and y up.
struct RotatedBox {
  double x = 0;
  double y = 0;
  double width = 0;
  double length = 0;
  double angle = 0;
};

/// An upright box about its centre.
struct Box3d {
  double x = 0;
  double y = 0;
  double z = 0;
  double width = 0;
  double length = 0;
  double height = 0;
  double angle = 0;

  [[nodiscard]] ENCODING_KERNEL RotatedBox footprint() const {
    return {x, y, width, length, angle};
  }
  friend bool operator==(const Box3d&, const Box3d&) = default;
};

/// A box that a detector found, and its confidence from 0 to 1.
struct Detection {
  Box3d box{};
  float score = 0;
};

/// The same direction, within half a period of 0.
inline double wrap_angle(double angle, double period = 2 * std::numbers::pi) {
  return angle - period * std::floor(angle / period + 0.5);
}

namespace detail {

struct PlanePoint {
  double x;
  double y;
};

/// A rotation in the sense of a box's angle.
struct PlaneTurn {
  double cosine;
  double sine;

  ENCODING_KERNEL explicit PlaneTurn(double angle) : cosine(::cos(angle)), sine(::sin(angle)) {}
  ENCODING_KERNEL PlanePoint operator()(double u, double v) const {
    return {u * cosine + v * sine, v * cosine - u * sine};
  }
};

/// Corner 0 to 3, around the box. `turn` is by its angle.
ENCODING_KERNEL PlanePoint corner_of(const RotatedBox& box, const PlaneTurn& turn, int corner) {
  const PlanePoint offset = turn((corner == 0 || corner == 3 ? -box.width : box.width) / 2,
                                 (corner < 2 ? -box.length : box.length) / 2);
  return {box.x + offset.x, box.y + offset.y};
}

inline std::array<PlanePoint, 4> corners_of(const RotatedBox& box) {
  const PlaneTurn turn(box.angle);
  return {corner_of(box, turn, 0), corner_of(box, turn, 1), corner_of(box, turn, 2),
          corner_of(box, turn, 3)};
}

/// Tells which points lie in a box. Those on a face do not.
class BoxInterior {
 public:
  explicit BoxInterior(const Box3d& box) : box_(box), back_(-box.angle) {}

  [[nodiscard]] bool contains(double x, double y, double z) const {
    const PlanePoint local = back_(x - box_.x, y - box_.y);
    return 2 * std::abs(local.x) < box_.width && 2 * std::abs(local.y) < box_.length &&
           2 * std::abs(z - box_.z) < box_.height;
  }

 private:
  Box3d box_;
  PlaneTurn back_;
};

}  // namespace detail
}  // namespace encoding
