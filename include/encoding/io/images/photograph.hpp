#pragma once

// From a file's stored values to a picture: the wanted bands, the wanted depth, and no-data.

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <optional>
#include <type_traits>
#include <utility>
#include <vector>

#include "encoding/io/images/band_choice.hpp"
#include "encoding/io/images/stored_pixels.hpp"
#include "encoding/io/pixel_type.hpp"

namespace encoding::detail {

/// What a file says of its values.
struct StoredKind {
  StoredBands bands{};
  PixelType type = PixelType::bytes;
  int white = 255;  ///< For floats, the steps from 0 to 1.
  int orientation = 1;
  std::optional<double> no_data{};
  bool is_on_a_map = false;
};

/// A decoded picture, before its EXIF orientation is applied.
struct Photograph : Picture {
  StoredKind kind{};
  /// Whether scaling its values to 8 bits, with 65535 or 1.0 as white, would spoil them: they leave
  /// that range, or they are integers that keep to its lowest sixteenth.
  bool needs_depth = false;
};

/// Looks a palette up, and scales values of up to 8 bits to 8.
inline Image eight_bit_image(const StoredPixels& stored) {
  const auto& values = stored.raster.values;
  if (stored.palette.empty()) {
    Image image(stored.raster.size, stored.raster.channels);
    if (stored.white == 255 && !stored.inverted) {
      std::ranges::copy(values, image.values.begin());
      return image;
    }
    std::vector<std::uint8_t> levels(stored.white + 1);
    for (int value = 0; value <= stored.white; ++value) {
      levels[stored.inverted ? stored.white - value : value] =
          static_cast<std::uint8_t>(std::lrint(value / static_cast<double>(stored.white) * 255));
    }
    std::ranges::transform(values, image.values.begin(), [&](int value) { return levels[value]; });
    return image;
  }
  Image image(stored.raster.size, stored.palette_alpha.empty() ? 3 : 4);
  std::uint8_t* to = image.values.data();
  for (const std::size_t entry : values) {
    const Color color = entry < stored.palette.size() ? stored.palette[entry] : Color{};
    *to++ = color.red;
    *to++ = color.green;
    *to++ = color.blue;
    if (image.channels == 4) {
      *to++ = entry < stored.palette_alpha.size() ? stored.palette_alpha[entry] : 255;
    }
  }
  return image;
}

/// Flags the pixels that have no data in the chosen bands. One band is enough if it is NaN, beyond
/// any measurement, or the no-data value. But 0 and any 8-bit value also occur in the single bands
/// of real pixels, so all bands must have those.
template <class Value>
Image find_no_data(const Raster<Value>& stored, const StoredKind& kind, const BandChoice& choice) {
  constexpr bool is_deep = std::is_same_v<Value, float>;
  const Index last = stored.channels - 1;
  // A mosaic's blank border is transparent. GDAL also calls a fourth 8-bit band alpha when it is
  // infrared, so the colour must be blank too.
  const bool has_border = kind.is_on_a_map && kind.bands.has_alpha;
  if (!kind.no_data && !has_border && kind.type != PixelType::floats) return {};
  std::vector<Index> bands = choice.sources;
  std::erase(bands, BandChoice::opaque);
  const auto blank =
      static_cast<float>(std::clamp(kind.no_data.value_or(not_a_number), -3e38, 3e38));
  const bool needs_all = !is_deep || blank == 0;
  return flag_pixels(stored, [&](const Value* pixel) {
    Index blanks = 0;
    for (const Index band : bands) {
      const auto value = static_cast<float>(pixel[band]);
      if (is_deep && !(std::abs(value) < 1e30F)) return true;
      blanks += Index{value == blank};
    }
    if (blanks >= (needs_all ? std::ssize(bands) : 1)) return true;
    return has_border && pixel[last] == 0 && std::count(pixel, pixel + last, pixel[0]) == last;
  });
}

inline Photograph photograph_of(Image stored, const StoredKind& kind, const ImageOptions& options) {
  const BandChoice choice(kind.bands, options);
  Photograph photograph{{.no_data = find_no_data(stored, kind, choice)}, kind};
  photograph.image = choice.taken_from<std::uint8_t>(std::move(stored), 255);
  if (choice.makes_grey) photograph.image = luma(photograph.image);
  return photograph;
}

/// `steps` values make one unit of the image: 1 for integers, and the kind's white for floats.
inline Image scaled_to_eight_bits(const FloatImage& image, const Image& no_data, double steps,
                                  int white) {
  Image scaled(image.size, image.channels);
  for (Index i = 0; i < std::ssize(image.values); ++i) {
    const double value = std::floor(image.values[i] * steps + 0.5);
    if (value >= 0 && value <= white) {
      scaled.values[i] = static_cast<std::uint8_t>(std::lrint(value / white * 255));
    } else if (no_data.values.empty() || no_data.values[i / image.channels] == 0) {
      refuse("it holds the value ", image.values[i],
             ", but 8-bit pixels are wanted here, and only ",
             steps > 1 ? "floats from 0 to 1" : "integers from 0 to 65535",
             " are scaled to those; stretch it to 8 bits");
    }
  }
  return scaled;
}

inline Photograph photograph_of(FloatImage stored, const StoredKind& kind,
                                const ImageOptions& options) {
  const BandChoice choice(kind.bands, options);
  const bool are_floats = kind.type == PixelType::floats;
  const float white = are_floats ? 1 : static_cast<float>(kind.white);
  Photograph photograph{{.no_data = find_no_data(stored, kind, choice)}, kind};
  const std::vector<std::uint8_t>& no_data = photograph.no_data.values;
  FloatImage image = choice.taken_from(std::move(stored), white);
  if (options.depth == Depth::eight_bits) {
    photograph.image =
        scaled_to_eight_bits(image, photograph.no_data, are_floats ? kind.white : 1, kind.white);
    if (choice.makes_grey) photograph.image = luma(photograph.image);
  }
  for (Index i = 0; i < std::ssize(no_data); ++i) {
    if (no_data[i] != 0) std::fill_n(image.at(0, i), image.channels, not_a_number);
  }
  float least = 0;
  float most = 0;
  for (const float value : image.values) {
    least = value < least ? value : least;
    most = value > most ? value : most;
  }
  const bool is_dim = !are_floats && kind.white >= 4096 && most > 0 && most < 4096;
  photograph.needs_depth = least < -1e-5F || most > white + 1e-5F || is_dim;
  if (options.depth == Depth::full) {
    photograph.deep_image = choice.makes_grey ? luma(image) : std::move(image);
  }
  return photograph;
}

/// `kind` has all but the type and the white, which the pixels tell.
inline Photograph photograph_of(const StoredPixels& stored, StoredKind kind,
                                const ImageOptions& options) {
  if (!stored.palette.empty() || stored.white <= 255) {
    Image image = eight_bit_image(stored);
    if (!stored.palette.empty()) kind.bands = StoredBands::of_photograph(image.channels);
    if (!stored.palette.empty() || stored.white != 255 || stored.inverted) kind.no_data.reset();
    return photograph_of(std::move(image), kind, options);
  }
  FloatImage image(stored.raster.size, stored.raster.channels);
  std::ranges::transform(stored.raster.values, image.values.begin(), [&](int value) {
    return static_cast<float>(stored.inverted ? stored.white - value : value);
  });
  if (stored.inverted && kind.no_data) kind.no_data = stored.white - *kind.no_data;
  kind.type = PixelType::integers;
  kind.white = stored.white;
  return photograph_of(std::move(image), kind, options);
}

}  // namespace encoding::detail
