#pragma once

#include <cstddef>
#include <cstdint>
#include <iomanip>
#include <string>
#include <string_view>

#include "encoding/io/palette.hpp"
#include "encoding/io/text_lines.hpp"

namespace encoding {

/// Text that stays text, in an element or in a quoted attribute.
inline std::string escape_html(std::string_view words) {
  std::string safe;
  for (const char letter : detail::decode_text(words)) {
    if (std::string_view("<>&\"'").find(letter) == std::string_view::npos) {
      safe += letter;
    } else {
      safe += "&#" + std::to_string(int{letter}) + ';';
    }
  }
  return safe;
}

namespace detail {

inline std::string data_uri(std::string_view media_type, std::string_view bytes) {
  constexpr std::string_view digits =
      "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::string uri = "data:" + std::string(media_type) + ";base64,";
  for (std::size_t at = 0; at < bytes.size(); at += 3) {
    const std::string_view group = bytes.substr(at, 3);
    std::uint32_t bits = 0;
    for (std::size_t i = 0; i < 3; ++i) {
      bits = bits << 8 | (i < group.size() ? static_cast<unsigned char>(group[i]) : 0U);
    }
    for (std::size_t i = 0; i < 4; ++i) {
      uri += i <= group.size() ? digits[bits >> (18 - 6 * i) & 63] : '=';
    }
  }
  return uri;
}

/// A class's name behind a patch of its colour.
inline std::string class_label_html(std::string_view name, Color color) {
  return text("<span class=label><i style='background:rgb(", color, ")'></i><bdi>",
              escape_html(name), "</bdi></span>");
}

inline std::string percent_text(double share) {
  return text(std::fixed, std::setprecision(1), 100 * share, '%');
}

}  // namespace detail
}  // namespace encoding
