#pragma once

#include <zlib.h>

#include <cstdint>
#include <filesystem>
#include <fstream>
#include <string>
#include <string_view>
#include <vector>

#include "encoding/io/image.hpp"
#include "encoding/io/palette.hpp"

// Writes image files byte by byte, without the library's own encoders.
namespace encoding::testing {

inline std::filesystem::path put(const std::filesystem::path& path, std::string_view bytes) {
  std::filesystem::create_directories(path.parent_path());
  std::ofstream(path, std::ios::binary) << bytes;
  return path;
}

inline std::string big_endian(std::size_t value, int width = 4) {
  std::string bytes;
  for (int i = width - 1; i >= 0; --i) bytes += static_cast<char>(value >> 8 * i);
  return bytes;
}
inline std::string little_endian(std::size_t value, int width = 4) {
  const std::string bytes = big_endian(value, width);
  return {bytes.rbegin(), bytes.rend()};
}

inline std::string deflated(const std::string& bytes) {
  uLongf length = compressBound(bytes.size());
  std::string packed(length, '\0');
  compress(reinterpret_cast<Bytef*>(packed.data()), &length,
           reinterpret_cast<const Bytef*>(bytes.data()), bytes.size());
  return packed.substr(0, length);
}

inline std::string png_chunk(const std::string& type, const std::string& data) {
  const std::string body = type + data;
  return big_endian(data.size()) + body +
         big_endian(crc32(0, reinterpret_cast<const Bytef*>(body.data()), body.size()));
}

/// Values in rows, repeated until they fill the size.
inline Mask pixels(Size size, const std::vector<int>& values, Index channels = 1) {
  Mask raster(size, channels);
  for (std::size_t i = 0; i < raster.values.size(); ++i)
    raster.values[i] = values[i % values.size()];
  return raster;
}

struct PngStyle {
  int bits = 8;
  Palette palette{};
  std::string chunks{};  ///< To go before the pixels.
  bool interlaced = false;
};

inline std::string png_rows(const Mask& raster, int bits, Size first, Size step) {
  std::string rows;
  for (Index y = first.height; y < raster.size.height && first.width < raster.size.width;
       y += step.height) {
    rows += '\0';
    int used = 0;
    for (Index x = first.width; x < raster.size.width; x += step.width) {
      for (Index bit = 0; bit < raster.channels * bits; ++bit, ++used) {
        if (used % 8 == 0) rows += '\0';
        const int set = raster.at(y, x)[bit / bits] >> (bits - 1 - bit % bits) & 1;
        rows.back() = static_cast<char>(rows.back() | set << (7 - used % 8));
      }
    }
  }
  return rows;
}

inline std::string png_file(const Mask& raster, const PngStyle& style = {}) {
  std::string rows =
      png_rows(raster, style.bits, {0, 0}, style.interlaced ? Size{8, 8} : Size{1, 1});
  for (Index step = 8; style.interlaced && step > 1; step /= 2) {
    rows += png_rows(raster, style.bits, {0, step / 2}, {step, step});
    rows += png_rows(raster, style.bits, {step / 2, 0}, {step, step / 2});
  }
  std::string colors;
  for (const Color color : style.palette) colors += big_endian(color.hex(), 3);
  const int type = colors.empty() ? std::vector{0, 4, 2, 6}[raster.channels - 1] : 3;
  return "\x89PNG\r\n\x1A\n" +
         png_chunk("IHDR", big_endian(raster.size.width) + big_endian(raster.size.height) +
                               big_endian(style.bits, 1) + big_endian(type, 1) +
                               big_endian(style.interlaced ? 1 : 0, 3)) +
         (colors.empty() ? "" : png_chunk("PLTE", colors)) + style.chunks +
         png_chunk("IDAT", deflated(rows)) + png_chunk("IEND", "");
}

inline std::string exif_block(int orientation) {
  return "MM" + big_endian(42, 2) + big_endian(8) + big_endian(1, 2) + big_endian(0x112, 2) +
         big_endian(3, 2) + big_endian(1) + big_endian(orientation, 2) + big_endian(0, 6);
}

struct JpegStyle {
  int orientation = 0;
  bool progressive = false;
};

/// A JPEG with a flat 8x8 block for each pixel of `blocks`: grey, YCbCr, or Adobe's inverted CMYK.
inline std::string jpeg_file(const Mask& blocks, const JpegStyle& style = {}) {
  const auto segment = [](int marker, const std::string& data) {
    return big_endian(0xFF00 | marker, 2) + big_endian(data.size() + 2, 2) + data;
  };
  std::string file = "\xFF\xD8";
  if (style.orientation != 0) {
    file += segment(0xE1, "Exif" + big_endian(0, 2) + exif_block(style.orientation));
  }
  if (blocks.channels == 4) file += segment(0xEE, "Adobe" + big_endian(100, 2) + big_endian(0, 5));
  std::string frame = big_endian(8, 1) + big_endian(8 * blocks.size.height, 2) +
                      big_endian(8 * blocks.size.width, 2) + big_endian(blocks.channels, 1);
  std::string scan = big_endian(blocks.channels, 1);
  for (Index c = 1; c <= blocks.channels; ++c) {
    frame += big_endian(c << 16 | 0x1100, 3);
    scan += big_endian(c << 8, 2);
  }
  // Four-bit codes for the lengths 0 to 9 of a difference, and one bit for the end of a block.
  std::string lengths = big_endian(0) + big_endian(10, 1) + std::string(12, '\0');
  for (int length = 0; length < 10; ++length) lengths += big_endian(length, 1);
  file += segment(0xDB, '\0' + std::string(64, '\x08')) +
          segment(style.progressive ? 0xC2 : 0xC0, frame) + segment(0xC4, lengths) +
          segment(0xC4, "\x10\x01" + std::string(16, '\0')) +
          segment(0xDA, scan + big_endian(style.progressive ? 0 : 63 << 8, 3));
  std::vector<bool> bits;
  const auto emit = [&](int value, int count) {
    for (int i = count - 1; i >= 0; --i) bits.push_back((value >> i & 1) != 0);
  };
  for (Index i = 0; i < std::ssize(blocks.values); ++i) {
    const int change =
        blocks.values[i] - (i < blocks.channels ? 128 : blocks.values[i - blocks.channels]);
    int length = 0;
    while (std::abs(change) >> length != 0) ++length;
    emit(length, 4);
    emit(change < 0 ? change - 1 : change, length);
    emit(0, style.progressive ? 0 : 1);
  }
  while (bits.size() % 8 != 0) emit(1, 1);
  for (std::size_t i = 0; i < bits.size(); i += 8) {
    int byte = 0;
    for (std::size_t j = i; j < i + 8; ++j) byte = byte << 1 | int{bits[j]};
    file += byte == 255 ? big_endian(0xFF00, 2) : big_endian(byte, 1);
  }
  return file + "\xFF\xD9";
}

struct TiffStyle {
  int bits = 8;
  int format = 1;       ///< 1 is unsigned, 2 signed and 3 floating.
  int photometric = 1;  ///< 0 is white at 0, 1 black at 0, 2 RGB and 5 CMYK.
  bool planar = false;
  int orientation = 1;
  std::string more_tags{};  ///< Whole entries of 12 bytes.
};

/// An uncompressed TIFF with a page for each of `pages`, whose bytes are as the file stores them.
inline std::string tiff_file(Size size, Index bands, const std::vector<std::string>& pages,
                             const TiffStyle& style = {}) {
  std::string file = "II" + little_endian(42, 2);
  for (const std::string& page : pages) {
    const std::size_t strips = style.planar ? bands : 1;
    const std::size_t start = file.size() + 4;
    std::string body = page;
    const auto list = [&](std::size_t first, std::size_t step) {
      const std::size_t offset = start + body.size();
      for (std::size_t i = 0; i < strips; ++i) body += little_endian(first + i * step);
      return strips == 1 ? first : offset;
    };
    const std::size_t offsets = list(start, page.size() / strips);
    const std::size_t lengths = list(page.size() / strips, 0);
    const auto tag = [](int number, std::size_t value, std::size_t count = 1) {
      return little_endian(number, 2) + little_endian(4, 2) + little_endian(count) +
             little_endian(value);
    };
    file += little_endian(start + body.size()) + body +
            little_endian(10 + style.more_tags.size() / 12, 2) + tag(256, size.width) +
            tag(257, size.height) + tag(258, style.bits) + tag(262, style.photometric) +
            tag(273, offsets, strips) + tag(274, style.orientation) + tag(277, bands) +
            tag(279, lengths, strips) + tag(284, style.planar ? 2 : 1) + tag(339, style.format) +
            style.more_tags;
  }
  return file + little_endian(0);
}

/// The values in the processor's order of bytes, which is a little-endian TIFF's.
template <class Number>
std::string raw(const std::vector<Number>& values) {
  return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(Number)};
}

/// An 8-bit BMP.
inline std::string bmp_file(const Mask& indices, const Palette& palette) {
  std::string body;
  for (const Color color : palette) body += little_endian(color.hex());
  const std::size_t start = 54 + body.size();
  for (Index y = indices.size.height - 1; y >= 0; --y) {
    body.append(indices.at(y), indices.at(y + 1)).append(-indices.size.width & 3, '\0');
  }
  return "BM" + little_endian(54 + body.size()) + little_endian(0) + little_endian(start) +
         little_endian(40) + little_endian(indices.size.width) +
         little_endian(indices.size.height) + little_endian(8 << 16 | 1) + std::string(24, '\0') +
         body;
}

/// One row of the indices 0, 2 and 1, which are black, 0,128,9 and red.
inline std::string gif_file() {
  using namespace std::string_literals;
  return "GIF87a\3\0\1\0\x81\0\0\0\0\0\xFF\0\0\0\x80\t\0\0\0,\0\0\0\0\3\0\1\0\0\b\6\0\1\b\b\x10\x10\0;"s;
}

inline std::string mat_element(int type, const std::string& data) {
  if (!data.empty() && data.size() <= 4) {
    return little_endian(data.size() << 16 | type) + data + std::string(4 - data.size(), '\0');
  }
  return little_endian(type) + little_endian(data.size()) + data +
         std::string(-data.size() % 8, '\0');
}

/// A MAT file as SBD (a compressed struct of bytes) or PASCAL Context (16-bit values) has it.
inline std::string mat_file(const Mask& labels, bool as_sbd) {
  const auto array = [](int kind, Size size, const std::string& name, const std::string& body) {
    return mat_element(14,
                       mat_element(6, little_endian(kind) + little_endian(0)) +
                           mat_element(5, little_endian(size.height) + little_endian(size.width)) +
                           mat_element(1, name) + body);
  };
  std::string values;
  for (Index i = 0; i < labels.size.area(); ++i) {
    values +=
        little_endian(*labels.at(i % labels.size.height, i / labels.size.height), as_sbd ? 1 : 2);
  }
  const std::string header = "MATLAB 5.0" + std::string(114, ' ') + little_endian(0x100, 2) + "IM";
  if (!as_sbd) return header + array(11, labels.size, "LabelMap", mat_element(4, values));
  const std::string names =
      "Boundaries" + std::string(6, '\0') + "Segmentation" + std::string(4, '\0');
  const std::string packed = deflated(array(2, {1, 1}, "GTcls",
                                            mat_element(5, little_endian(16)) +
                                                mat_element(1, names) + array(1, {0, 0}, "", "") +
                                                array(9, labels.size, "", mat_element(2, values))));
  return header + little_endian(15) + little_endian(packed.size()) + packed;
}

}  // namespace encoding::testing
