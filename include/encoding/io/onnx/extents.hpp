#pragma once

#include <array>
#include <string>
#include <vector>

#include "encoding/core/portable.hpp"

namespace encoding::detail::onnx {

/// What one length was in the two traces.
using Lengths = std::array<Index, 2>;

/// A height or a width as a function of the images' size: (origin + offset) / divisor, rounded
/// down. Any chain of convolutions and pools has that form.
struct Extent {
  static constexpr Index fixed = -1;

  Index origin = fixed;  // numbers a length that is not of that form, such as the images' height
  Index offset = 0;
  Index divisor = 1;

  [[nodiscard]] bool is_fixed() const { return origin == fixed; }
  /// The extent of a convolution's or a pool's output along this one. `padding` is that of both
  /// ends together.
  [[nodiscard]] Extent windows(Index span, Index stride, Index padding) const {
    if (is_fixed()) return {};
    return {origin, offset + (padding - span + stride) * divisor, divisor * stride};
  }
  friend bool operator==(const Extent&, const Extent&) = default;
};

/// The extents that have occurred. Operations are given sizes as plain numbers, and these tell
/// which map's size such a number is.
class Extents {
 public:
  struct ObservedExtent {
    Extent extent;
    Lengths lengths;
    std::string tensor;
    Index axis;
  };

  Extent new_origin() { return {origins_++}; }

  void add(const ObservedExtent& sighting) {
    if (sighting.extent.is_fixed()) return;
    for (const ObservedExtent& earlier : sightings_) {
      if (earlier.extent == sighting.extent) return;
    }
    sightings_.push_back(sighting);
  }

  /// The extents that had these lengths in the two traces; only those along `axis`, if there are
  /// such.
  [[nodiscard]] std::vector<ObservedExtent> with(const Lengths& lengths, Index axis) const {
    std::vector<ObservedExtent> along;
    std::vector<ObservedExtent> across;
    for (const ObservedExtent& sighting : sightings_) {
      if (sighting.lengths == lengths) (sighting.axis == axis ? along : across).push_back(sighting);
    }
    return along.empty() ? across : along;
  }

 private:
  std::vector<ObservedExtent> sightings_;
  Index origins_ = 0;
};

}  // namespace encoding::detail::onnx
