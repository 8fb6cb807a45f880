#pragma once

#include <variant>

#include "encoding/io/images/stored_pixels.hpp"

namespace encoding::detail {

/// Grey or RGB pixels of 8 bits, with or without alpha, before they are turned upright.
struct EightBitPixels {
  Image image{};
  int orientation = 1;
  bool lossy = false;
};

/// What a decoder gives. Most photographs have 8 bits and no palette, and are spared the copies to
/// and from `StoredPixels`, which holds any depth.
using DecodedImage = std::variant<EightBitPixels, StoredPixels>;

}  // namespace encoding::detail
