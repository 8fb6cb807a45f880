#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <concepts>
#include <cstdint>
#include <vector>

#include "encoding/io/image.hpp"

namespace encoding {

/// How an image is resampled. A mask takes the nearest pixel, by the same library's rule.
enum class Filter : std::uint8_t {
  bilinear,  ///< Pillow's, bit for bit: across, then down. It smooths when it shrinks.
  bicubic,   ///< Pillow's, bit for bit.
  opencv     ///< OpenCV's bilinear, within one level. It never smooths.
};

namespace detail {

/// A product rounded on its own: fused with a sum, it would break ties unlike the references.
inline double unfused(double a, double b) {
  const volatile double product = a * b;
  return product;
}

/// One axis of a resize from `inputs` to `outputs` pixels, of which `count` from `first` are made.
struct ResampledAxis {
  Index inputs = 0;
  Index outputs = 0;
  Index first = 0;
  Index count = 0;

  [[nodiscard]] double step() const {
    return static_cast<double>(inputs) / static_cast<double>(outputs);
  }
};

inline double filter_weight(Filter filter, double offset) {
  const double x = std::abs(offset);
  if (filter != Filter::bicubic) return max_of(0.0, 1 - x);
  if (x < 1) return unfused((unfused(1.5, x) - 2.5) * x, x) + 1;
  return x < 2 ? (unfused(unfused(x - 5, x) + 8, x) - 4) * -0.5 : 0;
}

/// For each output of an axis, a run of inputs and their fixed-point weights.
struct Taps {
  static constexpr int bits = 22;
  static constexpr std::int32_t half = 1 << (bits - 1);

  Index width = 0;
  std::vector<Index> starts;
  std::vector<Index> counts;
  std::vector<std::int32_t> weights;

  Taps(const ResampledAxis& axis, Filter filter) {
    const double stretch = filter == Filter::opencv ? 1 : max_of(axis.step(), 1.0);
    const double reach = (filter == Filter::bicubic ? 2 : 1) * stretch;
    width = 2 * static_cast<Index>(std::ceil(reach)) + 1;
    weights.resize(axis.count * width);
    std::vector<double> exact(width);
    for (Index i = 0; i < axis.count; ++i) {
      const double centre = unfused(static_cast<double>(axis.first + i) + 0.5, axis.step());
      const Index start = max_of<Index>(0, static_cast<Index>(centre - reach + 0.5));
      const Index count = min_of(axis.inputs, static_cast<Index>(centre + reach + 0.5)) - start;
      double sum = 0;
      for (Index j = 0; j < count; ++j) {
        const double distance = static_cast<double>(start + j) - centre + 0.5;
        sum += exact[j] = filter_weight(filter, unfused(distance, 1 / stretch));
      }
      for (Index j = 0; j < count; ++j) {
        weights[i * width + j] =
            static_cast<std::int32_t>(exact[j] / sum * (1 << bits) + std::copysign(0.5, exact[j]));
      }
      starts.push_back(start);
      counts.push_back(count);
    }
  }

  static std::uint8_t level(std::int32_t sum) {
    return static_cast<std::uint8_t>(min_of(max_of(sum >> bits, 0), 255));
  }
};

/// Resamples `Group` neighbouring channels of a row.
template <int Group>
void resample_row(const std::uint8_t* from, Index channels, const Taps& taps, std::uint8_t* to) {
  const Index outputs = std::ssize(taps.starts);
  for (Index x = 0; x < outputs; ++x) {
    const std::uint8_t* pixel = from + taps.starts[x] * channels;
    const std::int32_t* const weights = &taps.weights[x * taps.width];
    std::array<std::int32_t, Group> sums{};
    for (Index j = 0; j < taps.counts[x]; ++j, pixel += channels) {
      ENCODING_UNROLL
      for (int c = 0; c < Group; ++c) sums[c] += weights[j] * pixel[c];
    }
    ENCODING_UNROLL
    for (int c = 0; c < Group; ++c) to[x * channels + c] = Taps::level(sums[c] + Taps::half);
  }
}

inline std::vector<Index> nearest_inputs(const ResampledAxis& axis, Filter filter) {
  const double opencv_step =
      1 / (static_cast<double>(axis.outputs) / static_cast<double>(axis.inputs));
  const double step = axis.step();
  std::vector<Index> inputs;
  double position = step / 2;  // Pillow adds the steps up, and its ties depend on that.
  for (Index i = 0; i < axis.first + axis.count; ++i, position += step) {
    if (i < axis.first) continue;
    const double input = filter == Filter::opencv ? static_cast<double>(i) * opencv_step : position;
    inputs.push_back(min_of(static_cast<Index>(input), axis.inputs - 1));
  }
  return inputs;
}

inline void require_window(Size source, Size size, const PixelBox& window) {
  require(source.area() > 0 && window.lies_in(size), "resize: cannot take ", window.size, " at ",
          window.left, ',', window.top, " from ", source, " resized to ", size);
}

}  // namespace detail

/// A window of the image resized to `size`, at the cost of that window alone.
inline Image resize(const Image& image, Size size, const PixelBox& window,
                    Filter filter = Filter::bilinear) {
  using detail::Taps;
  detail::require_whole(image, "the image");
  detail::require_window(image.size, size, window);
  const Taps across({image.size.width, size.width, window.left, window.size.width}, filter);
  const Taps down({image.size.height, size.height, window.top, window.size.height}, filter);
  const Index channels = image.channels;

  const Index top = down.starts.front();
  Image rows({down.starts.back() + down.counts.back() - top, window.size.width}, channels);
  for (Index y = 0; y < rows.size.height; ++y) {
    Index c = 0;
    for (; c + 3 <= channels; c += 3) {
      detail::resample_row<3>(image.at(top + y) + c, channels, across, rows.at(y) + c);
    }
    for (; c < channels; ++c) {
      detail::resample_row<1>(image.at(top + y) + c, channels, across, rows.at(y) + c);
    }
  }

  Image result(window.size, channels);
  const Index length = window.size.width * channels;
  std::vector<std::int32_t> buffer(length);
  std::int32_t* const sums = buffer.data();
  for (Index y = 0; y < window.size.height; ++y) {
    std::fill_n(sums, length, Taps::half);
    for (Index j = 0; j < down.counts[y]; ++j) {
      const std::int32_t weight = down.weights[y * down.width + j];
      const std::uint8_t* const row = rows.at(down.starts[y] + j - top);
      for (Index i = 0; i < length; ++i) sums[i] += weight * row[i];
    }
    std::transform(sums, sums + length, result.at(y), Taps::level);
  }
  return result;
}

/// A window of the mask resized to `size`. No new label appears.
inline Mask resize(const Mask& mask, Size size, const PixelBox& window,
                   Filter filter = Filter::bilinear) {
  detail::require_mask(mask);
  detail::require_window(mask.size, size, window);
  const auto columns =
      detail::nearest_inputs({mask.size.width, size.width, window.left, window.size.width}, filter);
  const auto rows = detail::nearest_inputs(
      {mask.size.height, size.height, window.top, window.size.height}, filter);
  Mask result(window.size);
  for (Index y = 0; y < window.size.height; ++y) {
    const std::uint16_t* const row = mask.at(rows[y]);
    std::ranges::transform(columns, result.at(y), [row](Index x) { return row[x]; });
  }
  return result;
}

/// A whole image or mask at another size.
template <class Value>
  requires std::same_as<Raster<Value>, Image> || std::same_as<Raster<Value>, Mask>
Raster<Value> resize(const Raster<Value>& raster, Size size, Filter filter = Filter::bilinear) {
  return resize(raster, size, PixelBox{.size = size}, filter);
}

}  // namespace encoding
