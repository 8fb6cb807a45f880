#pragma once

#include <cstdint>

#include "encoding/io/image.hpp"
#include "encoding/io/palette.hpp"

namespace encoding::detail {

/// A file's pixels as it stores them: not scaled, not turned, and no palette looked up.
struct StoredPixels {
  Raster<std::uint16_t> raster{};
  int white = 255;    ///< The value of full brightness.
  Palette palette{};  ///< If there is one, the values are positions in it.
  std::vector<std::uint8_t> palette_alpha{};
  int orientation = 1;
  bool lossy = false;
  bool inverted = false;  ///< 0 is white.
  Image unlabelled{};     ///< In a mask, 1 at each pixel that has no label; empty if all have.
};

}  // namespace encoding::detail
