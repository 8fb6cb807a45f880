#pragma once

#include <cstdint>
#include <vector>

#include "encoding/io/image.hpp"

namespace encoding {

/// A point between pixels. The pixel in row y and column x reaches from {x, y} to {x + 1, y + 1}.
struct PixelCorner {
  std::int32_t x = 0;
  std::int32_t y = 0;

  friend bool operator==(const PixelCorner&, const PixelCorner&) = default;
};

/// The corners of a closed path along the pixels' edges, each once, from the left one of the
/// topmost.
using Ring = std::vector<PixelCorner>;

/// The exact outline of an object: pixels of one label that are joined by their sides. Pixels that
/// meet only at a corner are different objects, so an outline is a valid polygon to GIS tools.
struct Outline {
  Index label = 0;
  Index area = 0;  ///< In pixels, without the holes.
  PixelBox box{};
  /// The outer ring, clockwise as the image is shown, and then each hole's, anticlockwise, from the
  /// top down. Two rings may share corners, but no ring touches itself.
  std::vector<Ring> rings{};

  friend bool operator==(const Outline&, const Outline&) = default;
};

}  // namespace encoding
