#pragma once

// How a photograph becomes a square of a network's size. Each follows Pillow's rounding.

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "encoding/core/random.hpp"
#include "encoding/data/resample.hpp"

namespace encoding::detail {

/// Rounds as Python does: ties go to the even number.
inline Index nearest_even(double value) { return std::llrint(value); }

inline PixelBox placed_at_random(Size box, Size within, Random& random) {
  const Index top = random.integer(0, within.height - box.height);
  return {top, random.integer(0, within.width - box.width), box};
}

inline bool fits_in(Size box, Size within) {
  return box.height > 0 && box.width > 0 && box.height <= within.height &&
         box.width <= within.width;
}

/// The size whose short side is `side`.
inline Size with_short_side(Size size, Index side) {
  const Index shorter = max_of<Index>(min_of(size.height, size.width), 1);
  return {size.height * side / shorter, size.width * side / shorter};
}

/// Resizes the short side to `base`, and takes the central square of side `crop`.
inline Image center_square(const Image& image, Index base, Index crop,
                           Filter filter = Filter::bilinear) {
  const Size scaled = with_short_side(image.size, base);
  const auto margin = [&](Index side) {
    return nearest_even(static_cast<double>(side - crop) / 2);
  };
  return resize(image, scaled, {margin(scaled.height), margin(scaled.width), {crop, crop}}, filter);
}

/// A window of the image as a square of that side. No pixel outside the window counts.
inline Image square_of(const Image& image, const PixelBox& window, Index side, Filter filter) {
  return resize(window.cut(image), {side, side}, filter);
}

/// The image moved left by `dx` and up by `dy`. What opens is black.
inline Image shifted_image(const Image& image, Index dx, Index dy) {
  Image result(image.size, image.channels);
  const Index length = (image.size.width - std::abs(dx)) * image.channels;
  if (length <= 0) return result;
  for (Index y = max_of<Index>(-dy, 0); y < image.size.height - max_of<Index>(dy, 0); ++y) {
    std::copy_n(image.at(y + dy, max_of<Index>(dx, 0)), length,
                result.at(y, max_of<Index>(-dx, 0)));
  }
  return result;
}

/// EfficientNet's centre crop, which leaves a border of 16 pixels at the crop's scale.
inline PixelBox eca_center_window(Size size, Index crop) {
  const double side = static_cast<double>(crop) / static_cast<double>(crop + 32) *
                      static_cast<double>(min_of(size.height, size.width));
  const auto start = [&](Index length) {
    return min_of(nearest_even((static_cast<double>(length) - side) / 2), length - 1);
  };
  const auto extent = [&](Index length) {
    const Index end = nearest_even(static_cast<double>(start(length)) + side);
    return std::clamp<Index>(end - start(length), 1, length - start(length));
  };
  return {start(size.height), start(size.width), {extent(size.height), extent(size.width)}};
}

/// EfficientNet's random crop: a tenth or more of the area, with sides as 3:4 to 4:3.
inline PixelBox eca_random_window(Size size, Index crop, Random& random) {
  const auto area = static_cast<double>(size.area());
  const auto width = static_cast<double>(size.width);
  for (int tries = 0; tries < 10; ++tries) {
    const double ratio = random.uniform(0.75, 4.0 / 3);
    double most = std::nearbyint(std::sqrt(area / ratio));
    if (most * ratio > width) {
      most = std::trunc((width + 0.5 - 1e-7) / ratio);
      if (most * ratio > width) --most;
    }
    most = min_of(most, static_cast<double>(size.height));
    const double least = min_of(std::nearbyint(std::sqrt(0.1 * area / ratio)), most);
    const Index height = nearest_even(random.uniform(least, most));
    const Size box{height, nearest_even(static_cast<double>(height) * ratio)};
    if (10 * box.area() < size.area() || !fits_in(box, size)) continue;
    if (box == size) break;
    return placed_at_random(box, size, random);
  }
  return eca_center_window(size, crop);
}

/// Inception's random crop: 8% or more of the area, with sides as 3:4 to 4:3.
inline PixelBox random_resized_window(Size size, Random& random) {
  constexpr double widest = 4.0 / 3;
  for (int tries = 0; tries < 10; ++tries) {
    const double area = random.uniform(0.08, 1) * static_cast<double>(size.area());
    const double ratio = std::pow(widest, random.uniform(-1, 1));
    const Size box{nearest_even(std::sqrt(area / ratio)), nearest_even(std::sqrt(area * ratio))};
    if (fits_in(box, size)) return placed_at_random(box, size, random);
  }
  const Size box{min_of(size.height, nearest_even(static_cast<double>(size.width) * widest)),
                 min_of(size.width, nearest_even(static_cast<double>(size.height) * widest))};
  return {(size.height - box.height) / 2, (size.width - box.width) / 2, box};
}

}  // namespace encoding::detail
