#pragma once

// What a vision transformer costs, and how the recipe shares its budget out when that is frozen.

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <string>
#include <utility>

#include "encoding/cli/segment/recipe/scale.hpp"

namespace encoding::detail::program::segment {

/// Times are in seconds of one Zen 3 core.
class TransformerBudget {
 public:
  /// A registered transformer counts as DINOv2-S.
  TransformerBudget(const std::string& backbone, Index patch, RecipeData data, RecipeBudget budget)
      : width_(backbone == "dinov2_base" ? 768 : 384),
        patch_(patch),
        data_(std::move(data)),
        budget_(budget) {}

  [[nodiscard]] Index patch() const { return patch_; }

  /// Pictures are resized until objects are two patches wide, within 2,000 to 3,000 patches. They
  /// get fewer, down to 900, if a pass over 50 of them would take over a third of the time.
  /// Up to a third of the patches is also given up if every picture then has a view.
  [[nodiscard]] Size frame() const {
    constexpr double most_enlarging = 4;
    const double own = patches_of(data_.median_size);
    const double for_objects =
        own *
        std::pow(2 * static_cast<double>(patch_) / data_.labels.object_width.value_or(1e9), 2);
    double patches = std::clamp(for_objects, 2000.0, 3000.0);
    patches = max_of(900.0, affordable(patches, min_of<Index>(data_.pictures, 50), 1.0 / 3));
    const double for_all = affordable(patches, data_.pictures, 0.45);
    if (for_all >= max_of(900.0, patches * 2 / 3)) patches = for_all;
    const Size size =
        size_at_ratio(data_.median_size, min_of(std::sqrt(patches / own), most_enlarging));
    return {round_up(size.height, patch_), round_up(size.width, patch_)};
  }

  /// Whether a head that scores squares of half a patch can outline the objects at that ratio. With
  /// few classes, outlines are most of the error, and a U-Net's are sharper.
  [[nodiscard]] bool resolves_objects(double ratio) const {
    const double least = (data_.classes <= 3 ? 1.5 : 0.5) * static_cast<double>(patch_);
    return !data_.labels.object_width || *data_.labels.object_width * ratio >= least;
  }

  /// How many views of that size get features: those that take half of the time, and leave a fifth
  /// of the memory for validation. Past one of each picture, they come in up to 8 whole rounds.
  [[nodiscard]] Index views(Size size, std::size_t memory) const {
    const double bytes = patches_of(size) * (3 * 2 * width_ + 32);  // Three bf16 maps, and labels.
    const auto affordable = static_cast<Index>(
        min_of(seconds() / 2 / seconds_for(size), 0.8 * static_cast<double>(memory) / bytes));
    const Index rounds = min_of<Index>(affordable / data_.pictures, 8);
    return max_of<Index>(rounds > 0 ? rounds * data_.pictures : affordable, 1);
  }

  /// How many validation pictures of that size a tenth of the time pays for, but at least 8.
  [[nodiscard]] Index val_samples(Size size) const {
    const auto affordable = static_cast<Index>(0.1 * seconds() / seconds_for(size));
    return min_of(max_of<Index>(affordable, 8), data_.val_pictures);
  }

  /// The pixels that the light head can be trained on, once so many pictures have their features.
  [[nodiscard]] double head_pixels(Size size, Index pictures) const {
    const double left = seconds() - static_cast<double>(pictures) * seconds_for(size);
    const double each = 14e-6 * width_ / 384 + 1.2e-6 * static_cast<double>(data_.classes);
    return max_of(left, seconds() / 5) / each * static_cast<double>(patch_ * patch_);
  }
  /// The pixels that the whole network can be trained on, in crops of that size.
  [[nodiscard]] double fine_tuning_pixels(Size crop) const {
    return seconds() / (3.5 * seconds_for(crop)) * static_cast<double>(crop.area());
  }

 private:
  [[nodiscard]] double seconds() const { return 60 * budget_.core_minutes(); }
  /// At most `patches`, for each of so many pictures in that share of the time.
  [[nodiscard]] double affordable(double patches, Index pictures, double share) const {
    while (static_cast<double>(pictures) * seconds_for(patches) > share * seconds())
      patches *= 0.95;
    return patches;
  }
  [[nodiscard]] double patches_of(Size size) const {
    return static_cast<double>(size.area()) / static_cast<double>(patch_ * patch_);
  }
  /// Of a forward pass through twelve blocks: their linear layers, and attention.
  [[nodiscard]] double seconds_for(double patches) const {
    constexpr double flop_a_second = 80e9;
    return 12 * patches * width_ * (24 * width_ + 4 * patches) / flop_a_second;
  }
  [[nodiscard]] double seconds_for(Size size) const { return seconds_for(patches_of(size)); }

  double width_;
  Index patch_;
  RecipeData data_;
  RecipeBudget budget_;
};

}  // namespace encoding::detail::program::segment
