#pragma once

// TIFFs of any layout and number type, written by libtiff alone.

#include <doctest/doctest.h>
#include <tiffio.h>

#include <array>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <string>
#include <type_traits>
#include <vector>

#include "encoding/io/image.hpp"

namespace encoding::testing {

struct TiffLayout {
  Size tile{};  ///< Empty for strips.
  Index strip_rows = 8;
  bool planar = false;
  bool big_endian = false;
  int compression = COMPRESSION_NONE;
  int photometric = PHOTOMETRIC_MINISBLACK;
  bool has_alpha = false;
  std::string no_data{};
  /// With 10 m pixels in UTM zone 33 north, from 500000, 4100000.
  bool is_on_a_map = false;
  bool pixel_is_point = false;
  double metres_east = 0;
  /// Whether the block with this top left pixel is stored. By default all are.
  std::function<bool(Index, Index)> has_block{};
};

inline void add_gdal_tags(TIFF* tiff, const TiffLayout& layout) {
  static std::array<char, 2> name{"x"};
  const std::array<TIFFFieldInfo, 4> fields{
      {{33550, -1, -1, TIFF_DOUBLE, FIELD_CUSTOM, 1, 1, name.data()},
       {33922, -1, -1, TIFF_DOUBLE, FIELD_CUSTOM, 1, 1, name.data()},
       {34735, -1, -1, TIFF_SHORT, FIELD_CUSTOM, 1, 1, name.data()},
       {42113, -1, -1, TIFF_ASCII, FIELD_CUSTOM, 1, 0, name.data()}}};
  TIFFMergeFieldInfo(tiff, fields.data(), fields.size());
  if (!layout.no_data.empty()) TIFFSetField(tiff, 42113, layout.no_data.c_str());
  if (!layout.is_on_a_map) return;
  const std::uint16_t raster = layout.pixel_is_point ? 2 : 1;
  const std::array<std::uint16_t, 16> keys{1,    1, 0, 3,      1024, 0, 1, 1,
                                           1025, 0, 1, raster, 3072, 0, 1, 32633};
  TIFFSetField(tiff, 33550, 3, std::array<double, 3>{10, 10, 0}.data());
  TIFFSetField(tiff, 33922, 6,
               std::array<double, 6>{0, 0, 0, 500'000 + layout.metres_east, 4'100'000, 0}.data());
  TIFFSetField(tiff, 34735, 16, keys.data());
}

/// `value_at(y, x, band)` gives the numbers, whose type is its result's.
template <class ValueAt>
std::filesystem::path put_tiff(const std::filesystem::path& path, Size size, Index bands,
                               const TiffLayout& layout, const ValueAt& value_at) {
  using Number = decltype(value_at(Index{}, Index{}, Index{}));
  std::filesystem::create_directories(path.parent_path());
  TIFF* const tiff = TIFFOpen(path.c_str(), layout.big_endian ? "wb" : "wl");
  REQUIRE(tiff != nullptr);
  const auto set = [&](std::uint32_t tag, Index value) {
    TIFFSetField(tiff, tag, static_cast<std::uint32_t>(value));
  };
  set(TIFFTAG_IMAGEWIDTH, size.width);
  set(TIFFTAG_IMAGELENGTH, size.height);
  set(TIFFTAG_SAMPLESPERPIXEL, bands);
  set(TIFFTAG_BITSPERSAMPLE, 8 * sizeof(Number));
  const int integers = std::is_signed_v<Number> ? SAMPLEFORMAT_INT : SAMPLEFORMAT_UINT;
  set(TIFFTAG_SAMPLEFORMAT, std::is_floating_point_v<Number> ? SAMPLEFORMAT_IEEEFP : integers);
  set(TIFFTAG_PLANARCONFIG, layout.planar ? PLANARCONFIG_SEPARATE : PLANARCONFIG_CONTIG);
  set(TIFFTAG_COMPRESSION, layout.compression);
  set(TIFFTAG_PHOTOMETRIC, layout.photometric);
  const std::uint16_t alpha = EXTRASAMPLE_UNASSALPHA;
  if (layout.has_alpha) TIFFSetField(tiff, TIFFTAG_EXTRASAMPLES, 1, &alpha);
  const bool is_tiled = layout.tile.area() > 0;
  const Size block = is_tiled ? layout.tile : Size{layout.strip_rows, size.width};
  set(is_tiled ? TIFFTAG_TILELENGTH : TIFFTAG_ROWSPERSTRIP, block.height);
  if (is_tiled) set(TIFFTAG_TILEWIDTH, block.width);
  add_gdal_tags(tiff, layout);

  const Index together = layout.planar ? 1 : bands;
  std::uint32_t number = 0;
  for (Index first = 0; first < bands; first += together) {
    for (Index top = 0; top < size.height; top += block.height) {
      for (Index left = 0; left < size.width; left += block.width, ++number) {
        if (layout.has_block && !layout.has_block(top, left)) continue;
        const Index rows = is_tiled ? block.height : min_of(block.height, size.height - top);
        std::vector<Number> values;
        for (Index i = 0; i < rows * block.width * together; ++i) {
          values.push_back(value_at(top + i / together / block.width,
                                    left + i / together % block.width, first + i % together));
        }
        const auto write = is_tiled ? TIFFWriteEncodedTile : TIFFWriteEncodedStrip;
        REQUIRE(write(tiff, number, values.data(), values.size() * sizeof(Number)) > 0);
      }
    }
  }
  TIFFClose(tiff);
  return path;
}

/// One row of pixels.
template <class Number>
std::filesystem::path put_tiff_row(const std::filesystem::path& path,
                                   const std::vector<Number>& values, Index bands,
                                   const TiffLayout& layout = {}) {
  return put_tiff(path, {1, std::ssize(values) / bands}, bands, layout,
                  [&](Index /*y*/, Index x, Index band) { return values[x * bands + band]; });
}

}  // namespace encoding::testing
