#pragma once

// Resizing of deep images, with the filters of resample.hpp and no rounding.

#include <cmath>
#include <cstdint>

#include "encoding/data/resample.hpp"
#include "encoding/io/picture.hpp"

namespace encoding {
namespace detail {

/// Output `i` of an axis, from inputs that lie `step` apart. Those with no data are left out, and
/// the result has none if they have most of the weight, so a hole neither grows nor smears.
inline float resampled(const float* inputs, Index step, const Taps& taps, Index i) {
  const std::int32_t* const weights = &taps.weights[i * taps.width];
  double sum = 0;
  double total = 0;
  for (Index j = 0; j < taps.counts[i]; ++j) {
    const float value = inputs[j * step];
    if (std::isnan(value)) continue;
    sum += weights[j] * double{value};
    total += weights[j];
  }
  return total >= Taps::half ? static_cast<float>(sum / total) : not_a_number;
}

}  // namespace detail

/// A window of a deep image resized to `size`, at the cost of that window alone.
inline FloatImage resize(const FloatImage& image, Size size, const PixelBox& window,
                         Filter filter = Filter::bilinear) {
  detail::require_whole(image, "the image");
  detail::require_window(image.size, size, window);
  if (size == image.size) return window.cut(image);
  const detail::Taps across({image.size.width, size.width, window.left, window.size.width}, filter);
  const detail::Taps down({image.size.height, size.height, window.top, window.size.height}, filter);
  const Index channels = image.channels;

  const Index top = down.starts.front();
  FloatImage rows({down.starts.back() + down.counts.back() - top, window.size.width}, channels);
  for (Index y = 0; y < rows.size.height; ++y) {
    for (Index x = 0; x < rows.size.width; ++x) {
      const float* const from = image.at(top + y, across.starts[x]);
      for (Index c = 0; c < channels; ++c) {
        rows.at(y, x)[c] = detail::resampled(from + c, channels, across, x);
      }
    }
  }
  FloatImage result(window.size, channels);
  const Index length = window.size.width * channels;
  for (Index y = 0; y < window.size.height; ++y) {
    const float* const from = rows.at(down.starts[y] - top);
    for (Index i = 0; i < length; ++i)
      result.at(y)[i] = detail::resampled(from + i, length, down, y);
  }
  return result;
}

/// A whole deep image at another size.
inline FloatImage resize(const FloatImage& image, Size size, Filter filter = Filter::bilinear) {
  return resize(image, size, PixelBox{.size = size}, filter);
}

}  // namespace encoding
