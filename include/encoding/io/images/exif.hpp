#pragma once

#include <cstdint>
#include <string_view>

#include "encoding/io/image.hpp"

namespace encoding::detail {

/// The unsigned integer of `width` bytes at `offset`, or 0 if it lies past the end.
inline std::size_t integer_at(std::string_view bytes, std::size_t offset, std::size_t width,
                              bool big_endian) {
  if (offset > bytes.size() || width > bytes.size() - offset) return 0;
  std::size_t value = 0;
  for (std::size_t i = 0; i < width; ++i) {
    value =
        value << 8 | static_cast<std::uint8_t>(bytes[offset + (big_endian ? i : width - 1 - i)]);
  }
  return value;
}

/// What stands before the EXIF block in a JPEG, and in some WebP files.
inline constexpr std::string_view exif_prefix("Exif\0\0", 6);

/// The orientation, 1 to 8, in an EXIF block. Viewers show a damaged one as 1, upright.
inline int exif_orientation(std::string_view exif) {
  if (exif.starts_with(exif_prefix)) exif.remove_prefix(exif_prefix.size());
  constexpr std::size_t orientation_tag = 0x112;
  constexpr std::size_t long_type = 4;
  const bool big_endian = exif.starts_with("MM");
  if (!big_endian && !exif.starts_with("II")) return 1;
  const auto read = [&](std::size_t offset, std::size_t width) {
    return integer_at(exif, offset, width, big_endian);
  };
  const std::size_t directory = read(4, 4);
  for (std::size_t i = 0; i < read(directory, 2); ++i) {
    const std::size_t entry = directory + 2 + 12 * i;
    if (read(entry, 2) != orientation_tag) continue;
    const std::size_t value = read(entry + 8, read(entry + 2, 2) == long_type ? 4 : 2);
    return value >= 1 && value <= 8 ? static_cast<int>(value) : 1;
  }
  return 1;
}

inline Size upright_size(Size stored, int orientation) {
  return orientation >= 5 ? Size{stored.width, stored.height} : stored;
}

/// The pixels as a viewer shows them.
template <class Value>
Raster<Value> upright(Raster<Value> stored, int orientation) {
  if (orientation == 1) return stored;
  const bool transposed = orientation >= 5;
  const bool from_right = orientation % 4 == (transposed ? 0 : 2) || orientation % 4 == 3;
  const bool from_bottom = orientation % 4 == (transposed ? 2 : 0) || orientation % 4 == 3;
  const Index channels = stored.channels;
  Raster<Value> turned(upright_size(stored.size, orientation), channels);
  for (Index y = 0; y < turned.size.height; ++y) {
    for (Index x = 0; x < turned.size.width; ++x) {
      const Index row = transposed ? x : y;
      const Index column = transposed ? y : x;
      const Value* pixel = stored.at(from_bottom ? stored.size.height - 1 - row : row,
                                     from_right ? stored.size.width - 1 - column : column);
      Value* const to = turned.at(y, x);
      for (Index c = 0; c < channels; ++c) to[c] = pixel[c];
    }
  }
  return turned;
}

}  // namespace encoding::detail
