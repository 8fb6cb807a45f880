#pragma once

#include <cstdint>
#include <ostream>
#include <vector>

#include "encoding/core/portable.hpp"

namespace encoding {

/// A colour, with eight bits a channel.
struct Color {
  std::uint8_t red = 0;
  std::uint8_t green = 0;
  std::uint8_t blue = 0;

  /// The colour written 0xRRGGBB.
  static constexpr Color from_hex(Index hex) {
    return {static_cast<std::uint8_t>(hex >> 16), static_cast<std::uint8_t>(hex >> 8),
            static_cast<std::uint8_t>(hex)};
  }
  [[nodiscard]] constexpr int hex() const { return red << 16 | green << 8 | blue; }
  friend constexpr bool operator==(const Color&, const Color&) = default;
};

/// Prints R,G,B.
inline std::ostream& operator<<(std::ostream& stream, const Color& color) {
  return stream << int{color.red} << ',' << int{color.green} << ',' << int{color.blue};
}

/// The colour of each id.
using Palette = std::vector<Color>;

/// PASCAL VOC's colours, which deal an id's bits to red, green and blue from the top bit down.
inline Palette voc_palette(Index count = 256) {
  Palette palette(count);
  for (Index id = 0; id < count; ++id) {
    Index hex = 0;
    for (int bit = 0; bit < 24; ++bit) hex |= (id >> bit & 1) << (23 - bit % 3 * 8 - bit / 3);
    palette[id] = Color::from_hex(hex);
  }
  return palette;
}

}  // namespace encoding
