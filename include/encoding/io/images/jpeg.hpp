#pragma once

#include <cstdint>
#include <string_view>

#include "encoding/io/images/exif.hpp"

namespace encoding::detail {

struct JpegOutline {
  Size size;
  int orientation = 1;
  std::size_t length = 0;  ///< Up to the end marker; phones append previews and videos.
};

/// Walks a JPEG's segments. The decoder alone may fill in the rest of a cut-off file with grey.
inline JpegOutline outline_jpeg(std::string_view bytes) {
  constexpr std::string_view exif_header("Exif\0\0", 6);
  JpegOutline outline;
  for (std::size_t at = bytes.find('\xFF', 2); at < bytes.size() - 1; at = bytes.find('\xFF', at)) {
    const auto marker = static_cast<std::uint8_t>(bytes[++at]);
    if (marker == 0xD9) {
      outline.length = at + 1;
      if (outline.size.area() / 512 > static_cast<Index>(at)) break;  // A block takes a bit.
      return outline;
    }
    const bool has_length = marker >= 0xC0 && marker != 0xFF && (marker < 0xD0 || marker > 0xD8);
    if (!has_length) continue;
    const std::size_t length = integer_at(bytes, at + 1, 2, true);
    if (length < 2 || at + 1 + length > bytes.size()) break;
    const std::string_view segment = bytes.substr(at + 3, length - 2);
    if (marker == 0xE1 && segment.starts_with(exif_header) && outline.orientation == 1) {
      outline.orientation = exif_orientation(segment.substr(exif_header.size()));
    } else if (marker <= 0xC2) {
      outline.size = {static_cast<Index>(integer_at(segment, 1, 2, true)),
                      static_cast<Index>(integer_at(segment, 3, 2, true))};
      require_sane_size(outline.size);
    }
    at += 1 + length;
  }
  refuse("the JPEG is cut off; copy or export it again");
}

}  // namespace encoding::detail
