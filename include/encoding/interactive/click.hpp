#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "encoding/core/shape.hpp"

namespace encoding {

/// A point on the object, or off it. Whole numbers are the centres of pixels.
struct Click {
  double x = 0;
  double y = 0;
  bool positive = true;

  friend bool operator==(const Click&, const Click&) = default;
};
/// The clicks on one object, in the order in which they were made.
using Clicks = std::vector<Click>;

/// Several images' clicks as `click_maps` takes them.
struct PackedClicks {
  Shape shape{};
  std::vector<float> values{};
};

/// Each image has room for at least `slots` clicks of either sign.
inline PackedClicks pack_clicks(std::span<const Clicks> images, Index slots = 1) {
  for (const Clicks& clicks : images) {
    const Index positive = std::ranges::count(clicks, true, &Click::positive);
    slots = std::max({slots, positive, std::ssize(clicks) - positive});
  }
  PackedClicks packed{{std::ssize(images), 2, slots, 2}, {}};
  packed.values.assign(packed.shape.count(), -1);
  for (Index image = 0; image < packed.shape.batch; ++image) {
    Index next_positive = packed.shape.row(image, 0, 0);
    Index next_negative = packed.shape.row(image, 1, 0);
    for (const Click& click : images[image]) {
      const Index row = click.positive ? next_positive++ : next_negative++;
      packed.values[2 * row] = static_cast<float>(click.y);
      packed.values[2 * row + 1] = static_cast<float>(click.x);
    }
  }
  return packed;
}

}  // namespace encoding
