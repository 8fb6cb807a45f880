#pragma once

#include <algorithm>
#include <array>
#include <climits>
#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <memory>
#include <new>
#include <string>
#include <string_view>
#include <utility>

#include "encoding/io/file_bytes.hpp"
#include "encoding/io/images/exif.hpp"
#include "encoding/io/images/image_options.hpp"
#include "encoding/io/images/jpeg.hpp"
#include "encoding/io/images/jpeg_decoder.hpp"
#include "encoding/io/images/stb.hpp"
#include "encoding/io/images/tiff.hpp"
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

inline bool is_png(std::string_view bytes) { return bytes.starts_with("\x89PNG"); }
inline bool is_jpeg(std::string_view bytes) { return bytes.starts_with("\xFF\xD8\xFF"); }
inline bool is_tiff(std::string_view bytes) {
  const std::size_t version = integer_at(bytes, 2, 2, bytes.starts_with("MM"));
  return (bytes.starts_with("II") || bytes.starts_with("MM")) && (version == 42 || version == 43);
}

[[noreturn]] inline void refuse_unknown_image(std::string_view bytes) {
  require(!bytes.empty(), "the file is empty; copy or export it again");
  require(!bytes.starts_with("version https://git-lfs"),
          "it is a Git LFS pointer, not an image; run `git lfs pull`");
  const auto holds = [&](std::string_view mark) {
    return bytes.substr(0, 16).find(mark) != std::string_view::npos;
  };
  require(!holds("WEBP"), "it is a WebP file; convert it to PNG or JPEG");
  require(!holds("ftyp"), "it is a HEIC or AVIF file; convert it to PNG or JPEG");
  refuse("it is no JPEG, PNG, TIFF, BMP or GIF image; copy or export it again");
}

/// Refuses a BMP file that is cut off, since the decoder would make up the missing rows.
inline void require_whole_bmp(std::string_view bytes) {
  const auto field = [&](std::size_t offset, std::size_t width) {
    return Index{static_cast<std::int32_t>(integer_at(bytes, offset, width, false))};
  };
  const std::size_t width = field(14, 4) == 12 ? 2 : 4;  // The oldest header has short sizes.
  const Size size{std::abs(field(18 + width, width)), field(18, width)};
  require(bytes.size() >= 26, "the BMP is cut off; copy it again");
  require_sane_size(size);
  require(width == 2 || field(30, 4) == 0 || field(30, 4) == 3,
          "the BMP is compressed; convert it to PNG");
  const Index row_bytes = ceil_div(size.width * field(20 + 2 * width, 2), 32) * 4;
  require(field(10, 4) >= 26 && field(10, 4) + row_bytes * size.height <= std::ssize(bytes),
          "the BMP is cut off; copy it again");
}

inline void require_whole_gif(std::string_view bytes) {
  constexpr Index best_lzw_ratio = 2731;
  const Size size{static_cast<Index>(integer_at(bytes, 8, 2, false)),
                  static_cast<Index>(integer_at(bytes, 6, 2, false))};
  if (bytes.size() >= 10) require_sane_size(size);
  require(bytes.ends_with(';') && size.area() / best_lzw_ratio <= std::ssize(bytes),
          "the GIF is cut off; copy it again");
}

/// Decodes a JPEG, BMP or GIF file.
inline Photograph decode_eight_bit(std::string_view bytes) {
  Photograph photograph;
  if (is_jpeg(bytes)) {
    const JpegOutline outline = outline_jpeg(bytes);
    photograph = {decode_jpeg(bytes.substr(0, outline.length)), outline.orientation};
    photograph.stored_channels = photograph.image.channels;
    return photograph;
  }
  if (bytes.starts_with("BM")) {
    require_whole_bmp(bytes);
  } else if (bytes.starts_with("GIF8")) {
    require_whole_gif(bytes);
  } else {
    refuse_unknown_image(bytes);
  }
  require(bytes.size() <= INT_MAX, "it has ", bytes.size(), " bytes, over the limit of ", INT_MAX);
  const auto* const data = reinterpret_cast<const stb::stbi_uc*>(bytes.data());
  const auto length = static_cast<int>(bytes.size());
  int width = 0;
  int height = 0;
  int channels = 0;
  const std::unique_ptr<stb::stbi_uc, void (*)(void*)> pixels(
      stb::stbi_load_from_memory(data, length, &width, &height, &channels, 0),
      stb::stbi_image_free);
  if (!pixels) {
    const char* const reason = stb::stbi_failure_reason();
    if (reason != nullptr && std::string_view(reason) == "outofmem") throw std::bad_alloc();
    refuse("the image is damaged, or of a rare kind (", reason != nullptr ? reason : "unknown",
           "); copy or export it again");
  }
  Image& image = photograph.image;
  image.size = {height, width};
  image.channels = photograph.stored_channels = channels;
  image.values.assign(pixels.get(), pixels.get() + image.size.area() * channels);
  return photograph;
}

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
          static_cast<std::uint8_t>((value * 255 + stored.white / 2) / stored.white);
    }
    std::ranges::transform(values, image.values.begin(), [&](int value) { return levels[value]; });
    return image;
  }
  Image image(stored.raster.size, stored.palette_alpha.empty() ? 3 : 4);
  for (Index i = 0; i < image.size.area(); ++i) {
    const std::size_t entry = values[i];
    const Color color = entry < stored.palette.size() ? stored.palette[entry] : Color{};
    const std::uint8_t alpha =
        entry < stored.palette_alpha.size() ? stored.palette_alpha[entry] : 255;
    const std::array pixel{color.red, color.green, color.blue, alpha};
    std::copy_n(pixel.begin(), image.channels, image.at(0, i));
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
  if (is_png(bytes) || is_tiff(bytes)) {
    const StoredPixels stored =
        is_png(bytes) ? decode_png(bytes) : decode_tiff(bytes, Content::brightness);
    photograph = {eight_bit_image(stored), stored.orientation};
    photograph.stored_channels = photograph.image.channels;
    photograph.dim = stored.white > 255 && std::ranges::max(stored.raster.values) < 4096;
  } else {
    photograph = decode_eight_bit(bytes);
  }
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

/// Reads a JPEG, PNG, TIFF, BMP or GIF, whatever its name says, and turns it upright.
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
