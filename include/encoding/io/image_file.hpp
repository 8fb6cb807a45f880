#pragma once

#include <array>
#include <cstdio>
#include <filesystem>
#include <string>
#include <string_view>
#include <utility>
#include <variant>

#include "encoding/io/file_bytes.hpp"
#include "encoding/io/images/decode_image.hpp"
#include "encoding/io/images/exif.hpp"
#include "encoding/io/images/file_part.hpp"
#include "encoding/io/images/tiff_pixels.hpp"
#include "encoding/io/png.hpp"

namespace encoding {
namespace detail {

inline void require_image_options(const ImageOptions& options) {
  require(options.channels >= 0 && options.channels <= max_channels, "`channels` must be 1 to ",
          max_channels, ", not ", options.channels);
  require(std::ssize(options.bands) <= max_channels, "`bands` has ", options.bands.size(),
          " entries, over the limit of ", max_channels);
  require(options.bands.empty() || options.channels == 0 ||
              options.channels == std::ssize(options.bands),
          "`bands` gives ", options.bands.size(), " channels, but `channels` is ", options.channels,
          "; pass one of them");
}

inline Photograph decode_photograph(std::string_view bytes, const ImageOptions& options) {
  if (is_tiff(bytes)) {
    const Tiff tiff(bytes);
    return tiff_photograph(tiff, {.size = tiff.size}, options);
  }
  const auto kind = [&](Index channels, int orientation) {
    return StoredKind{.bands = StoredBands::of_photograph(channels),
                      .orientation = orientation,
                      .no_data = options.no_data};
  };
  DecodedImage decoded = decode_image(bytes);
  if (auto* const plain = std::get_if<EightBitPixels>(&decoded)) {
    const StoredKind own = kind(plain->image.channels, plain->orientation);
    return photograph_of(std::move(plain->image), own, options);
  }
  const StoredPixels& stored = std::get<StoredPixels>(decoded);
  return photograph_of(stored, kind(stored.raster.channels, stored.orientation), options);
}

inline Photograph read_photograph(const std::filesystem::path& path, const ImageOptions& options,
                                  const FilePart& part = {}) {
  require_image_options(options);
  return read_part(
      path, part,
      [&](const Tiff& tiff, const PixelBox& window) {
        return tiff_photograph(tiff, window, options, part.cache.get());
      },
      [&](std::string_view bytes) { return decode_photograph(bytes, options); });
}

inline Picture upright(Picture picture, int orientation) {
  set_image(picture, picture, [&](auto& image) { return upright(std::move(image), orientation); });
  picture.no_data = upright(std::move(picture.no_data), orientation);
  return picture;
}

inline Picture upright(Photograph photograph, Exif exif) {
  const int orientation = exif == Exif::ignore ? 1 : photograph.kind.orientation;
  return upright(Picture(std::move(photograph)), orientation);
}

}  // namespace detail

/// As `read_image`, but at the depth that the options ask for, and with the pixels that have no
/// data.
inline Picture read_picture(const std::filesystem::path& path,
                            const ImageOptions& options = {.depth = Depth::full}) {
  detail::Photograph photograph = detail::read_photograph(path, options);
  return detail::naming_if_too_large(
      path, [&] { return detail::upright(std::move(photograph), options.exif); });
}

/// Reads a JPEG, PNG, TIFF, WebP, AVIF, JPEG 2000, BMP, GIF, PNM or TGA image, whatever its name
/// says, and turns it upright. Of an animation, it reads the first frame.
inline Image read_image(const std::filesystem::path& path, ImageOptions options = {}) {
  options.depth = Depth::eight_bits;
  return read_picture(path, options).image;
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
