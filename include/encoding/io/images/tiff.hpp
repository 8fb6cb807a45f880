#pragma once

#include <tiffio.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdarg>
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "encoding/io/images/stored_pixels.hpp"
#include "encoding/io/png.hpp"

namespace encoding::detail {

/// What a file's numbers stand for, which decides how floats and wide integers are narrowed.
enum class Content : std::uint8_t { brightness, labels };

/// libtiff over bytes in memory, with its errors kept for our message and its warnings dropped.
class TiffFile {
 public:
  explicit TiffFile(std::string_view bytes) : bytes_(bytes) {
    const std::unique_ptr<TIFFOpenOptions, void (*)(TIFFOpenOptions*)> options(
        TIFFOpenOptionsAlloc(), TIFFOpenOptionsFree);
    TIFFOpenOptionsSetErrorHandlerExtR(options.get(), keep_message, &error_);
    TIFFOpenOptionsSetWarningHandlerExtR(options.get(), keep_message, nullptr);
    tiff_.reset(TIFFClientOpenExt(
        "TIFF", "rm", this, read, [](thandle_t, void*, tmsize_t) { return tmsize_t{-1}; }, seek,
        [](thandle_t) { return 0; },
        [](thandle_t self) -> toff_t { return static_cast<TiffFile*>(self)->bytes_.size(); },
        nullptr, nullptr, options.get()));
    check(tiff_ != nullptr);
  }
  TiffFile(const TiffFile&) = delete;
  TiffFile& operator=(const TiffFile&) = delete;
  ~TiffFile() = default;

  [[nodiscard]] TIFF* get() const { return tiff_.get(); }
  void check(bool succeeded) const {
    require(succeeded, "the TIFF is damaged or cut off (", error_, "); copy or export it again");
  }
  /// Refuses pixels that cannot be in a file this short, before room is made for them.
  void require_room(Index pixel_bytes) const {
    constexpr Index best_ratio = 1 << 16;
    const bool raw = field<std::uint16_t>(TIFFTAG_COMPRESSION, 0) == COMPRESSION_NONE;
    require(pixel_bytes / (raw ? 1 : best_ratio) <= std::ssize(bytes_),
            "the TIFF is cut off; copy or export it again");
  }
  template <class Field>
  [[nodiscard]] Field field(std::uint32_t tag, Field fallback) const {
    TIFFGetField(get(), tag, &fallback);
    return fallback;
  }

 private:
  __attribute__((format(printf, 4, 0))) static int keep_message(TIFF* /*tiff*/, void* target,
                                                                const char* /*module*/,
                                                                const char* format, va_list parts) {
    std::array<char, 200> message{};
    if (target != nullptr && std::vsnprintf(message.data(), message.size(), format, parts) > 0) {
      *static_cast<std::string*>(target) = message.data();
    }
    return 1;
  }
  static tmsize_t read(thandle_t handle, void* target, tmsize_t count) {
    auto& self = *static_cast<TiffFile*>(handle);
    if (self.position_ >= self.bytes_.size()) return 0;
    const std::size_t copied = self.bytes_.copy(static_cast<char*>(target), count, self.position_);
    self.position_ += copied;
    return static_cast<tmsize_t>(copied);
  }
  static toff_t seek(thandle_t handle, toff_t offset, int origin) {
    auto& self = *static_cast<TiffFile*>(handle);
    if (origin == SEEK_CUR) offset += self.position_;
    if (origin == SEEK_END) offset += self.bytes_.size();
    return self.position_ = offset;
  }

  std::string_view bytes_;
  toff_t position_ = 0;
  std::string error_ = "bad layout";
  std::unique_ptr<TIFF, void (*)(TIFF*)> tiff_{nullptr, TIFFClose};
};

/// How a TIFF stores one value.
struct TiffValues {
  int bits = 8;
  int format = SAMPLEFORMAT_UINT;
  Content content = Content::brightness;

  void unpack(const std::uint8_t* packed, Index count, std::uint16_t* values) const {
    if (format == SAMPLEFORMAT_UINT && bits <= 16) return unpack_row(packed, bits, count, values);
    switch (format * 100 + bits) {
      case SAMPLEFORMAT_UINT * 100 + 32:
        return narrow<std::uint32_t>(packed, count, values);
      case SAMPLEFORMAT_UINT * 100 + 64:
        return narrow<std::uint64_t>(packed, count, values);
      case SAMPLEFORMAT_INT * 100 + 8:
        return narrow<std::int8_t>(packed, count, values);
      case SAMPLEFORMAT_INT * 100 + 16:
        return narrow<std::int16_t>(packed, count, values);
      case SAMPLEFORMAT_INT * 100 + 32:
        return narrow<std::int32_t>(packed, count, values);
      case SAMPLEFORMAT_INT * 100 + 64:
        return narrow<std::int64_t>(packed, count, values);
      case SAMPLEFORMAT_IEEEFP * 100 + 32:
        return narrow<float>(packed, count, values);
      case SAMPLEFORMAT_IEEEFP * 100 + 64:
        return narrow<double>(packed, count, values);
      default:
        refuse("its ", bits, "-bit number format is not read; export 8 or 16-bit integers");
    }
  }

  template <class Number>
  void narrow(const std::uint8_t* packed, Index count, std::uint16_t* values) const {
    const bool fraction = format == SAMPLEFORMAT_IEEEFP && content == Content::brightness;
    for (Index i = 0; i < count; ++i) {
      Number number{};
      std::memcpy(&number, packed + i * sizeof number, sizeof number);
      const auto wide = static_cast<double>(number);
      const double value = fraction ? std::round(wide * 65535) : wide;
      require(value >= 0 && value <= 65535 && value == std::floor(value), "it holds the value ",
              wide, "; export ", fraction ? "floats from 0 to 1, or " : "",
              "integers from 0 to 65535");
      values[i] = static_cast<std::uint16_t>(value);
    }
  }
};

/// Reads strips or tiles, with their bands interleaved or in planes.
inline void read_tiff_blocks(const TiffFile& file, const TiffValues& stored, Mask& raster,
                             Index first_band) {
  const Size size = raster.size;
  const Index page_bands = file.field<std::uint16_t>(TIFFTAG_SAMPLESPERPIXEL, 1);
  const bool tiled = TIFFIsTiled(file.get()) != 0;
  const Index strip_rows = file.field<std::uint32_t>(TIFFTAG_ROWSPERSTRIP, UINT32_MAX);
  const Size block = tiled ? Size{file.field<std::uint32_t>(TIFFTAG_TILELENGTH, 0),
                                  file.field<std::uint32_t>(TIFFTAG_TILEWIDTH, 0)}
                           : Size{min_of(strip_rows, size.height), size.width};
  require_sane_size(block);
  const bool planar = file.field<std::uint16_t>(TIFFTAG_PLANARCONFIG, 0) == PLANARCONFIG_SEPARATE;
  const Index bands = planar ? 1 : page_bands;
  const Index row_bytes = ceil_div(block.width * bands * stored.bits, 8);
  file.require_room(row_bytes * block.height);
  const auto read = tiled ? TIFFReadEncodedTile : TIFFReadEncodedStrip;
  std::vector<std::uint8_t> packed(row_bytes * block.height);
  std::vector<std::uint16_t> row(block.width * bands);
  const Index across = ceil_div(size.width, block.width);
  const Index per_plane = across * ceil_div(size.height, block.height);
  for (Index number = 0; number < per_plane * page_bands / bands; ++number) {
    const Index top = number % per_plane / across * block.height;
    const Index left = number % across * block.width;
    const Size used{min_of(block.height, size.height - top),
                    min_of(block.width, size.width - left)};
    file.check(read(file.get(), static_cast<std::uint32_t>(number), packed.data(),
                    std::ssize(packed)) >= used.height * row_bytes);
    for (Index y = 0; y < used.height; ++y) {
      stored.unpack(&packed[y * row_bytes], used.width * bands, row.data());
      std::uint16_t* const target = raster.at(top + y, left) + first_band + number / per_plane;
      for (Index i = 0; i < used.width * bands; ++i) target[i * (raster.channels / bands)] = row[i];
    }
  }
}

/// CMYK, YCbCr and Lab, which libtiff turns into RGB.
inline Mask read_tiff_as_rgb(const TiffFile& file, Size size, int orientation) {
  std::vector<std::uint32_t> packed(size.area());
  file.check(TIFFReadRGBAImageOriented(file.get(), static_cast<std::uint32_t>(size.width),
                                       static_cast<std::uint32_t>(size.height), packed.data(),
                                       orientation, 1) != 0);
  Mask rgb(size, 3);
  for (Index i = 0; i < size.area() * 3; ++i) rgb.values[i] = packed[i / 3] >> (i % 3 * 8) & 255;
  return rgb;
}

inline Palette read_tiff_palette(const TiffFile& file, int bits) {
  std::uint16_t* red = nullptr;
  std::uint16_t* green = nullptr;
  std::uint16_t* blue = nullptr;
  file.check(bits <= 16 && TIFFGetField(file.get(), TIFFTAG_COLORMAP, &red, &green, &blue) != 0);
  Palette palette(1 << bits);
  for (std::size_t i = 0; i < palette.size(); ++i) {
    palette[i] = Color::from_hex((red[i] >> 8) << 16 | (green[i] >> 8) << 8 | blue[i] >> 8);
  }
  return palette;
}

/// How many pages in a row, from the first, are one band of its size and type. Scientific tools
/// store bands so; previews and masks are pages of another kind.
inline int count_band_pages(const TiffFile& file) {
  const auto kind = [&] {
    return std::array<std::uint32_t, 6>{
        file.field<std::uint16_t>(TIFFTAG_SAMPLESPERPIXEL, 1),
        file.field<std::uint32_t>(TIFFTAG_IMAGELENGTH, 0),
        file.field<std::uint32_t>(TIFFTAG_IMAGEWIDTH, 0),
        file.field<std::uint16_t>(TIFFTAG_BITSPERSAMPLE, 1),
        file.field<std::uint16_t>(TIFFTAG_SAMPLEFORMAT, SAMPLEFORMAT_UINT),
        file.field<std::uint16_t>(TIFFTAG_PHOTOMETRIC, PHOTOMETRIC_MINISBLACK)};
  };
  const auto first = kind();
  if (first.front() != 1 || first.back() > PHOTOMETRIC_MINISBLACK) return 1;
  int pages = 1;
  while (pages <= max_channels && TIFFReadDirectory(file.get()) != 0 && kind() == first) ++pages;
  return pages;
}

/// The first picture of a TIFF or BigTIFF.
inline StoredPixels decode_tiff(std::string_view bytes, Content content) {
  const TiffFile file(bytes);
  const auto field = [&](std::uint32_t tag, std::uint16_t fallback) -> int {
    return file.field(tag, fallback);
  };
  const Size size{file.field<std::uint32_t>(TIFFTAG_IMAGELENGTH, 0),
                  file.field<std::uint32_t>(TIFFTAG_IMAGEWIDTH, 0)};
  require_sane_size(size);
  const int pages = count_band_pages(TiffFile(bytes));
  require(pages == 1 || content == Content::brightness, "it has ", pages,
          " pages, but a mask has one; save a file for each image");
  const int bands = pages * field(TIFFTAG_SAMPLESPERPIXEL, 1);
  require(bands >= 1 && bands <= max_channels, "it has ", bands, " channels, over the limit of ",
          max_channels);
  require(size.area() * bands <= 4 * max_pixels, "it has ", size, " pixels of ", bands,
          " channels, over the limit of ", 4 * max_pixels, " values; cut it into tiles");
  const int colors = field(TIFFTAG_PHOTOMETRIC, PHOTOMETRIC_MINISBLACK);
  const int compression = field(TIFFTAG_COMPRESSION, COMPRESSION_NONE);
  StoredPixels pixels{.orientation = std::clamp(field(TIFFTAG_ORIENTATION, 1), 1, 8),
                      .lossy = compression == COMPRESSION_JPEG || compression == COMPRESSION_OJPEG,
                      .inverted = colors == PHOTOMETRIC_MINISWHITE};
  file.require_room(size.area() * bands / 8);
  if (colors > PHOTOMETRIC_PALETTE) {
    pixels.raster = read_tiff_as_rgb(file, size, pixels.orientation);
    return pixels;
  }
  const TiffValues stored{field(TIFFTAG_BITSPERSAMPLE, 1),
                          field(TIFFTAG_SAMPLEFORMAT, SAMPLEFORMAT_UINT), content};
  require(stored.bits > 0 && 64 % stored.bits == 0, "its ", stored.bits,
          "-bit values are not read; export 8 or 16-bit integers");
  pixels.white = (1 << min_of(stored.bits, 16)) - 1;
  pixels.raster = Mask(size, bands);
  for (int page = 0; page < pages; ++page) {
    file.check(page == 0 || TIFFReadDirectory(file.get()) != 0);
    read_tiff_blocks(file, stored, pixels.raster, page);
  }
  if (colors == PHOTOMETRIC_PALETTE && bands == 1) {
    pixels.palette = read_tiff_palette(file, stored.bits);
  }
  return pixels;
}

}  // namespace encoding::detail
