#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "support/data_files.hpp"

// Writes BMP, GIF and TGA files of any variant, byte by byte.
namespace encoding::testing {

struct BmpStyle {
  int header = 40;
  int bits = 8;
  int compression = 0;  ///< 1 is RLE8, 2 is RLE4, and 3 has masks.
  Palette palette{};
  std::vector<std::uint32_t> masks{};
  int gap = 0;  ///< Bytes between the palette and the pixels.
};

/// A BMP around `data`, its rows or runs. A negative height puts the top row first.
inline std::string bmp_around(Size size, const std::string& data, const BmpStyle& style) {
  const bool is_oldest = style.header == 12;
  const int width = is_oldest ? 2 : 4;
  std::string head = little_endian(style.header) + little_endian(size.width, width) +
                     little_endian(size.height, width) + little_endian(style.bits << 16 | 1);
  if (!is_oldest) {
    head += little_endian(style.compression) + std::string(12, '\0') +
            little_endian(style.palette.size()) + little_endian(0);
  }
  for (const std::uint32_t mask : style.masks) head += little_endian(mask);
  if (std::ssize(head) < style.header) head.resize(style.header);
  for (const Color color : style.palette) head += little_endian(color.hex(), is_oldest ? 3 : 4);
  head.append(style.gap, '\7');
  return "BM" + little_endian(14 + head.size() + data.size()) + little_endian(0) +
         little_endian(14 + head.size()) + head + data;
}

/// A GIF's frame at `corner` of the screen, with a palette of 256 colours if one is given.
inline std::string gif_frame(const Mask& indices, Size corner = {}, bool interlaced = false,
                             const Palette& palette = {}) {
  std::string frame = "," + little_endian(corner.width, 2) + little_endian(corner.height, 2) +
                      little_endian(indices.size.width, 2) + little_endian(indices.size.height, 2) +
                      big_endian((palette.empty() ? 0 : 0x87) | (interlaced ? 0x40 : 0), 1);
  for (const Color color : palette) frame += big_endian(color.hex(), 3);
  // Codes of 8 bits, for indices under 128: each follows a clear code, so no table grows.
  frame += '\7';
  const auto add_rows = [&](Index first, Index step) {
    for (Index y = first; y < indices.size.height; y += step) {
      for (Index x = 0; x < indices.size.width; ++x)
        frame += big_endian(0x28000 | *indices.at(y, x), 3);
    }
  };
  add_rows(0, interlaced ? 8 : 1);
  for (Index step = 8; interlaced && step > 1; step /= 2) add_rows(step / 2, step);
  return frame + big_endian(0x018100, 3);
}

/// A GIF of those records, with a palette of 256 colours if one is given.
inline std::string gif_around(Size screen, const std::string& records, const Palette& palette) {
  std::string file = "GIF89a" + little_endian(screen.width, 2) + little_endian(screen.height, 2) +
                     little_endian(palette.empty() ? 0 : 0xF7, 3);
  for (const Color color : palette) file += big_endian(color.hex(), 3);
  return file + records + ';';
}

/// A row of three grey pixels, 9, 9 and 200, in runs.
inline std::string tga_file() {
  return little_endian(11 << 16) + std::string(8, '\0') + little_endian(1 << 16 | 3) +
         little_endian(8, 2) + big_endian(0x810900C8);
}

}  // namespace encoding::testing
