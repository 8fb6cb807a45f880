#pragma once

// Pillow's changes of colour. An image of fewer than three channels counts as grey.

#include <algorithm>
#include <array>
#include <cstdint>
#include <utility>
#include <vector>

#include "encoding/data/photometric.hpp"

namespace encoding {
namespace detail {

/// Interpolates from the value `dull` (factor 0) to the pixel value `level` (factor 1), and
/// extrapolates beyond.
inline std::uint8_t blend(int dull, int level, float factor) {
  const float mixed = static_cast<float>(dull) + factor * static_cast<float>(level - dull);
  return static_cast<std::uint8_t>(std::clamp(static_cast<int>(mixed), 0, 255));
}

template <class Change>
Levels levels_by(const Change& change) {
  Levels levels{};
  for (int level = 0; level < 256; ++level)
    levels[level] = static_cast<std::uint8_t>(change(level));
  return levels;
}

/// Gives each colour channel the levels that `rule` makes of its histogram.
template <class Rule>
void change_by_histogram(Image& image, const Rule& rule) {
  const Index step = image.channels;
  const Index end = std::ssize(image.values);
  std::uint8_t* const values = image.values.data();
  for (Index c = 0; c < min_of<Index>(step, 3); ++c) {
    std::array<Index, 256> counts{};
    for (Index i = c; i < end; i += step) ++counts[values[i]];
    int low = 0;
    int high = 255;
    while (low < 255 && counts[low] == 0) ++low;
    while (high > low && counts[high] == 0) --high;
    if (low == high) continue;
    const Levels levels = rule(counts, low, high);
    for (Index i = c; i < end; i += step) values[i] = levels[values[i]];
  }
}

// Brightness, and below contrast, saturation and sharpness: a factor of 1 changes nothing, and 0
// removes that quality.

inline void scale_brightness(Image& image, float factor) {
  change_levels(image, levels_by([&](int level) { return blend(0, level, factor); }));
}

inline void scale_contrast(Image& image, float factor) {
  const Index area = max_of<Index>(image.size.area(), 1);
  Index sum = 0;
  for (Index i = 0; i < image.size.area(); ++i) sum += grey_of(image.at(0, i), image.channels);
  const auto mean = static_cast<int>((2 * sum + area) / (2 * area));
  change_levels(image, levels_by([&](int level) { return blend(mean, level, factor); }));
}

inline void scale_saturation(Image& image, float factor) {
  const Index step = image.channels;
  if (step < 3) return;
  const std::uint8_t* const end = image.values.data() + image.values.size();
  for (std::uint8_t* pixel = image.values.data(); pixel < end; pixel += step) {
    const int grey = grey_of(pixel, 3);
    for (int c = 0; c < 3; ++c) pixel[c] = blend(grey, pixel[c], factor);
  }
}

inline void scale_sharpness(Image& image, float factor) {
  const Image before = image;
  const Index step = image.channels;
  const Index end = (image.size.width - 1) * step;
  for (Index y = 1; y + 1 < image.size.height; ++y) {
    const std::uint8_t* const above = before.at(y - 1);
    const std::uint8_t* const own = before.at(y);
    const std::uint8_t* const below = before.at(y + 1);
    std::uint8_t* const row = image.at(y);
    const auto column = [&](Index i) { return above[i] + own[i] + below[i]; };
    for (Index i = step; i < end; ++i) {
      const int sum = column(i - step) + column(i) + column(i + step) + 4 * own[i];
      row[i] = blend((sum + 6) / 13, own[i], factor);
    }
  }
}

/// Stretches each channel to the whole range.
inline void auto_contrast(Image& image) {
  change_by_histogram(image, [](const auto& /*counts*/, int low, int high) {
    return levels_by(
        [&](int level) { return std::clamp((level - low) * 255 / (high - low), 0, 255); });
  });
}

/// Flattens each channel's histogram.
inline void equalize(Image& image) {
  change_by_histogram(image, [&](const auto& counts, int /*low*/, int high) {
    const Index share = (image.size.area() - counts[high]) / 255;
    Index below = 0;
    return levels_by([&](int level) {
      const Index before = std::exchange(below, below + counts[level]);
      return share == 0 ? level : min_of<Index>((share / 2 + before) / share, 255);
    });
  });
}

}  // namespace detail

/// Brightness, contrast and saturation in any order, each by a factor within `spread` of 1.
inline void color_jitter(Image& image, double spread, Random& random) {
  std::array changes{detail::scale_brightness, detail::scale_contrast, detail::scale_saturation};
  detail::shuffle(changes, random);
  for (const auto change : changes) {
    change(image, static_cast<float>(random.uniform(1 - spread, 1 + spread)));
  }
}

/// AlexNet's lighting noise: an offset to red, green and blue, on the scale 0 to 1, along the
/// principal components of ImageNet's colours.
inline std::array<float, 3> lighting_noise(double deviation, Random& random) {
  constexpr std::array values{0.2175, 0.0188, 0.0045};
  constexpr std::array<std::array<double, 3>, 3> vectors{
      {{-0.5675, -0.5808, -0.5836}, {0.7192, -0.0045, -0.6948}, {0.4009, -0.8140, 0.4203}}};
  std::array<float, 3> offset{};
  for (int k = 0; k < 3; ++k) {
    const double length = random.normal() * deviation * values[k];
    for (int c = 0; c < 3; ++c) offset[c] += static_cast<float>(length * vectors[k][c]);
  }
  return offset;
}

}  // namespace encoding
