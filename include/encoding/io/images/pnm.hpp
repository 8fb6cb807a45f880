#pragma once

// PBM, PGM and PPM, as text and as bytes. libnetpbm reports errors through a global jump buffer,
// which threads cannot share, and stb_image reads only the binary PGM and PPM of 8 bits right.

#include <cstdint>
#include <string_view>

#include "encoding/io/images/stored_pixels.hpp"

namespace encoding::detail {

inline bool is_pnm_space(char letter) {
  return letter == ' ' || (letter >= '\t' && letter <= '\r');
}

inline bool is_pnm(std::string_view bytes) {
  return bytes.size() >= 3 && bytes[0] == 'P' && bytes[1] >= '1' && bytes[1] <= '6' &&
         (is_pnm_space(bytes[2]) || bytes[2] == '#');
}

inline void require_whole_pnm(bool is_whole) {
  require(is_whole, "the PNM file is cut off; copy it again");
}

/// Takes the next decimal number off the text, past any spaces and comments.
inline Index take_pnm_number(std::string_view& text, int most_digits = 10) {
  for (bool in_comment = false; !text.empty(); text.remove_prefix(1)) {
    in_comment = text[0] == '#' || (in_comment && text[0] != '\n' && text[0] != '\r');
    if (!in_comment && !is_pnm_space(text[0])) break;
  }
  require_whole_pnm(!text.empty());
  Index number = 0;
  int digits = 0;
  for (; digits < most_digits && !text.empty() && text[0] >= '0' && text[0] <= '9'; ++digits) {
    number = 10 * number + (text[0] - '0');
    text.remove_prefix(1);
  }
  require(digits > 0, "the PNM file has other text where a number belongs; export it again");
  return number;
}

/// The values as they are stored, with the file's own white. A PBM's are inverted: its 1 is black.
inline StoredPixels decode_pnm(std::string_view bytes) {
  const int kind = bytes[1] - '1';
  const bool is_text = kind < 3;
  const bool is_bitmap = kind % 3 == 0;
  const Index channels = kind % 3 == 2 ? 3 : 1;
  std::string_view rest = bytes.substr(2);
  const Index width = take_pnm_number(rest);
  const Size size{take_pnm_number(rest), width};
  const Index white = is_bitmap ? 1 : take_pnm_number(rest);
  require_sane_size(size);
  require(white >= 1 && white <= 65535, "the PNM file's white is ", white,
          ", but must be 1 to 65535; export it again");
  require_whole_pnm(!rest.empty());
  if (!is_text) rest.remove_prefix(1);  // One space ends the header.
  const Index count = width * channels;
  const Index bits = is_text ? 8 : (is_bitmap ? 1 : (white > 255 ? 16 : 8));  // Or more, in text.
  const Index stride = ceil_div(count * bits, 8);
  require_whole_pnm(stride * size.height <= std::ssize(rest));

  StoredPixels pixels{.raster = Mask(size, channels), .white = static_cast<int>(white)};
  const auto* const data = reinterpret_cast<const std::uint8_t*>(rest.data());
  const auto value_at = [&](const std::uint8_t* row, Index i) -> Index {
    if (is_text) return take_pnm_number(rest, is_bitmap ? 1 : 10);
    if (is_bitmap) return row[i / 8] >> (7 - i % 8) & 1;
    return bits == 8 ? row[i] : row[2 * i] << 8 | row[2 * i + 1];
  };
  for (Index y = 0; y < size.height; ++y) {
    std::uint16_t* const to = pixels.raster.at(y);
    for (Index i = 0; i < count; ++i) {
      const Index value = value_at(data + y * stride, i);
      require(value <= white, "the PNM file holds ", value, ", but its white is ", white,
              "; export it again");
      to[i] = static_cast<std::uint16_t>(is_bitmap ? 1 - value : value);
    }
  }
  return pixels;
}

}  // namespace encoding::detail
