#pragma once

#include <cstdint>
#include <vector>

#include "encoding/core/error.hpp"
#include "encoding/core/shape.hpp"

namespace encoding {

/// The most pixels that an image or a mask may have.
inline constexpr Index max_pixels = 500'000'000;
/// The most channels that an image may have.
inline constexpr Index max_channels = 1024;
/// The most classes that a data set may have.
inline constexpr Index max_classes = 65'535;

/// Pixels in rows from the top, their channels interleaved.
template <class Value>
struct Raster {
  Size size;
  Index channels = 1;
  std::vector<Value> values;

  Raster() = default;
  explicit Raster(Size extent, Index channel_count = 1, Value fill = 0)
      : size(extent), channels(channel_count), values(extent.area() * channel_count, fill) {}

  /// The first channel of a pixel.
  [[nodiscard]] Value* at(Index y, Index x = 0) {
    return values.data() + (y * size.width + x) * channels;
  }
  [[nodiscard]] const Value* at(Index y, Index x = 0) const {
    return values.data() + (y * size.width + x) * channels;
  }
  friend bool operator==(const Raster&, const Raster&) = default;
};

/// A photograph: 8 bits a channel, any number of channels.
using Image = Raster<std::uint8_t>;
/// A label for each pixel.
using Mask = Raster<std::uint16_t>;

namespace detail {

/// ITU-R 601 luma, rounded as Pillow does. Fewer than three channels count as grey.
inline int grey_of(const std::uint8_t* pixel, Index channels) {
  if (channels < 3) return pixel[0];
  return (pixel[0] * 19595 + pixel[1] * 38470 + pixel[2] * 7471 + 0x8000) >> 16;
}

inline bool is_sane_size(Size size) {
  return size.height > 0 && size.width > 0 && size.height <= max_pixels / size.width;
}

/// Refuses a size that a file claims, before anything is allocated for it.
inline void require_sane_size(Size size) {
  require(size.height > 0 && size.width > 0, "its size is ", size, ", which holds no pixel");
  require(is_sane_size(size), "its size is ", size, ", over the limit of ", max_pixels,
          " pixels; cut it into tiles");
}

}  // namespace detail
}  // namespace encoding
