#pragma once

#include <cmath>
#include <cstddef>
#include <vector>

#include "encoding/core/portable.hpp"

namespace encoding::detail {

/// Any number of values over steps, in bounded memory: neighbours are merged as they grow many.
class ChartCurve {
 public:
  static constexpr std::size_t most_stretches = 256;

  /// Consecutive values.
  struct Stretch {
    Index first_step = 0;
    Index last_step = 0;
    Index count = 0;
    double sum = 0;
    double low = 0;
    double high = 0;

    [[nodiscard]] double step() const { return static_cast<double>(first_step + last_step) / 2; }
    [[nodiscard]] double mean() const { return sum / static_cast<double>(count); }
    [[nodiscard]] Stretch joined(const Stretch& next) const {
      return {first_step,     next.last_step,        count + next.count,
              sum + next.sum, min_of(low, next.low), max_of(high, next.high)};
    }
  };

  /// Passes over a value that is not finite as a float, so that sums and ranges stay finite.
  void add(Index step, double value) {
    if (!(std::abs(value) < 1e39)) return;
    last_ = value;
    const Stretch single{step, step, 1, value, value, value};
    if (!stretches_.empty() && stretches_.back().count < width_) {
      stretches_.back() = stretches_.back().joined(single);
      return;
    }
    if (stretches_.size() == most_stretches) {
      for (std::size_t i = 0; i < most_stretches / 2; ++i) {
        stretches_[i] = stretches_[2 * i].joined(stretches_[2 * i + 1]);
      }
      stretches_.resize(most_stretches / 2);
      width_ *= 2;
    }
    stretches_.push_back(single);
  }

  [[nodiscard]] const std::vector<Stretch>& stretches() const { return stretches_; }
  /// How many values a full stretch has.
  [[nodiscard]] Index width() const { return width_; }
  [[nodiscard]] double last() const { return last_; }

 private:
  std::vector<Stretch> stretches_;
  Index width_ = 1;
  double last_ = 0;
};

}  // namespace encoding::detail
