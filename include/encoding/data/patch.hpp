#pragma once

// The geometry of `Pipeline::patches`: a picture is shrunk once, and zoomed crops are cut from it.

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <optional>
#include <utility>

#include "encoding/data/geometric.hpp"

namespace encoding::detail {

/// The sample, shrunk if it is larger than the frame. No chance is involved, so it can be cached.
inline Sample shrunk_to_fit(Sample sample, const FitFrame& scale) {
  require_aligned(sample);
  const auto fit = [&](Size own) { return scale.at_ratio(own, 1); };
  const Size size = size_by_rule(sample.mask.size, sample.scaled_as, fit);
  if (size.area() >= sample.mask.size.area()) return sample;
  Sample shrunk = resized(sample, size, {.size = size});
  if (sample.scaled_as.area() > 0) shrunk.scaled_as = fit(sample.scaled_as);
  return shrunk;
}

/// The position in `mask.values` of a random pixel of the class; none if it has no pixel.
inline std::optional<Index> random_pixel_of(const Mask& mask, std::uint16_t label, Random& random) {
  const Index count = std::ranges::count(mask.values, label);
  if (count == 0) return std::nullopt;
  Index to_pass = random.integer(0, count - 1);
  return std::ranges::find_if(mask.values,
                              [&](std::uint16_t own) { return own == label && to_pass-- == 0; }) -
         mask.values.begin();
}

/// A picture's size at a zoom whose logarithm is uniform, so that enlarging and shrinking are as
/// likely.
inline Size randomly_zoomed(Size own, Size scaled_as, const FitFrame& scale, Random& random) {
  const double zoom =
      std::exp(random.uniform(std::log(scale.min_ratio), std::log(scale.max_ratio)));
  return size_by_rule(own, scaled_as, [&](Size size) { return scale.at_ratio(size, zoom); });
}

/// Where a crop lies in a picture of size `own` that is resized to `scaled`. With `pixel`, a
/// position in the picture's values, the crop holds that pixel.
inline PixelBox place_patch(Size own, Size scaled, Size crop, std::optional<Index> pixel,
                            Random& random) {
  PixelBox window{.size = {min_of(crop.height, scaled.height), min_of(crop.width, scaled.width)}};
  const auto draw_start = [&](Index Size::* side, Index place) {
    const Index length = window.size.*side;
    const Index last = scaled.*side - length;
    if (!pixel) return random.integer(0, last);
    // The pixel falls anywhere in the crop's middle half, lest the network learn its position.
    const Index target = (2 * place + 1) * scaled.*side / (2 * own.*side);
    return std::clamp<Index>(target - random.integer(length / 4, length * 3 / 4), 0, last);
  };
  window.left = draw_start(&Size::width, pixel.value_or(0) % own.width);
  window.top = draw_start(&Size::height, pixel.value_or(0) / own.width);
  return window;
}

/// A crop of the sample at a random zoom. With `wanted`, the crop holds a pixel of that class, if
/// there is one.
inline Sample cut_patch(const Sample& sample, Size crop, const FitFrame& scale,
                        std::optional<std::uint16_t> wanted, Random& random) {
  const Size own = sample.mask.size;
  const Size scaled = randomly_zoomed(own, sample.scaled_as, scale, random);
  const std::optional<Index> pixel =
      wanted ? random_pixel_of(sample.mask, *wanted, random) : std::nullopt;
  return resized(sample, scaled, place_patch(own, scaled, crop, pixel, random));
}

}  // namespace encoding::detail
