#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <utility>
#include <vector>

#include "encoding/io/picture.hpp"

namespace encoding {
namespace detail {

/// The values that a band shows as black and as white: its 2nd and 98th percentiles, or if those
/// are equal, its extremes.
inline std::pair<float, float> display_range(const FloatImage& image, Index band) {
  constexpr Index most_samples = 1 << 20;
  std::vector<float> values;
  for (Index i = 0; i < image.size.area(); i += image.size.area() / most_samples | 1) {
    if (const float value = image.at(0, i)[band]; !std::isnan(value)) values.push_back(value);
  }
  if (values.empty()) return {0, 1};
  std::ranges::sort(values);
  const std::size_t tail = values.size() / 50;
  const std::pair range{values[tail], values[values.size() - 1 - tail]};
  return range.first < range.second ? range : std::pair{values.front(), values.back()};
}

}  // namespace detail

/// The first three channels, or the first alone if there are fewer, with their values unchanged.
inline Image for_display(const Image& image) {
  Image shown(image.size, image.channels < 3 ? 1 : 3);
  for (Index i = 0; i < image.size.area(); ++i) {
    std::copy_n(image.at(0, i), shown.channels, shown.at(0, i));
  }
  return shown;
}

/// The same bands, each stretched from its 2nd to its 98th percentile. No data is black.
inline Image for_display(const FloatImage& image) {
  Image shown(image.size, image.channels < 3 ? 1 : 3);
  for (Index band = 0; band < shown.channels; ++band) {
    const auto [black, white] = detail::display_range(image, band);
    for (Index i = 0; i < image.size.area(); ++i) {
      const float value = image.at(0, i)[band];
      if (std::isnan(value)) continue;
      const float share = black < white ? (value - black) / (white - black) : 0.5F;
      shown.at(0, i)[band] = static_cast<std::uint8_t>(std::clamp(share, 0.F, 1.F) * 255 + 0.5F);
    }
  }
  return shown;
}

namespace detail {

template <HoldsImage T>
Image displayed(const T& holder) {
  return with_image(holder, [](const auto& image) { return for_display(image); });
}

}  // namespace detail
}  // namespace encoding
