#pragma once

// Intersection over union. Kernels may call these functions. Each is symmetric and within [0, 1],
// and gives 0 if a box is empty or not a number.

#include <cmath>
#include <cstdint>

#include "encoding/detection/box.hpp"

namespace encoding {

/// Whether a side from 2 to 5 has length 3, or covers 4 pixels.
enum class BoxEdges : std::uint8_t { continuous, inclusive_pixels };

namespace detail {

ENCODING_KERNEL double side_length(double low, double high, BoxEdges edges) {
  const double length = high - low + (edges == BoxEdges::inclusive_pixels ? 1 : 0);
  return length > 0 ? length : 0;
}

ENCODING_KERNEL double share_of_union(double common, double first, double second) {
  return common > 0 && first > 0 && second > 0 ? min_of(common / (first + second - common), 1.0)
                                               : 0;
}

/// A convex polygon, cut down by one half-plane after another.
struct ClippedPolygon {
  // Eight would do in exact arithmetic. Whatever the rounding, a cut adds at most half as many.
  static constexpr int most_corners = 19;
  PlanePoint corners[most_corners];
  int count;

  /// The part where x is at most `limit`, turned by a quarter for the next cut.
  ENCODING_KERNEL void cut_and_turn(double limit, ClippedPolygon& rest) const {
    rest.count = 0;
    for (int i = 0; i < count; ++i) {
      const PlanePoint from = corners[i];
      const PlanePoint to = corners[i + 1 < count ? i + 1 : 0];
      if (from.x <= limit) rest.corners[rest.count++] = {from.y, -from.x};
      if ((from.x <= limit) != (to.x <= limit)) {
        const double along = (limit - from.x) / (to.x - from.x);
        rest.corners[rest.count++] = {from.y + along * (to.y - from.y), -limit};
      }
    }
  }

  [[nodiscard]] ENCODING_KERNEL double area() const {
    double twice = 0;
    for (int i = 2; i < count; ++i) {
      twice += (corners[i - 1].x - corners[0].x) * (corners[i].y - corners[0].y) -
               (corners[i - 1].y - corners[0].y) * (corners[i].x - corners[0].x);
    }
    return ::fabs(twice) / 2;
  }
};

/// Cuts `other` by the sides of `window`, in the frame where that is centred and not turned.
ENCODING_KERNEL double area_within(const RotatedBox& window, const RotatedBox& other) {
  const PlanePoint centre = PlaneTurn(-window.angle)(other.x - window.x, other.y - window.y);
  const RotatedBox local{centre.x, centre.y, other.width, other.length, other.angle - window.angle};
  const PlaneTurn turn(local.angle);
  ClippedPolygon polygon{};
  ClippedPolygon spare{};
  for (; polygon.count < 4; ++polygon.count) {
    polygon.corners[polygon.count] = corner_of(local, turn, polygon.count);
  }
  for (int half = 0; half < 2; ++half) {
    polygon.cut_and_turn(window.width / 2, spare);
    spare.cut_and_turn(window.length / 2, polygon);
  }
  return polygon.area();
}

ENCODING_KERNEL bool sorts_before(const RotatedBox& a, const RotatedBox& b) {
  if (a.x != b.x) return a.x < b.x;
  if (a.y != b.y) return a.y < b.y;
  if (a.width != b.width) return a.width < b.width;
  return a.length != b.length ? a.length < b.length : a.angle < b.angle;
}

}  // namespace detail

/// The area of a box; 0 if an edge lies past the opposite one.
ENCODING_KERNEL double box_area(const Box2d& box, BoxEdges edges = BoxEdges::continuous) {
  return detail::side_length(box.left, box.right, edges) *
         detail::side_length(box.top, box.bottom, edges);
}

ENCODING_KERNEL double intersection_area(const Box2d& a, const Box2d& b,
                                         BoxEdges edges = BoxEdges::continuous) {
  return box_area({max_of(a.left, b.left), max_of(a.top, b.top), min_of(a.right, b.right),
                   min_of(a.bottom, b.bottom)},
                  edges);
}

/// An area within a millionth of none or all of the smaller box counts as that, so boxes that touch
/// or coincide still do after their angles were rounded to fp32.
ENCODING_KERNEL double intersection_area(const RotatedBox& a, const RotatedBox& b) {
  constexpr double rounding = 1e-6;
  const double reach = (a.width + a.length + b.width + b.length) / 2;
  const bool may_meet = a.width > 0 && a.length > 0 && b.width > 0 && b.length > 0 &&
                        ::fabs(a.x - b.x) < reach && ::fabs(a.y - b.y) < reach;
  if (!may_meet) return 0;
  const bool in_order = detail::sorts_before(a, b);
  const double common = detail::area_within(in_order ? a : b, in_order ? b : a);
  const double smaller = min_of(a.width * a.length, b.width * b.length);
  if (common > (1 - rounding) * smaller) return smaller;
  return common > rounding * smaller ? common : 0;
}

ENCODING_KERNEL double box_iou(const Box2d& a, const Box2d& b,
                               BoxEdges edges = BoxEdges::continuous) {
  return detail::share_of_union(intersection_area(a, b, edges), box_area(a, edges),
                                box_area(b, edges));
}

ENCODING_KERNEL double box_iou(const RotatedBox& a, const RotatedBox& b) {
  return detail::share_of_union(intersection_area(a, b), a.width * a.length, b.width * b.length);
}

/// The intersection over union of two boxes' volumes.
ENCODING_KERNEL double box_iou(const Box3d& a, const Box3d& b) {
  const double apart = (a.height + b.height) / 2 - ::fabs(a.z - b.z);
  if (!(apart > 0)) return 0;
  const double height = min_of(apart, min_of(a.height, b.height));
  return detail::share_of_union(intersection_area(a.footprint(), b.footprint()) * height,
                                a.width * a.length * a.height, b.width * b.length * b.height);
}

}  // namespace encoding
