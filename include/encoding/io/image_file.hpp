#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "encoding/io/file_bytes.hpp"
#include "encoding/io/images/decode_image.hpp"
#include "encoding/io/images/exif.hpp"
#include "encoding/io/images/image_options.hpp"
#include "encoding/io/png.hpp"

namespace encoding {
namespace detail {

/// A decoded photograph, before its EXIF orientation is applied.
struct Photograph {
  Image image;
  int orientation = 1;
  Index stored_channels = 3;
  bool dim = false;  ///< Its 16-bit values keep to the lowest sixteenth of their range.
};

/// Looks a palette up, and scales any depth to 8 bits.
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

inline Image with_channels(Image image, Index wanted) {
  const Index stored = image.channels;
  require(wanted != 0 || stored <= 4, "it has ", stored, " channels; pass `channels = ", stored,
          "` to use all, or `channels = 3` for the first three");
  if (wanted == 0) wanted = 3;
  if (wanted == stored) return image;
  require(wanted < stored || wanted == 3 || wanted == 4, "it has ", stored, " channels, but ",
          wanted, " are wanted; see `channels`");
  Image result(image.size, wanted, 255);
  for (Index i = 0; i < image.size.area(); ++i) {
    const std::uint8_t* const from = image.at(0, i);
    std::uint8_t* const to = result.at(0, i);
    if (stored < 3) {
      std::fill_n(to, min_of<Index>(wanted, 3), from[0]);
      if (stored == 2 && wanted == 4) to[3] = from[1];
    } else if (wanted == 1 && stored <= 4) {
      *to = static_cast<std::uint8_t>(grey_of(from, stored));
    } else {
      std::copy_n(from, min_of(wanted, stored), to);
    }
  }
  return result;
}

inline Photograph decode_photograph(std::string_view bytes, Index channels) {
  Photograph photograph;
  DecodedImage decoded = decode_image(bytes, Content::brightness);
  if (auto* const plain = std::get_if<EightBitPixels>(&decoded)) {
    photograph = {std::move(plain->image), plain->orientation};
  } else {
    const StoredPixels& stored = std::get<StoredPixels>(decoded);
    photograph = {eight_bit_image(stored), stored.orientation};
    photograph.dim = stored.white >= 4096 && std::ranges::max(stored.raster.values) < 4096;
  }
  photograph.stored_channels = photograph.image.channels;
  photograph.image = with_channels(std::move(photograph.image), channels);
  return photograph;
}

inline Photograph read_photograph(const std::filesystem::path& path, Index channels) {
  require(channels >= 0 && channels <= max_channels, "`channels` must be 1 to ", max_channels,
          ", not ", channels);
  const std::string bytes = file_bytes(path);
  return naming_file(path, [&] { return decode_photograph(bytes, channels); });
}

}  // namespace detail

/// Reads a JPEG, PNG, TIFF, WebP, AVIF, JPEG 2000, BMP, GIF, PNM or TGA image, whatever its name
/// says, and turns it upright. Of an animation, it reads the first frame.
inline Image read_image(const std::filesystem::path& path, const ImageOptions& options = {}) {
  detail::Photograph photograph = detail::read_photograph(path, options.channels);
  const int orientation = options.exif == Exif::ignore ? 1 : photograph.orientation;
  return detail::naming_if_too_large(
      path, [&] { return detail::upright(std::move(photograph.image), orientation); });
}

namespace detail {

/// An image's size before EXIF rotation. Of a PNG, only the header is read.
inline Size stored_image_size(const std::filesystem::path& path) {
  std::array<char, 24> start{};
  const std::string_view header(start.data(),
                                std::fread(start.data(), 1, start.size(), open_input(path).get()));
  if (header.size() < start.size() || !is_png(header)) {
    return read_image(path, {.exif = Exif::ignore}).size;
  }
  const Size size{static_cast<Index>(integer_at(header, 20, 4, true)),
                  static_cast<Index>(integer_at(header, 16, 4, true))};
  naming_file(path, [&] { require_sane_size(size); });
  return size;
}

}  // namespace detail
}  // namespace encoding
