#pragma once

#include <cstdint>

#include "encoding/core/portable.hpp"

namespace encoding {

/// Whether a photograph is turned as its EXIF orientation says.
enum class Exif : std::uint8_t {
  automatic,  ///< It is, unless only its stored size fits its mask.
  apply,
  ignore
};

/// How an image file becomes an `Image`.
struct ImageOptions {
  /// 0 gives RGB, but refuses a file of five or more bands. 1 gives grey, 4 keeps alpha, and any
  /// number takes that many bands from the start of a TIFF.
  Index channels = 0;
  Exif exif = Exif::automatic;
};

}  // namespace encoding
