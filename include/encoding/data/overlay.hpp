#pragma once

#include <cstdint>

#include "encoding/data/options.hpp"
#include "encoding/data/sample.hpp"
#include "encoding/io/display.hpp"

namespace encoding {

/// A picture to look at: the image, and beside it the image tinted with its classes' colours.
/// Ignored pixels are hatched, and a deep image is stretched as `for_display` does.
inline Image side_by_side(const Sample& sample, const DatasetInfo& info) {
  detail::require_aligned(sample);
  const Image shown = detail::displayed(sample);
  const Size size = shown.size;
  Image picture({size.height, 2 * size.width}, 3);
  for (Index y = 0; y < size.height; ++y) {
    for (Index x = 0; x < size.width; ++x) {
      const std::uint16_t label = *sample.mask.at(y, x);
      const int hatch = (x + y) % 8 < 4 ? 0xFFFFFF : 0;
      const int tint =
          label == ignored ? hatch : info.palette.at(info.prediction_ids.at(label)).hex();
      for (int c = 0; c < 3; ++c) {
        const std::uint8_t level = shown.at(y, x)[shown.channels < 3 ? 0 : c];
        picture.at(y, x)[c] = level;
        picture.at(y, size.width + x)[c] =
            static_cast<std::uint8_t>((level + 2 * (tint >> (16 - 8 * c) & 255)) / 3);
      }
    }
  }
  return picture;
}

}  // namespace encoding
