#pragma once

#include <algorithm>
#include <cstdint>
#include <string_view>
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

/// A rectangle of an image's pixels.
struct PixelBox {
  Index top = 0;
  Index left = 0;
  Size size{};

  /// The first row below it.
  [[nodiscard]] Index bottom() const { return top + size.height; }
  /// The first column to its right.
  [[nodiscard]] Index right() const { return left + size.width; }
  /// Whether it has pixels, and an image of that size has them all.
  [[nodiscard]] bool lies_in(Size image) const {
    return size.height > 0 && size.width > 0 && top >= 0 && left >= 0 && bottom() <= image.height &&
           right() <= image.width;
  }

  /// Cuts the box out of an image's values, which lie in rows of `width` pixels.
  template <class Value>
  [[nodiscard]] std::vector<Value> cut(const std::vector<Value>& values, Index width,
                                       Index channels) const {
    const Size image{std::ssize(values) / max_of<Index>(width * channels, 1), width};
    detail::require(lies_in(image), "cannot cut ", size, " at ", left, ',', top, " out of ", image);
    std::vector<Value> part(size.area() * channels);
    for (Index y = 0; y < size.height; ++y) {
      std::copy_n(values.begin() + ((top + y) * width + left) * channels, size.width * channels,
                  part.begin() + y * size.width * channels);
    }
    return part;
  }

  /// Cuts the box out of an image or a mask.
  template <class Value>
  [[nodiscard]] Raster<Value> cut(const Raster<Value>& raster) const {
    Raster<Value> part({}, raster.channels);
    part.size = size;
    part.values = cut(raster.values, raster.size.width, raster.channels);
    return part;
  }

  friend bool operator==(const PixelBox&, const PixelBox&) = default;
};

namespace detail {

/// ITU-R 601 luma, rounded as Pillow does. Fewer than three channels count as grey.
inline int grey_of(const std::uint8_t* pixel, Index channels) {
  if (channels < 3) return pixel[0];
  return (pixel[0] * 19595 + pixel[1] * 38470 + pixel[2] * 7471 + 0x8000) >> 16;
}

/// The members are public, so a caller's own pixels may disagree with their size.
template <class Value>
void require_whole(const Raster<Value>& raster, std::string_view what) {
  require(std::ssize(raster.values) == raster.size.area() * raster.channels, what, " is ",
          raster.size, " with ", raster.channels, " channels, but has ", raster.values.size(),
          " values");
}

inline void require_mask(const Mask& mask) {
  require(mask.channels == 1, "the mask has ", mask.channels,
          " channels, but must have one label a pixel");
  require_whole(mask, "the mask");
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
