#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include "encoding/io/image.hpp"

namespace encoding {

/// The channels of a pixel, in the order in which they lie in memory. OpenCV has `bgr`.
enum class PixelOrder : std::uint8_t { rgb, bgr, rgba, bgra, gray };

/// A picture in memory that someone else owns, with one byte for each channel.
///
///     ImageView{frame.data, {frame.rows, frame.cols}, frame.step, PixelOrder::bgr}
struct ImageView {
  const std::uint8_t* data = nullptr;  ///< The top left pixel.
  Size size{};                         ///< Height, then width.
  std::size_t row_bytes = 0;           ///< From one row's start to the next; 0 if they have no gap.
  PixelOrder order = PixelOrder::rgb;
};

/// A copy with the channels that a network takes, by the rules of `read_image`: 1 is grey, 3 is
/// RGB, and 4 is RGBA, which is opaque where the view has no alpha.
inline Image to_image(const ImageView& view, Index channels = 3) {
  const bool is_gray = view.order == PixelOrder::gray;
  const bool has_alpha = view.order == PixelOrder::rgba || view.order == PixelOrder::bgra;
  const bool is_blue_first = view.order == PixelOrder::bgr || view.order == PixelOrder::bgra;
  const Index stored = is_gray ? 1 : (has_alpha ? 4 : 3);
  detail::require(view.data != nullptr && detail::is_sane_size(view.size), "the ImageView of ",
                  view.size, " must have `data`, and 1 to ", max_pixels, " pixels");
  const Index dense = view.size.width * stored;
  const Index row_bytes = view.row_bytes == 0 ? dense : static_cast<Index>(view.row_bytes);
  detail::require(row_bytes >= dense, "`row_bytes` is ", row_bytes, ", but a row of ",
                  view.size.width, " pixels takes ", dense,
                  "; give the size as {height, width}, and the step in bytes");
  detail::require(channels == 1 || channels == 3 || channels == 4, "an ImageView cannot give ",
                  channels, " channels; give an Image that has them");

  const Index red = is_blue_first ? 2 : 0;
  const Index green = is_gray ? 0 : 1;
  const Index blue = is_gray || is_blue_first ? 0 : 2;
  Image image(view.size, channels, 255);
  for (Index y = 0; y < view.size.height; ++y) {
    const std::uint8_t* from = view.data + y * row_bytes;
    std::uint8_t* to = image.at(y);
    for (Index x = 0; x < view.size.width; ++x, from += stored, to += channels) {
      const std::array rgb{from[red], from[green], from[blue]};
      if (channels == 1) {
        to[0] = static_cast<std::uint8_t>(detail::grey_of(rgb.data(), 3));
      } else {
        std::ranges::copy(rgb, to);
        if (channels == 4 && has_alpha) to[3] = from[3];
      }
    }
  }
  return image;
}

}  // namespace encoding
