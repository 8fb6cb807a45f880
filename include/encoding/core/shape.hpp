#pragma once

#include <ostream>

#include "encoding/core/portable.hpp"

namespace encoding {

/// The extent of an image or a feature map.
struct Size {
  Index height = 0;
  Index width = 0;

  [[nodiscard]] ENCODING_KERNEL constexpr Index area() const { return height * width; }
  friend constexpr bool operator==(const Size&, const Size&) = default;
};

/// The extent of a tensor, in memory order (NHWC). A pixel's channels make one row.
/// Convolution weights are {out, kernel, kernel, in}; a vector is {1, 1, 1, length}.
struct Shape {
  Index batch = 1;
  Index height = 1;
  Index width = 1;
  Index channels = 1;

  [[nodiscard]] ENCODING_KERNEL constexpr Size size() const { return {height, width}; }
  [[nodiscard]] ENCODING_KERNEL constexpr Index rows() const { return batch * height * width; }
  [[nodiscard]] ENCODING_KERNEL constexpr Index count() const { return rows() * channels; }
  [[nodiscard]] ENCODING_KERNEL constexpr Index row(Index image, Index y, Index x) const {
    return (image * height + y) * width + x;
  }
  [[nodiscard]] constexpr Shape with_channels(Index other) const {
    return {batch, height, width, other};
  }
  [[nodiscard]] constexpr Shape with_size(Size other) const {
    return {batch, other.height, other.width, channels};
  }
  friend constexpr bool operator==(const Shape&, const Shape&) = default;
};

/// Prints width first, as people give image sizes: 640x480.
inline std::ostream& operator<<(std::ostream& stream, const Size& size) {
  return stream << size.width << 'x' << size.height;
}
inline std::ostream& operator<<(std::ostream& stream, const Shape& shape) {
  return stream << "[N " << shape.batch << ", H " << shape.height << ", W " << shape.width << ", C "
                << shape.channels << ']';
}

}  // namespace encoding
