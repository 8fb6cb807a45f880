#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "encoding/core/portable.hpp"

namespace encoding {

/// Whether a photograph is turned as its EXIF orientation says.
enum class Exif : std::uint8_t {
  automatic,  ///< It is, unless only its stored size fits its mask.
  apply,
  ignore
};

/// What becomes of pixels that have more than 8 bits.
enum class Depth : std::uint8_t {
  eight_bits,  ///< They are scaled to an `Image`, with 65535 or 1.0 as white.
  full         ///< They keep their values, in a `FloatImage`.
};

/// How an image file becomes pixels.
struct ImageOptions {
  /// 1 gives grey, 4 keeps alpha, and any number takes that many bands from the start of a TIFF.
  /// 0 drops alpha and repeats grey three times. At full depth it takes all other bands; at 8 bits
  /// it gives RGB, and refuses a file of five or more bands.
  Index channels = 0;
  Exif exif = Exif::automatic;
  /// The bands to take, in this order and counted from 1, in place of `channels`.
  std::vector<Index> bands{};
  /// `read_image` always gives 8 bits, and a `Trainer` always takes the full depth.
  Depth depth = Depth::eight_bits;
  /// The value that stands for no data, in files that do not declare one.
  std::optional<double> no_data{};
};

}  // namespace encoding
