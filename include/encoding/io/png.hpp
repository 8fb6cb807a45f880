#pragma once

#include <spng.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <filesystem>
#include <memory>
#include <new>
#include <string>
#include <string_view>
#include <vector>

#include "encoding/io/atomic_file.hpp"
#include "encoding/io/images/exif.hpp"
#include "encoding/io/images/stored_pixels.hpp"

namespace encoding {
namespace detail {

inline bool is_png(std::string_view bytes) { return bytes.starts_with("\x89PNG"); }

using PngContext = std::unique_ptr<spng_ctx, void (*)(spng_ctx*)>;

inline PngContext png_context(int flags) {
  PngContext context(spng_ctx_new(flags), spng_ctx_free);
  if (!context) throw std::bad_alloc();
  return context;
}

inline void require_png(int status) {
  if (status == 0) return;
  require(status != SPNG_IO_EOF, "the PNG is cut off; copy or export it again");
  if (status == SPNG_EMEM) throw std::bad_alloc();
  refuse("the PNG is damaged (", spng_strerror(status), "); copy or export it again");
}

/// Spreads a row of 1, 2, 4, 8 or 16-bit values, packed from the high bit, over 16-bit ones.
inline void unpack_row(const std::uint8_t* packed, int bits, Index count, std::uint16_t* values) {
  if (bits == 16) {
    std::memcpy(values, packed, count * 2);
  } else if (bits == 8) {
    std::copy_n(packed, count, values);
  } else {
    for (Index i = 0; i < count; ++i) {
      values[i] = packed[i * bits / 8] >> (8 - bits - i * bits % 8) & ((1 << bits) - 1);
    }
  }
}

inline void read_png_palette(spng_ctx* png, StoredPixels& pixels) {
  spng_plte table{};
  require_png(spng_get_plte(png, &table));
  for (std::uint32_t i = 0; i < table.n_entries; ++i) {
    pixels.palette.push_back({table.entries[i].red, table.entries[i].green, table.entries[i].blue});
  }
  if (spng_trns alpha{}; spng_get_trns(png, &alpha) == 0) {
    pixels.palette_alpha.assign(alpha.type3_alpha, alpha.type3_alpha + alpha.n_type3_entries);
  }
}

inline int png_orientation(spng_ctx* png) {
  spng_exif exif{};
  const int status = spng_get_exif(png, &exif);
  if (status == SPNG_ECHUNKAVAIL) return 1;
  require_png(status);
  return exif_orientation({exif.data, exif.length});
}

inline StoredPixels decode_png(std::string_view bytes) {
  const PngContext png = png_context(0);
  spng_ihdr header{};
  require_png(spng_set_png_buffer(png.get(), bytes.data(), bytes.size()));
  require_png(spng_get_ihdr(png.get(), &header));
  const Size size{header.height, header.width};
  require_sane_size(size);

  std::size_t length = 0;
  require_png(spng_decoded_image_size(png.get(), SPNG_FMT_PNG, &length));
  constexpr std::size_t best_deflate_ratio = 1032;
  require_png(length / best_deflate_ratio > bytes.size() ? SPNG_IO_EOF : 0);

  constexpr std::array<Index, 7> channels_of_type{1, 0, 3, 1, 2, 0, 4};
  StoredPixels pixels{.white = (1 << header.bit_depth) - 1,
                      .orientation = png_orientation(png.get())};
  if (header.color_type == SPNG_COLOR_TYPE_INDEXED) read_png_palette(png.get(), pixels);
  std::vector<std::uint8_t> packed(length);
  require_png(spng_decode_image(png.get(), packed.data(), length, SPNG_FMT_PNG, 0));
  pixels.raster = Mask(size, channels_of_type[header.color_type]);
  for (Index y = 0; y < size.height; ++y) {
    unpack_row(&packed[y * (length / size.height)], header.bit_depth,
               size.width * pixels.raster.channels, pixels.raster.at(y));
  }
  // What follows the pixels may be missing or unreadable, but their own last CRC must be right.
  if (const int status = spng_decode_chunks(png.get()); status == 0) {
    pixels.orientation = png_orientation(png.get());
  } else if (status == SPNG_ECHUNK_CRC) {
    require_png(status);
  }
  return pixels;
}

/// A PNG of 1 to 4 channels, as deep as its values, and indexed if there is a palette.
template <class Value>
std::string encode_png(const Raster<Value>& raster, const Palette& palette = {}) {
  require(raster.channels >= 1 && raster.channels <= 4, "a PNG has 1 to 4 channels, not ",
          raster.channels);
  const auto check = [](int status) {
    if (status != 0) throw Error(text("cannot encode a PNG: ", spng_strerror(status)));
  };
  std::string bytes;
  const PngContext png = png_context(SPNG_CTX_ENCODER);
  const auto append = [](spng_ctx*, void* target, void* data, std::size_t length) {
    static_cast<std::string*>(target)->append(static_cast<const char*>(data), length);
    return 0;
  };
  check(spng_set_png_stream(png.get(), append, &bytes));
  constexpr std::array<std::uint8_t, 4> type_of_channels{0, 4, 2, 6};
  spng_ihdr header{};
  header.width = static_cast<std::uint32_t>(raster.size.width);
  header.height = static_cast<std::uint32_t>(raster.size.height);
  header.bit_depth = 8 * sizeof(Value);
  header.color_type = type_of_channels[raster.channels - 1];
  if (!palette.empty()) header.color_type = SPNG_COLOR_TYPE_INDEXED;
  check(spng_set_ihdr(png.get(), &header));
  if (!palette.empty()) {
    spng_plte table{};
    table.n_entries = static_cast<std::uint32_t>(min_of(palette.size(), 256UL));
    for (std::uint32_t i = 0; i < table.n_entries; ++i) {
      table.entries[i] = {palette[i].red, palette[i].green, palette[i].blue, 255};
    }
    check(spng_set_plte(png.get(), &table));
  }
  check(spng_encode_image(png.get(), raster.values.data(), raster.values.size() * sizeof(Value),
                          SPNG_FMT_PNG, SPNG_ENCODE_FINALIZE));
  return bytes;
}

}  // namespace detail

/// Writes an image of 1 to 4 channels.
inline void write_png(const std::filesystem::path& path, const Image& image) {
  write_file(path, detail::encode_png(image));
}

/// Writes labels as an indexed PNG, or as 16-bit grey if the palette or a label passes 256 ids.
/// Ids past the palette's end get PASCAL VOC's colours.
inline void write_png(const std::filesystem::path& path, const Mask& mask, Palette palette = {}) {
  detail::require_mask(mask);
  const std::size_t ids = mask.values.empty() ? 1 : std::ranges::max(mask.values) + 1;
  if (ids > 256 || palette.size() > 256) {
    write_file(path, detail::encode_png(mask));
    return;
  }
  const Palette fallback = voc_palette();
  while (palette.size() < ids) palette.push_back(fallback[palette.size()]);
  Image indices(mask.size);
  std::ranges::copy(mask.values, indices.values.begin());
  write_file(path, detail::encode_png(indices, palette));
}

}  // namespace encoding
