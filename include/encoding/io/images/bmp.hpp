#pragma once

// BMP has no decoder of its own. stb_image's lacks run lengths and several of the headers, gives no
// palette indices, and makes up the rows that a cut-off file lacks.

#include <array>
#include <bit>
#include <cstdint>
#include <cstdlib>
#include <string_view>

#include "encoding/io/images/decoded_image.hpp"
#include "encoding/io/images/exif.hpp"
#include "encoding/io/png.hpp"

namespace encoding::detail {

inline bool is_bmp(std::string_view bytes) { return bytes.starts_with("BM"); }

inline void require_whole_bmp(bool is_whole) {
  require(is_whole, "the BMP is cut off; copy it again");
}

/// What a BMP's header says, in any of Windows' and OS/2's versions.
struct BmpLayout {
  Size size;
  int bits = 0;
  bool top_down = false;
  bool has_runs = false;
  std::array<std::uint32_t, 4> masks{};  ///< The bits of red, green, blue and alpha in a pixel.
  Palette palette{};
  std::string_view data{};  ///< From the first pixel to the file's end.

  explicit BmpLayout(std::string_view bytes) {
    const auto field = [&](Index at, Index width) {
      return static_cast<Index>(integer_at(bytes, at, width, false));
    };
    const Index header = field(14, 4);
    require_whole_bmp(std::ssize(bytes) >= 14 + max_of<Index>(header, 12));
    const bool is_oldest = header == 12;  // It has short sizes, and colours of three bytes.
    const Index height = is_oldest ? field(20, 2) : static_cast<std::int32_t>(field(22, 4));
    size = {std::abs(height), field(18, is_oldest ? 2 : 4)};
    top_down = height < 0;
    bits = static_cast<int>(field(is_oldest ? 24 : 28, 2));
    const Index compression = is_oldest ? 0 : field(30, 4);
    has_runs = (compression == 1 && bits == 8) || (compression == 2 && bits == 4);
    const bool has_masks = compression == 3 && bits > 8;
    require((is_oldest || header >= 40) && (compression == 0 || has_runs || has_masks) &&
                (bits == 24 || (bits <= 32 && std::has_single_bit(static_cast<unsigned>(bits)))),
            "the BMP is damaged, or of a rare kind (a header of ", header, " bytes, ", bits,
            " bits, compression ", compression, "); convert it to PNG");
    require_sane_size(size);

    for (int c = 0; has_masks && c < (header >= 56 ? 4 : 3); ++c) {
      masks[c] = static_cast<std::uint32_t>(field(54 + 4 * c, 4));
    }
    if (masks == decltype(masks){}) {
      masks = {0xFF0000, 0xFF00, 0xFF, bits == 32 ? 0xFF000000 : 0};
      if (bits == 16) masks = {0x7C00, 0x3E0, 0x1F, 0};
    }

    const Index table = 14 + header + (has_masks && header == 40 ? 12 : 0);
    const Index step = is_oldest ? 3 : 4;
    Index colors = bits > 8 ? 0 : Index{1} << bits;
    if (!is_oldest && field(46, 4) > 0) colors = min_of(colors, field(46, 4));
    // Some writers give no offset, or leave the palette out of it.
    const Index start = field(10, 4) <= table ? table + colors * step : field(10, 4);
    require_whole_bmp(start <= std::ssize(bytes));
    for (Index at = table; at + step <= min_of(start, table + colors * step); at += step) {
      palette.push_back(Color::from_hex(field(at, 3)));
    }
    require(bits > 8 || !palette.empty(), "the BMP has no palette; copy or export it again");
    data = bytes.substr(start);

    // Runs can skip any area, so this bound is loose. It keeps a few bytes from claiming gigabytes.
    constexpr Index most_pixels_in_a_byte = 1 << 16;
    require_whole_bmp(has_runs ? size.area() / most_pixels_in_a_byte <= std::ssize(bytes)
                               : (size.height - 1) * stride() + ceil_div(size.width * bits, 8) <=
                                     std::ssize(data));
  }

  [[nodiscard]] Index stride() const { return ceil_div(size.width * bits, 32) * 4; }
  /// A row's place in the file from its place in the image, or the other way round.
  [[nodiscard]] Index flipped(Index y) const { return top_down ? y : size.height - 1 - y; }
  [[nodiscard]] const std::uint8_t* row(Index y) const {
    return reinterpret_cast<const std::uint8_t*>(data.data()) + flipped(y) * stride();
  }
};

/// Expands RLE4 or RLE8. Pixels that the runs skip keep the index 0.
inline void expand_bmp_runs(const BmpLayout& layout, Mask& indices) {
  constexpr int end_of_row = 0;
  constexpr int end_of_image = 1;
  constexpr int skip = 2;
  const auto [height, width] = layout.size;
  Index x = 0;
  Index y = 0;
  std::size_t at = 0;
  const auto next_byte = [&]() -> int {
    require_whole_bmp(at < layout.data.size());
    return static_cast<std::uint8_t>(layout.data[at++]);
  };
  const auto paint = [&](int byte, int position) {
    const int index = layout.bits == 8 ? byte : (position % 2 == 0 ? byte >> 4 : byte & 15);
    if (x < layout.size.width && y < layout.size.height) {  // Writers also encode a row's padding.
      *indices.at(layout.flipped(y), x) = static_cast<std::uint16_t>(index);
    }
    ++x;
  };
  while (y != height - 1 || x < width) {
    const int repeats = next_byte();
    const int code = next_byte();
    if (repeats > 0) {
      for (int i = 0; i < repeats; ++i) paint(code, i);
    } else if (code == end_of_image) {
      return;
    } else if (code == end_of_row) {
      x = 0;
      ++y;
    } else if (code == skip) {
      x += next_byte();
      y += next_byte();
    } else {  // That many indices follow, padded to an even number of bytes.
      for (int i = 0, byte = 0; i < code; ++i) {
        if (layout.bits == 8 || i % 2 == 0) byte = next_byte();
        paint(byte, i);
      }
      at += at % 2;
    }
  }
}

inline StoredPixels bmp_indices(const BmpLayout& layout) {
  StoredPixels pixels{.raster = Mask(layout.size), .palette = layout.palette};
  if (layout.has_runs) {
    expand_bmp_runs(layout, pixels.raster);
    return pixels;
  }
  for (Index y = 0; y < layout.size.height; ++y) {
    unpack_row(layout.row(y), layout.bits, layout.size.width, pixels.raster.at(y));
  }
  return pixels;
}

/// Fills one channel with the bits of each pixel that its mask selects, scaled to 255.
inline void read_bmp_channel(const BmpLayout& layout, Index channel, Image& image) {
  const std::uint32_t mask = layout.masks[channel];
  if (mask == 0) return;
  const int shift = std::countr_zero(mask);
  const std::uint64_t white = mask >> shift;
  const int pixel_bytes = layout.bits / 8;
  const bool is_a_byte = white == 255 && shift % 8 == 0 && shift < layout.bits;
  const Index width = image.size.width;
  const Index channels = image.channels;
  for (Index y = 0; y < image.size.height; ++y) {
    const std::uint8_t* const from = layout.row(y);
    std::uint8_t* const to = image.at(y) + channel;
    if (is_a_byte) {
      for (Index x = 0; x < width; ++x) to[x * channels] = from[x * pixel_bytes + shift / 8];
      continue;
    }
    for (Index x = 0; x < width; ++x) {
      std::uint64_t pixel = 0;
      for (int i = 0; i < pixel_bytes; ++i)
        pixel |= std::uint64_t{from[x * pixel_bytes + i]} << 8 * i;
      to[x * channels] = static_cast<std::uint8_t>(((pixel & mask) >> shift) * 255 / white);
    }
  }
}

inline EightBitPixels bmp_colors(const BmpLayout& layout) {
  EightBitPixels pixels{.image = Image(layout.size, layout.masks[3] != 0 ? 4 : 3)};
  Image& image = pixels.image;
  for (Index c = 0; c < image.channels; ++c) read_bmp_channel(layout, c, image);
  if (image.channels == 4) {
    // Most writers leave the fourth byte zero, and mean no transparency by it.
    Index i = 0;
    while (i < image.size.area() && image.at(0, i)[3] == 0) ++i;
    if (i < image.size.area()) return pixels;
    for (i = 0; i < image.size.area(); ++i) image.at(0, i)[3] = 255;
  }
  return pixels;
}

inline DecodedImage decode_bmp(std::string_view bytes) {
  const BmpLayout layout(bytes);
  if (layout.bits <= 8) return bmp_indices(layout);
  return bmp_colors(layout);
}

}  // namespace encoding::detail
