#pragma once

// A fixed set of augmented pictures, for training that cannot afford new ones at every step.

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "encoding/data/augmentation.hpp"
#include "encoding/data/dataset.hpp"
#include "encoding/data/rare_classes.hpp"
#include "encoding/data/sampler.hpp"

namespace encoding::detail {

/// The views of a split come in rounds, with one of each picture. The first round shows the
/// pictures as they are, the next ones their mirror images, and further ones have a random zoom,
/// colours and rotation too. A view depends only on the seed and its number.
class PictureViews {
 public:
  /// A view of a picture with more pixels than a square of this side is a random part of it.
  static constexpr Index largest_square = 1024;

  /// `count` is rounded down to whole rounds; 0 gives the plain pictures and their mirror images.
  /// With fewer views than pictures, evenly spaced pictures get one.
  PictureViews(SegmentationData data, const AugmentOptions& options, Index count,
               std::uint64_t seed)
      : data_(std::move(data)), options_(options), key_(RandomKey(seed).fork("views")) {
    for (const double vertical : {0.0, 1.0}) {
      for (const double horizontal : {0.0, 1.0}) {
        if (allows(options.flip.horizontal, horizontal) && allows(options.flip.vertical, vertical))
          flips_.push_back({horizontal, vertical});
      }
    }
    if (count == 0) count = data_.size() * std::ssize(flips_);
    pictures_ = evenly_spaced(min_of(count, data_.size()), data_.size());
    rounds_ = count / pictures();
    if (options.rare_crops > 0) rare_ = RareClasses(data_, pictures_, options.rare_crops);
  }

  [[nodiscard]] Index size() const { return rounds_ * pictures(); }
  /// How many pictures have a view.
  [[nodiscard]] Index pictures() const { return std::ssize(pictures_); }
  [[nodiscard]] const std::string& name(Index view) const { return data_.name(picture_of(view)); }

  /// A view, with the class that its crop is to hold, if any.
  struct Choice {
    Index view = 0;
    std::optional<std::uint16_t> wanted{};
  };
  /// A random view of picture `index`, which wraps around, or of another that has a rare class.
  [[nodiscard]] Choice choose(Index index, Random& random) const {
    const std::optional<RareClasses::Draw> rare = rare_(random);
    const Index place = rare ? rare->place : index % pictures();
    return {random.integer(0, rounds_ - 1) * pictures() + place,
            rare ? std::optional(rare->label) : std::nullopt};
  }

  /// The view, stretched a little so that its sides are multiples of `unit`.
  [[nodiscard]] Sample load(Index view, Index unit) const {
    const Sample picture = data_.load(picture_of(view));
    require_aligned(picture);
    Random random(key_.fork(view));
    const Index round = view / pictures();
    const bool is_plain = round < std::ssize(flips_);
    FitFrame scale = options_.scale;
    if (is_plain)
      scale.min_ratio = scale.max_ratio = std::clamp(1.0, scale.min_ratio, scale.max_ratio);
    const Size own = picture.mask.size;
    const Size zoomed = randomly_zoomed(own, picture.scaled_as, scale, random);
    const Size size{round_up(zoomed.height, unit), round_up(zoomed.width, unit)};
    const Index side = round_up(largest_square, unit);
    const Size part = size.area() <= side * side ? size : Size{side, side};
    Sample sample = resized(picture, size, place_patch(own, size, part, std::nullopt, random));
    sample = flips_[round % std::ssize(flips_)](std::move(sample), random);
    if (is_plain) return sample;
    return compose(color_transform(options_), options_.rotation)(std::move(sample), random);
  }

 private:
  /// Whether a flip with that probability can have the outcome, which is 0 or 1.
  static bool allows(double probability, double outcome) { return probability != 1 - outcome; }
  [[nodiscard]] Index picture_of(Index view) const { return pictures_[view % pictures()]; }

  SegmentationData data_;
  AugmentOptions options_;
  RandomKey key_;
  std::vector<RandomFlip> flips_;  // Each is certain.
  std::vector<Index> pictures_;
  Index rounds_ = 0;
  RareClasses rare_;
};

}  // namespace encoding::detail
