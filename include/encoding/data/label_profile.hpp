#pragma once

// What some masks of a split show of its objects: how wide they are, and where they lie.

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "encoding/data/dataset.hpp"
#include "encoding/data/geometric.hpp"
#include "encoding/data/parallel_map.hpp"

namespace encoding::detail {

/// Sums over the pixels of one class, scaled as if their pictures had the split's median size.
struct ClassExtent {
  double area = 0;
  double outline = 0;  ///< The sides of pixels that touch another label.
  double upper_area = 0;
  double left_area = 0;
  Index pictures = 0;
};
using ClassExtents = std::map<std::uint16_t, ClassExtent>;

/// `ratio` scales lengths.
inline ClassExtents class_extents(const Mask& mask, double ratio) {
  const auto [height, width] = mask.size;
  ClassExtents extents;
  for (Index y = 0; y < height; ++y) {
    const std::uint16_t* const row = mask.at(y);
    const std::uint16_t* const above = mask.at(max_of<Index>(y - 1, 0));
    const std::uint16_t* const below = mask.at(min_of(y + 1, height - 1));
    for (Index first = 0, end = 0; first < width; first = end) {
      const std::uint16_t label = row[first];
      Index sides = first > 0 ? 1 : 0;
      for (; end < width && row[end] == label; ++end)
        sides += Index{above[end] != label} + Index{below[end] != label};
      if (label == ignored) continue;
      const auto area_of = [ratio](Index pixels) {
        return static_cast<double>(pixels) * ratio * ratio;
      };
      ClassExtent& extent = extents[label];
      extent.area += area_of(end - first);
      extent.outline += static_cast<double>(sides + (end < width ? 1 : 0)) * ratio;
      extent.upper_area += 2 * y < height ? area_of(end - first) : 0;
      extent.left_area += area_of(std::clamp(width / 2, first, end) - first);
      extent.pictures = 1;
    }
  }
  return extents;
}

struct LabelProfile {
  /// Twice a class's area over its outline, which for a stripe is its width, in pixels of the
  /// median picture. It is the harmonic mean over the classes but the commonest, since an error
  /// along an outline costs IoU in inverse proportion to the width. Empty if no mask has two
  /// classes.
  std::optional<double> object_width{};
  /// From 0, if each class is as common in the upper half as in the lower, to 1, if it keeps to
  /// one.
  double layering = 0;
  /// Whether one class keeps to the left and another to the right, as two lungs do.
  bool has_sides = false;
};

inline LabelProfile label_profile(const ClassExtents& extents) {
  LabelProfile profile;
  const auto commonest =
      std::ranges::max_element(extents, {}, [](const auto& entry) { return entry.second.area; });
  double thinness = 0;
  double measured = 0;
  std::array has_class_on_side{false, false};
  for (const auto& [label, extent] : extents) {
    profile.layering +=
        std::abs(2 * extent.upper_area / extent.area - 1) / static_cast<double>(extents.size());
    const double left = extent.left_area / extent.area;
    if (extent.pictures >= 4 && std::abs(left - 0.5) > 0.4)
      has_class_on_side[left > 0.5 ? 0 : 1] = true;
    const bool is_stray = extent.area < 32;  // A slip of the brush must not set the scale.
    if (label == commonest->first || extent.outline == 0 || is_stray) continue;
    thinness += extent.outline / (2 * extent.area);
    ++measured;
  }
  if (measured > 0) profile.object_width = measured / thinness;
  profile.has_sides = has_class_on_side[0] && has_class_on_side[1];
  return profile;
}

/// Up to 32 samples, evenly spaced, and fewer if they are large. Where the check has counted the
/// classes, they are among those with more than one.
inline std::vector<Index> samples_to_profile(const SegmentationData& data) {
  constexpr Index most_pixels = 128'000'000;
  std::vector<Index> candidates;
  for (Index index = 0; index < data.size(); ++index) {
    if (data.info().pixels_per_class.empty() || data.classes_in(index).size() > 1)
      candidates.push_back(index);
  }
  const Index count =
      min_of(std::ssize(candidates),
             std::clamp<Index>(most_pixels / data.info().median_size.area(), 4, 32));
  std::vector<Index> chosen(count);
  for (Index i = 0; i < count; ++i) chosen[i] = candidates[i * std::ssize(candidates) / count];
  return chosen;
}

inline LabelProfile label_profile(const SegmentationData& data) {
  const std::vector<Index> chosen = samples_to_profile(data);
  const Size median = data.info().median_size;
  const auto measure = [&](Index i) {
    const Sample sample = data.load(chosen[i]);
    const Mask& mask = sample.mask;
    const Size fitted = size_by_rule(mask.size, sample.scaled_as,
                                     [&](Size own) { return FitFrame{median}.at_ratio(own, 1); });
    return class_extents(mask, std::sqrt(static_cast<double>(fitted.area()) /
                                         static_cast<double>(mask.size.area())));
  };
  ClassExtents sums;
  for (const ClassExtents& one : parallel_map<ClassExtents>(std::ssize(chosen), {}, "", measure)) {
    for (const auto& [label, extent] : one) {
      ClassExtent& sum = sums[label];
      sum = {sum.area + extent.area, sum.outline + extent.outline,
             sum.upper_area + extent.upper_area, sum.left_area + extent.left_area,
             sum.pictures + extent.pictures};
    }
  }
  return label_profile(sums);
}

}  // namespace encoding::detail
