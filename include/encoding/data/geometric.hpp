#pragma once

#include <algorithm>
#include <cmath>
#include <concepts>
#include <cstdint>
#include <functional>
#include <limits>
#include <numbers>
#include <utility>
#include <vector>

#include "encoding/data/resample_floats.hpp"
#include "encoding/data/sample.hpp"

// The transforms that move pixels, in the image and the mask alike.
namespace encoding {
namespace detail {

template <class Value>
void mirror(Raster<Value>& raster) {
  const Index channels = raster.channels;
  for (Index y = 0; y < raster.size.height; ++y) {
    Value* right = raster.at(y, raster.size.width - 1);
    for (Value* left = raster.at(y); left < right; left += channels, right -= channels) {
      std::swap_ranges(left, left + channels, right);
    }
  }
}

template <class Value>
void turn_over(Raster<Value>& raster) {
  for (Index y = 0; y < raster.size.height / 2; ++y) {
    std::swap_ranges(raster.at(y), raster.at(y + 1), raster.at(raster.size.height - 1 - y));
  }
}

template <class Value>
Raster<Value> padded(Raster<Value> raster, Size least, Value fill) {
  const Size size{max_of(raster.size.height, least.height), max_of(raster.size.width, least.width)};
  if (size == raster.size) return raster;
  Raster<Value> result(size, raster.channels, fill);
  for (Index y = 0; y < raster.size.height; ++y) {
    std::copy(raster.at(y), raster.at(y + 1), result.at(y));
  }
  return result;
}

/// Whether two or more classes occur, and none has `share` of the labelled pixels.
inline bool is_mixed(const Mask& mask, double share) {
  std::vector<Index> counts;
  Index labelled = 0;
  for (const std::uint16_t label : mask.values) {
    if (label == ignored) continue;
    if (label >= counts.size()) counts.resize(label + 1);
    ++counts[label];
    ++labelled;
  }
  return labelled > 0 &&
         static_cast<double>(std::ranges::max(counts)) / static_cast<double>(labelled) < share;
}

/// What fills the pixels that padding or rotation opens: black, or in a deep image, no data.
template <class Value>
Value empty_value(const Raster<Value>& /*image*/) {
  return std::numeric_limits<Value>::quiet_NaN();  // 0 for integers
}

/// A window of the sample's image and mask, both resized to `size`.
inline Sample resized(const Sample& sample, Size size, const PixelBox& window,
                      Filter filter = Filter::bilinear) {
  Sample part{.mask = resize(sample.mask, size, window, filter),
              .name = sample.name,
              .padded_size = sample.padded_size};
  set_image(part, sample, [&](const auto& image) { return resize(image, size, window, filter); });
  return part;
}

/// The image and the mask, turned clockwise about their centre.
template <class Value>
void turn(Raster<Value>& pixels, Mask& labels, double degrees) {
  const Size size = pixels.size;
  const double cosine = std::cos(degrees * std::numbers::pi / 180);
  const double sine = std::sin(degrees * std::numbers::pi / 180);
  const double middle_x = static_cast<double>(size.width - 1) / 2;
  const double middle_y = static_cast<double>(size.height - 1) / 2;
  Raster<Value> image(size, pixels.channels, empty_value(pixels));
  Mask mask(size, 1, ignored);
  for (Index i = 0; i < size.area(); ++i) {
    const Index row = i / size.width;
    const double dx = static_cast<double>(i % size.width) - middle_x;
    const double dy = static_cast<double>(row) - middle_y;
    double x = middle_x + cosine * dx + sine * dy;
    double y = middle_y - sine * dx + cosine * dy;
    if (std::abs(x - middle_x) > middle_x + 0.5 || std::abs(y - middle_y) > middle_y + 0.5)
      continue;
    x = std::clamp(x, 0.0, 2 * middle_x);
    y = std::clamp(y, 0.0, 2 * middle_y);
    mask.values[i] = *labels.at(std::llrint(y), std::llrint(x));
    const auto left = static_cast<Index>(x);
    const auto top = static_cast<Index>(y);
    const Index step = left + 1 < size.width ? image.channels : 0;
    const auto along = [&](const Value* pixel) {
      return pixel[0] + (pixel[step] - pixel[0]) * (x - static_cast<double>(left));
    };
    for (Index c = 0; c < image.channels; ++c) {
      const double above = along(pixels.at(top, left) + c);
      const double below = along(pixels.at(min_of(top + 1, size.height - 1), left) + c);
      const double value = above + (below - above) * (y - static_cast<double>(top));
      if constexpr (std::same_as<Value, float>) {  // Beside a hole, the nearest pixel serves.
        image.at(0, i)[c] = std::isnan(value) ? pixels.at(std::llrint(y), std::llrint(x))[c]
                                              : static_cast<float>(value);
      } else {
        image.at(0, i)[c] = static_cast<Value>(std::lrint(value));
      }
    }
  }
  pixels = std::move(image);
  labels = std::move(mask);
}

inline Index rounded_side(double side) { return max_of<Index>(1, std::llround(side)); }

/// The size that `rule(size)` gives a picture, or a scene; see `Sample::scaled_as`.
template <std::invocable<Size> Rule>
Size size_by_rule(Size own, Size scaled_as, const Rule& rule) {
  if (scaled_as.area() == 0) return rule(own);
  const Size usual = rule(scaled_as);
  const auto side = [&](Index Size::* axis) {
    return rounded_side(static_cast<double>(own.*axis * usual.*axis) /
                        static_cast<double>(scaled_as.*axis));
  };
  return {side(&Size::height), side(&Size::width)};
}

}  // namespace detail

/// Mirrors left to right, and top to bottom, each with its own probability.
struct RandomFlip {
  double horizontal = 0.5;
  double vertical = 0;

  Sample operator()(Sample sample, Random& random) const {
    if (random.chance(horizontal)) {
      detail::with_image(sample, [](auto& image) { detail::mirror(image); });
      detail::mirror(sample.mask);
    }
    if (random.chance(vertical)) {
      detail::with_image(sample, [](auto& image) { detail::turn_over(image); });
      detail::turn_over(sample.mask);
    }
    return sample;
  }
};

/// PyTorch-Encoding's random size: the long side is between half and twice `base`.
struct LongSide {
  Index base = 520;

  Size operator()(Size size, Random& random) const {
    const Index side = random.integer(base / 2, 2 * base);
    const auto scaled = [&](Index length) {
      return detail::rounded_side(static_cast<double>(length * side) /
                                  static_cast<double>(max_of(size.height, size.width)));
    };
    return {scaled(size.height), scaled(size.width)};
  }
};

/// mmsegmentation's random size: the largest that fits, either way up, in `frame` times a ratio.
struct FitFrame {
  Size frame{1024, 2048};
  double min_ratio = 0.5;
  double max_ratio = 2;

  [[nodiscard]] Size at_ratio(Size size, double ratio) const {
    const auto room = [ratio](Index limit, Index side) {
      return std::floor(static_cast<double>(limit) * ratio) / static_cast<double>(side);
    };
    const double factor =
        min_of(room(max_of(frame.height, frame.width), max_of(size.height, size.width)),
               room(min_of(frame.height, frame.width), min_of(size.height, size.width)));
    return {detail::rounded_side(static_cast<double>(size.height) * factor),
            detail::rounded_side(static_cast<double>(size.width) * factor)};
  }
  Size operator()(Size size, Random& random) const {
    return at_ratio(size, random.uniform(min_ratio, max_ratio));
  }
};

/// Resizes, then crops at random; only the pixels of the crop are computed. A side that is shorter
/// than the crop stays so: follow with `Pad`.
struct RandomCrop {
  Size size{480, 480};
  /// Picks the size to resize to, as `LongSide` and `FitFrame` do. Empty keeps the size.
  std::function<Size(Size, Random&)> rescale{};
  Filter filter = Filter::bilinear;
  /// Below 1, a crop where one class has this share of the labels is drawn again, up to 10 times.
  double max_class_share = 1;

  Sample operator()(Sample sample, Random& random) const {
    detail::require_aligned(sample);
    const Size scaled =
        detail::size_by_rule(sample.mask.size, std::exchange(sample.scaled_as, {}),
                             [&](Size own) { return rescale ? rescale(own, random) : own; });
    PixelBox window{.size = {min_of(size.height, scaled.height), min_of(size.width, scaled.width)}};
    Mask mask;
    for (int redraws = max_class_share < 1 ? 10 : 0;; --redraws) {
      window.left = random.integer(0, scaled.width - window.size.width);
      window.top = random.integer(0, scaled.height - window.size.height);
      mask = resize(sample.mask, scaled, window, filter);
      if (redraws == 0 || detail::is_mixed(mask, max_class_share)) break;
    }
    detail::set_image(sample, sample,
                      [&](const auto& image) { return resize(image, scaled, window, filter); });
    sample.mask = std::move(mask);
    return sample;
  }
};

/// Resizes until the sample just covers `size`, and takes the centre.
struct CenterCrop {
  Size size{480, 480};

  Sample operator()(const Sample& sample, Random& /*random*/) const {
    detail::require_aligned(sample);
    const Size own = sample.mask.size;
    const Size scaled{max_of(size.height, own.height * size.width / max_of<Index>(own.width, 1)),
                      max_of(size.width, own.width * size.height / max_of<Index>(own.height, 1))};
    const auto half_to_even = [](Index spare) { return spare / 2 + (spare % 4 == 3 ? 1 : 0); };
    const PixelBox window{half_to_even(scaled.height - size.height),
                          half_to_even(scaled.width - size.width), size};
    return detail::resized(sample, scaled, window);
  }
};

/// Pads on the right and below, up to `size`, with pixels that the loss ignores.
struct Pad {
  Size size{480, 480};
  /// Pad with zeros after normalisation, as mmsegmentation does, and not with black.
  bool after_normalization = false;

  Sample operator()(Sample sample, Random& /*random*/) const {
    detail::require_aligned(sample);
    if (after_normalization) {
      sample.padded_size = size;
    } else {
      detail::set_image(sample, sample, [&](auto& image) {
        const auto fill = detail::empty_value(image);
        return detail::padded(std::move(image), size, fill);
      });
      sample.mask = detail::padded(std::move(sample.mask), size, ignored);
    }
    return sample;
  }
};

/// Turns a sample clockwise about its centre. The corners that open are black and ignored.
inline Sample rotate(Sample sample, double degrees) {
  detail::require_aligned(sample);
  detail::with_image(sample, [&](auto& image) { detail::turn(image, sample.mask, degrees); });
  return sample;
}

/// With some probability, turns a sample by up to `degrees` either way.
struct RandomRotation {
  double degrees = 10;
  double probability = 0.5;

  Sample operator()(Sample sample, Random& random) const {
    if (degrees == 0 || !random.chance(probability)) return sample;
    return rotate(std::move(sample), random.uniform(-degrees, degrees));
  }
};

}  // namespace encoding
