#pragma once

// The size at which a picture meets a network: the one that the network was trained at.

#include "encoding/data/augmentation.hpp"

namespace encoding {

/// How training resized its pictures, before its random zoom. By default they keep their size.
struct InputScale {
  /// A picture gets the largest size that fits in this, either way up. Empty for no resizing.
  Size frame{};
  Filter filter = Filter::bilinear;
  Size median{};  ///< of the training pictures' files; empty if that is not known

  /// The scale of training with `train_transform(augment)`.
  static InputScale of(const AugmentOptions& augment, Size median = {}) {
    if (augment.pipeline == Pipeline::mmseg) return {augment.scale.frame, Filter::opencv, median};
    if (augment.pipeline == Pipeline::patches)
      return {augment.scale.frame, Filter::bilinear, median};
    return {{augment.base_size, augment.base_size}, Filter::bilinear, median};
  }

  [[nodiscard]] bool resizes() const { return frame.area() > 0; }

  /// Network pixels for each of the file's, along a side, when a picture is fitted to the frame.
  [[nodiscard]] double ratio_for(Size picture) const {
    if (!resizes()) return 1;
    const auto ratio = [](Index room, Index side) {
      return static_cast<double>(room) / static_cast<double>(side);
    };
    return min_of(ratio(max_of(frame.height, frame.width), max_of(picture.height, picture.width)),
                  ratio(min_of(frame.height, frame.width), min_of(picture.height, picture.width)));
  }
  /// That ratio for a typical training picture. A larger scene is predicted at it.
  [[nodiscard]] double training_ratio() const { return median.area() > 0 ? ratio_for(median) : 1; }

  /// Whether fitting the picture shrinks it over four times more than training did.
  [[nodiscard]] bool shrinks_far_more(Size picture) const {
    return median.area() > 0 && 4 * ratio_for(picture) < training_ratio();
  }

  friend bool operator==(const InputScale&, const InputScale&) = default;
};

namespace detail {

inline Size size_at_ratio(Size size, double ratio) {
  return {rounded_side(static_cast<double>(size.height) * ratio),
          rounded_side(static_cast<double>(size.width) * ratio)};
}

}  // namespace detail
}  // namespace encoding
