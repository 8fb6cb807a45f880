#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <numbers>
#include <utility>

#include "encoding/data/classification/colors.hpp"
#include "encoding/data/classification/crops.hpp"
#include "encoding/io/images/exif.hpp"

namespace encoding {
namespace detail {

/// Turns anticlockwise about the centre, taking the nearest pixel.
inline Image turned(const Image& image, double degrees) {
  const double cosine = std::cos(degrees * std::numbers::pi / 180);
  const double sine = std::sin(degrees * std::numbers::pi / 180);
  const auto width = static_cast<double>(image.size.width);
  const auto height = static_cast<double>(image.size.height);
  const Index channels = image.channels;
  Image result(image.size, channels);
  for (Index row = 0; row < image.size.height; ++row) {
    const double dy = static_cast<double>(row) + 0.5 - height / 2;
    std::uint8_t* to = result.at(row);
    for (Index column = 0; column < image.size.width; ++column, to += channels) {
      const double dx = static_cast<double>(column) + 0.5 - width / 2;
      const double x = width / 2 + cosine * dx - sine * dy;
      const double y = height / 2 + sine * dx + cosine * dy;
      if (x < 0 || y < 0 || x >= width || y >= height) continue;
      const std::uint8_t* const from = image.at(static_cast<Index>(y), static_cast<Index>(x));
      for (Index c = 0; c < channels; ++c) to[c] = from[c];
    }
  }
  return result;
}

/// Pixel (x, y) shows x + slope * y, by the cubic of Pillow's affine transform.
inline Image sheared(const Image& image, double slope) {
  const Index width = image.size.width;
  const Index channels = image.channels;
  Image result(image.size, channels);
  for (Index y = 0; y < image.size.height; ++y) {
    const double offset = slope * (static_cast<double>(y) + 0.5);
    const auto whole = static_cast<Index>(std::floor(offset));
    const auto t = static_cast<float>(offset - std::floor(offset));
    const std::array weights{t * (t * (2 - t) - 1), 1 + t * t * (t - 2), t * (1 + t * (1 - t)),
                             t * t * (t - 1)};
    const Index nearest = whole + (t >= 0.5F ? 1 : 0);
    const std::uint8_t* const row = image.at(y);
    std::uint8_t* const to = result.at(y);
    for (Index x = max_of<Index>(-nearest, 0); x < width - max_of<Index>(nearest, 0); ++x) {
      std::array<const std::uint8_t*, 4> taps{};
      for (Index k = 0; k < 4; ++k) {
        taps[k] = row + std::clamp<Index>(x + whole + k - 1, 0, width - 1) * channels;
      }
      for (Index c = 0; c < channels; ++c) {
        float sum = 0;
        for (Index k = 0; k < 4; ++k) sum += weights[k] * static_cast<float>(taps[k][c]);
        to[x * channels + c] =
            static_cast<std::uint8_t>(std::clamp(static_cast<int>(sum + 1e-3F), 0, 255));
      }
    }
  }
  return result;
}

inline Image transposed_image(Image image) {
  constexpr int exif_transposed = 5;
  return upright(std::move(image), exif_transposed);
}

inline void cut_patch(Image& image, Index side, Random& random) {
  constexpr std::array<std::uint8_t, 3> fill{125, 123, 114};
  const auto corner = [&](Index length) {
    const double centre = random.uniform(1, static_cast<double>(length));
    return static_cast<Index>(max_of(0.0, centre - static_cast<double>(side) / 2));
  };
  const Index left = corner(image.size.width);
  const Index top = corner(image.size.height);
  for (Index y = top; y < min_of(top + side + 1, image.size.height); ++y) {
    for (Index x = left; x < min_of(left + side + 1, image.size.width); ++x) {
      std::copy_n(fill.begin(), min_of<Index>(image.channels, 3), image.at(y, x));
    }
  }
}

}  // namespace detail

/// RandAugment with ResNeSt's operations and ranges.
struct RandAugment {
  enum class Operation : std::uint8_t {
    auto_contrast,
    equalize,
    invert,
    rotate,
    posterize,
    solarize,
    solarize_add,
    color,
    contrast,
    brightness,
    sharpness,
    shear_x,
    shear_y,
    cutout,
    translate_x,
    translate_y
  };

  Index draws = 2;       ///< of operations, each of which then runs half of the time
  Index magnitude = 12;  ///< from 0 to 30

  /// Draws the operations, and runs them.
  void operator()(Image& image, Random& random) const {
    for (Index i = 0; i < draws; ++i) {
      const Index choice = random.integer(0, static_cast<Index>(Operation::translate_y));
      if (random.chance(0.5)) apply(static_cast<Operation>(choice), image, random);
    }
  }

  void apply(Operation operation, Image& image, Random& random) const {
    using detail::levels_by;
    const auto up_to = [&](double most) { return most * static_cast<double>(magnitude) / 30; };
    const auto either_way = [&](double most) { return up_to(random.chance(0.5) ? most : -most); };
    const auto remap = [&](const auto& change) { detail::change_levels(image, levels_by(change)); };
    const auto factor = static_cast<float>(0.1 + up_to(1.8));
    switch (operation) {
      case Operation::auto_contrast:
        return detail::auto_contrast(image);
      case Operation::equalize:
        return detail::equalize(image);
      case Operation::invert:
        return remap([](int level) { return 255 - level; });
      case Operation::posterize:
        return remap(
            [lost = 8 - static_cast<int>(up_to(4))](int level) { return level >> lost << lost; });
      case Operation::solarize:
        return remap([&](int level) { return level < up_to(256) ? level : 255 - level; });
      case Operation::solarize_add:
        return remap([&](int level) {
          const int raised = min_of(level + static_cast<int>(up_to(110)), 255);
          return raised < 128 ? raised : 255 - raised;
        });
      case Operation::color:
        return detail::scale_saturation(image, factor);
      case Operation::contrast:
        return detail::scale_contrast(image, factor);
      case Operation::brightness:
        return detail::scale_brightness(image, factor);
      case Operation::sharpness:
        return detail::scale_sharpness(image, factor);
      case Operation::cutout:
        return detail::cut_patch(image, std::llround(up_to(40)), random);
      case Operation::rotate:
        image = detail::turned(image, either_way(30));
        return;
      case Operation::shear_x:
        image = detail::sheared(image, either_way(0.3));
        return;
      case Operation::shear_y:
        image = detail::transposed_image(
            detail::sheared(detail::transposed_image(std::move(image)), either_way(0.3)));
        return;
      case Operation::translate_x:
        image = detail::shifted_image(image, std::llround(either_way(100)), 0);
        return;
      case Operation::translate_y:
        image = detail::shifted_image(image, 0, std::llround(either_way(100)));
    }
  }
};

}  // namespace encoding
