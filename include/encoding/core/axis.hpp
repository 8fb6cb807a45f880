#pragma once

#include <array>
#include <cstdint>

#include "encoding/core/shape.hpp"

namespace encoding {

/// One axis of a tensor, in memory order.
enum class Axis : std::uint8_t { batch, height, width, channels };

/// The axes that a sum, a mean or a maximum runs over. `|` joins them.
enum class Over : std::uint8_t {
  batch = 1,
  height = 2,
  width = 4,
  channels = 8,
  pixels = 6,  ///< height and width
  all = 15,
};

/// The axes of both.
constexpr Over operator|(Over a, Over b) {
  return static_cast<Over>(static_cast<unsigned>(a) | static_cast<unsigned>(b));
}

namespace detail {

inline constexpr std::array<Axis, 4> all_axes{Axis::batch, Axis::height, Axis::width,
                                              Axis::channels};

constexpr bool covers(Over axes, Axis axis) {
  return (static_cast<unsigned>(axes) >> static_cast<unsigned>(axis) & 1U) != 0;
}

ENCODING_KERNEL constexpr Index side_of(const Shape& shape, Axis axis) {
  if (axis == Axis::batch) return shape.batch;
  if (axis == Axis::height) return shape.height;
  return axis == Axis::width ? shape.width : shape.channels;
}

constexpr Shape with_side(Shape shape, Axis axis, Index length) {
  if (axis == Axis::batch) shape.batch = length;
  if (axis == Axis::height) shape.height = length;
  if (axis == Axis::width) shape.width = length;
  if (axis == Axis::channels) shape.channels = length;
  return shape;
}

}  // namespace detail
}  // namespace encoding
