#pragma once

// A window of a TIFF as a picture, or as a mask's labels.

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <utility>

#include "encoding/io/images/photograph.hpp"
#include "encoding/io/images/tiff.hpp"

namespace encoding::detail {

/// For unsigned values of up to 16 bits.
inline StoredPixels stored_pixels(const Tiff& tiff, const PixelBox& window, BlockCache* cache) {
  return {.raster = tiff.read<std::uint16_t>(window, cache),
          .white = (1 << tiff.numbers.bits) - 1,
          .palette = tiff.palette(),
          .orientation = tiff.orientation,
          .lossy = tiff.is_lossy(),
          .inverted = tiff.colors == PHOTOMETRIC_MINISWHITE};
}

inline Photograph tiff_photograph(const Tiff& tiff, const PixelBox& window,
                                  const ImageOptions& options, BlockCache* cache = nullptr) {
  StoredKind kind{.orientation = tiff.orientation,
                  .no_data = tiff.no_data ? tiff.no_data : options.no_data,
                  .is_on_a_map = tiff.place.has_value()};
  if (tiff.needs_conversion()) return photograph_of(window.cut(tiff.read_as_rgb()), kind, options);
  kind.bands = {tiff.bands, tiff.has_alpha, tiff.colors == PHOTOMETRIC_RGB && tiff.bands >= 3};
  const bool is_plain = tiff.colors == PHOTOMETRIC_MINISBLACK || tiff.colors == PHOTOMETRIC_RGB;
  if (tiff.numbers.are_unsigned_up_to(16) && (!is_plain || tiff.numbers.bits < 8)) {
    return photograph_of(stored_pixels(tiff, window, cache), kind, options);
  }
  if (tiff.numbers.are_unsigned_up_to(8)) {
    return photograph_of(tiff.read<std::uint8_t>(window, cache), kind, options);
  }
  kind.type = tiff.numbers.are_floats() ? PixelType::floats : PixelType::integers;
  kind.white = (1 << min_of(tiff.numbers.bits, 16)) - 1;
  return photograph_of(tiff.read<float>(window, cache), kind, options);
}

/// Negative values, NaN and the file's no-data value are unlabelled. Tools also declare 0 and 255
/// as no data where they are the background and the objects, so those two are left to the label
/// reading.
inline StoredPixels tiff_labels(const Tiff& tiff, const PixelBox& window,
                                BlockCache* cache = nullptr) {
  require(tiff.pages == 1, "it has ", tiff.pages,
          " pages, but a mask has one; save a file for each image");
  StoredPixels pixels{.orientation = tiff.orientation, .lossy = tiff.is_lossy()};
  const double given = tiff.no_data.value_or(0);
  const double declared = given > 0 && given != 255 ? given : -1;
  const auto blank = static_cast<float>(TiffNumbers::within_floats(declared));
  const auto is_unlabelled = [&](float value) { return !(value >= 0) || value == blank; };
  if (tiff.needs_conversion()) {
    const Image rgb = window.cut(tiff.read_as_rgb());
    pixels.raster = Mask(rgb.size, 3);
    std::ranges::copy(rgb.values, pixels.raster.values.begin());
  } else if (tiff.numbers.are_unsigned_up_to(16)) {
    pixels = stored_pixels(tiff, window, cache);
    if (declared < 0 || tiff.bands > 1) return pixels;
    pixels.unlabelled =
        flag_pixels(pixels.raster, [&](const std::uint16_t* at) { return is_unlabelled(*at); });
  } else {
    const FloatImage values = tiff.read<float>(window, cache);
    pixels.white = (1 << min_of(tiff.numbers.bits, 16)) - 1;
    pixels.unlabelled = flag_pixels(values, [&](const float* at) { return is_unlabelled(*at); });
    pixels.raster = Mask(values.size, values.channels);
    std::ranges::transform(values.values, pixels.raster.values.begin(), [&](float value) {
      if (is_unlabelled(value)) return std::uint16_t{0};
      require(value <= 65535 && value == std::floor(value), "it holds the value ", value,
              "; export integers from 0 to 65535, and negative ones for unlabelled pixels");
      return static_cast<std::uint16_t>(value);
    });
  }
  return pixels;
}

}  // namespace encoding::detail
