#pragma once

// The size at which the recipe shows pictures to the network.

#include <algorithm>
#include <cmath>
#include <vector>

#include "encoding/cli/segment/recipe/budget.hpp"
#include "encoding/data/label_profile.hpp"
#include "encoding/inference/input_scale.hpp"

namespace encoding::detail::program::segment {

/// What the rules know of the data.
struct RecipeData {
  Index pictures = 0;
  Index val_pictures = 0;
  Index classes = 0;
  Size median_size{};
  std::vector<Index> pixels_per_class{};  ///< Empty without the check.
  LabelProfile labels{};
  /// Grey or colour pictures of 8 bits, and no scenes: like those that backbones were trained on.
  bool are_photographs = false;
};

/// Pictures shrink until objects are 16 pixels wide, so that a crop shows their surroundings.
/// They shrink further, down to objects of 6 pixels, if the budget would not pay for six passes.
inline double best_ratio(const RecipeData& data, const RecipeBudget& budget) {
  const auto area = static_cast<double>(data.median_size.area());
  const double side = std::sqrt(area);
  constexpr double largest_side = 2048;  // Validation and prediction take a picture whole.
  const double most = min_of(1.0, largest_side / side);
  if (!data.labels.object_width) return most;
  const double per_pixel = budget.detail() / *data.labels.object_width;
  const double affordable =
      std::sqrt(budget.pixels(/*unet=*/false) / (6 * area * static_cast<double>(data.pictures)));
  const double for_objects = std::clamp(affordable, 6 * per_pixel, 16 * per_pixel);
  return min_of(most, max_of(for_objects, 235 * budget.crop_factor() / side));  // Room for a crop.
}

/// The size at about that ratio whose sides lack the least to multiples of 32. Only at those sizes
/// is each feature map half of the one before, as it is in a crop. A ratio of 1 stays.
inline Size aligned_size(Size size, double ratio) {
  const auto lack = [](Size one) {
    return round_up(one.height, Index{32}) - one.height + round_up(one.width, Index{32}) -
           one.width;
  };
  Size best = size_at_ratio(size, ratio);
  if (ratio == 1) return best;
  const Index longest = max_of(size.height, size.width);
  const Index wanted = max_of(best.height, best.width);
  for (Index side = wanted * 95 / 100; side <= min_of(wanted * 115 / 100, longest); ++side) {
    const Size candidate =
        size_at_ratio(size, static_cast<double>(side) / static_cast<double>(longest));
    if (lack(candidate) < lack(best)) best = candidate;
  }
  return best;
}

}  // namespace encoding::detail::program::segment
