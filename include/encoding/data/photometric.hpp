#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <vector>

#include "encoding/data/sample.hpp"
#include "encoding/io/band_statistics.hpp"

namespace encoding {
namespace detail {

using Levels = std::array<std::uint8_t, 256>;

/// The table that maps each pixel value x to x * gain + offset, clipped and truncated.
inline Levels linear_levels(double gain, double offset) {
  Levels levels{};
  for (int level = 0; level < 256; ++level) {
    levels[level] = static_cast<std::uint8_t>(std::clamp(level * gain + offset, 0.0, 255.0));
  }
  return levels;
}

/// OpenCV's 8-bit HSV, whose hue is half the degrees.
struct Hsv {
  int hue = 0;
  int saturation = 0;
  int value = 0;

  static Hsv from_rgb(const std::uint8_t* rgb) {
    const int red = rgb[0];
    const int green = rgb[1];
    const int blue = rgb[2];
    const int value = max_of(red, max_of(green, blue));
    const int range = value - min_of(red, min_of(green, blue));
    if (range == 0) return {0, 0, value};
    int sixths = red - green + 4 * range;
    if (value == green) sixths = blue - red + 2 * range;
    if (value == red) sixths = green - blue + 6 * range;
    return {(60 * sixths + range) / (2 * range) % 180, (510 * range + value) / (2 * value), value};
  }

  void to_rgb(std::uint8_t* rgb) const {
    constexpr int whole = 255 * 30;
    for (int c = 0; c < 3; ++c) {
      const int turn = (hue + 150 - 60 * c) % 180;
      const int fade = std::clamp(min_of(turn, 120 - turn), 0, 30);
      rgb[c] = static_cast<std::uint8_t>((value * (whole - saturation * fade) + whole / 2) / whole);
    }
  }
};

template <class Change>
void change_hsv(Image& image, const Change& change) {
  if (image.channels < 3) return;
  for (Index i = 0; i < image.size.area(); ++i) {
    Hsv hsv = Hsv::from_rgb(image.at(0, i));
    change(hsv);
    hsv.to_rgb(image.at(0, i));
  }
}

inline void change_levels(Image& image, const Levels& levels) {
  const Index colors = min_of<Index>(image.channels, 3);
  for (Index i = 0; i < image.size.area(); ++i) {
    std::uint8_t* const pixel = image.at(0, i);
    for (Index c = 0; c < colors; ++c) pixel[c] = levels[pixel[c]];
  }
}

/// Multiplies each band's distances from its mean by `gain`, and adds `levels`. Deep values have no
/// white, so a band's deviation counts as the 58 levels that it has in photographs.
inline void change_bands(FloatImage& image, double gain, double levels) {
  const std::vector<BandStatistics> bands = measure_bands(image);
  for (Index c = 0; c < image.channels; ++c) {
    const double offset = (1 - gain) * bands[c].mean + levels / 58 * bands[c].deviation();
    for (Index i = 0; i < image.size.area(); ++i) {
      image.at(0, i)[c] = static_cast<float>(gain * image.at(0, i)[c] + offset);
    }
  }
}

}  // namespace detail

/// mmsegmentation's colour changes, each made half of the time. Channels past the third stay. A
/// deep image gets only the changes of brightness and contrast, in all its bands.
struct PhotometricDistortion {
  double brightness = 32;   ///< The most that is added or taken, in levels.
  double contrast = 0.5;    ///< The gain is within this of 1.
  double saturation = 0.5;  ///< The gain is within this of 1.
  int hue = 18;             ///< The largest turn, in units of 2 degrees.

  Sample operator()(Sample sample, Random& random) const {
    if (detail::is_deep(sample)) {
      const double levels = random.chance(0.5) ? random.uniform(-brightness, brightness) : 0;
      const double factor = random.chance(0.5) ? random.uniform(1 - contrast, 1 + contrast) : 1;
      detail::change_bands(sample.deep_image, factor, levels);
      return sample;
    }
    Image& image = sample.image;
    const auto gain = [&](double spread) {
      return detail::linear_levels(random.uniform(1 - spread, 1 + spread), 0);
    };
    if (random.chance(0.5)) {
      detail::change_levels(image,
                            detail::linear_levels(1, random.uniform(-brightness, brightness)));
    }
    const bool contrast_first = random.chance(0.5);
    if (contrast_first && random.chance(0.5)) detail::change_levels(image, gain(contrast));
    if (saturation > 0 && random.chance(0.5)) {
      const detail::Levels levels = gain(saturation);
      detail::change_hsv(image, [&](detail::Hsv& hsv) { hsv.saturation = levels[hsv.saturation]; });
    }
    if (hue > 0 && random.chance(0.5)) {
      const auto turn = static_cast<int>(random.integer(-hue, hue - 1) % 180 + 180);
      detail::change_hsv(image, [&](detail::Hsv& hsv) { hsv.hue = (hsv.hue + turn) % 180; });
    }
    if (!contrast_first && random.chance(0.5)) detail::change_levels(image, gain(contrast));
    return sample;
  }
};

}  // namespace encoding
