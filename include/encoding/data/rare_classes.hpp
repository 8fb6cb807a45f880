#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <numeric>
#include <optional>
#include <vector>

#include "encoding/data/dataset.hpp"

namespace encoding::detail {

/// Draws values, each with a chance in proportion to its weight.
class WeightedChoice {
 public:
  void add(Index value, double weight) {
    values_.push_back(value);
    sums_.push_back(weight + (sums_.empty() ? 0 : sums_.back()));
  }
  [[nodiscard]] bool empty() const { return values_.empty(); }
  Index operator()(Random& random) const {
    return values_[std::ranges::lower_bound(sums_, random.uniform(0, sums_.back())) -
                   sums_.begin()];
  }

 private:
  std::vector<Index> values_;
  std::vector<double> sums_;
};

/// For `AugmentOptions::rare_crops`: draws a class, rare ones most, and a picture that has it.
class RareClasses {
 public:
  struct Draw {
    std::uint16_t label;
    Index place;  ///< of the picture, among those that were given
  };

  /// It never draws.
  RareClasses() = default;
  /// It draws on `share` of the calls. The data must have been opened with its check.
  RareClasses(const SegmentationData& data, const std::vector<Index>& pictures, double share)
      : share_(share), places_with_(data.class_count()) {
    // Rarer classes count as having this share, so that a few stray pixels do not take every draw.
    constexpr double least_share = 0.002;
    for (Index place = 0; place < std::ssize(pictures); ++place) {
      for (const auto& [label, pixels] : data.classes_in(pictures[place])) {
        places_with_[label].add(place, std::sqrt(static_cast<double>(pixels)));
      }
    }
    const std::vector<Index>& pixels = data.info().pixels_per_class;
    const double total = std::accumulate(pixels.begin(), pixels.end(), 0.0);
    for (Index label = 0; label < std::ssize(pixels); ++label) {
      if (places_with_[label].empty()) continue;
      const double own = static_cast<double>(pixels[label]) / total;
      classes_.add(label, 1 / std::sqrt(max_of(own, least_share)));
    }
  }

  std::optional<Draw> operator()(Random& random) const {
    if (classes_.empty() || !random.chance(share_)) return std::nullopt;
    const Index label = classes_(random);
    return Draw{static_cast<std::uint16_t>(label), places_with_[label](random)};
  }

 private:
  double share_ = 0;
  WeightedChoice classes_;
  std::vector<WeightedChoice> places_with_;  // for each class
};

}  // namespace encoding::detail
