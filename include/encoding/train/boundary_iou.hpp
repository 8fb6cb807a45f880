#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "encoding/comm/host_collectives.hpp"
#include "encoding/core/shape.hpp"

namespace encoding {
namespace detail {

/// Whether each pixel lies within `reach` rows and columns of another label, or of the outside.
inline std::vector<bool> near_boundary(std::span<const std::int32_t> labels, Size size,
                                       Index reach) {
  // A pixel is interior if the square around it has one label. `stacked` counts, for each column,
  // the rows up to this one that have such a stretch of that label around the column.
  const Index side = 2 * reach + 1;
  std::vector<bool> near(labels.size(), true);
  std::vector<Index> stacked(size.width);
  for (Index y = 0; y < size.height; ++y) {
    const std::int32_t* const row = labels.data() + y * size.width;
    for (Index end = 0, stretch = 0; end < size.width; ++end) {
      stretch = end > 0 && row[end] == row[end - 1] ? stretch + 1 : 1;
      const Index x = end - reach;
      if (x < 0) continue;
      const bool continues = y > 0 && row[x - size.width] == row[x];
      stacked[x] = stretch < side ? 0 : (continues ? stacked[x] : 0) + 1;
      if (stacked[x] >= side) near[(y - reach) * size.width + x] = false;
    }
  }
  return near;
}

}  // namespace detail

/// Boundary IoU (Cheng et al., 2021): each class's IoU over only those of its pixels that lie near
/// its outline, in truth and in prediction. A large object's interior cannot carry it.
class BoundaryIou {
 public:
  explicit BoundaryIou(Index classes) : classes_(classes), counts_(2 * classes) {}

  /// How near: 2% of the picture's diagonal, and at least a pixel.
  static Index reach_for(Size size) {
    return max_of<Index>(1, std::llround(0.02 * std::hypot(size.height, size.width)));
  }

  /// Counts one picture. Pixels whose truth is -1 belong to no class in the prediction either.
  void add(Size size, std::span<const std::int32_t> truth,
           std::span<const std::int32_t> predicted) {
    detail::require(std::ssize(truth) == size.area() && predicted.size() == truth.size(),
                    "cannot score ", predicted.size(), " predictions against ", truth.size(),
                    " labels of a picture of ", size);
    std::vector<std::int32_t> guesses(truth.size());
    std::ranges::transform(
        truth, predicted, guesses.begin(),
        [](std::int32_t label, std::int32_t guess) { return label == -1 ? -1 : guess; });
    const std::vector<bool> in_truth = detail::near_boundary(truth, size, reach_for(size));
    const std::vector<bool> in_guess = detail::near_boundary(guesses, size, reach_for(size));
    for (Index i = 0; i < size.area(); ++i) {
      if (truth[i] == -1) continue;
      detail::require(min_of(truth[i], guesses[i]) >= 0 && max_of(truth[i], guesses[i]) < classes_,
                      "cannot score the label ", truth[i], " against the prediction ", guesses[i]);
      const bool is_shared = in_truth[i] && in_guess[i] && truth[i] == guesses[i];
      if (is_shared) ++counts_[truth[i]];
      if (in_truth[i]) ++counts_[classes_ + truth[i]];
      if (in_guess[i] && !is_shared) ++counts_[classes_ + guesses[i]];
    }
  }

  /// Adds up all ranks' counts. `host` serves host memory.
  void sum_over(CommunicatorRef host) { sum_counts(host, counts_); }

  /// Absent for a class that is in neither truth nor prediction.
  [[nodiscard]] std::optional<double> of(Index c) const {
    if (counts_[classes_ + c] == 0) return std::nullopt;
    return static_cast<double>(counts_[c]) / static_cast<double>(counts_[classes_ + c]);
  }
  /// Over the classes that have one.
  [[nodiscard]] double mean() const {
    double sum = 0;
    double present = 0;
    for (Index c = 0; c < classes_; ++c) {
      sum += of(c).value_or(0);
      present += of(c) ? 1 : 0;
    }
    return present > 0 ? sum / present : 0;
  }

 private:
  Index classes_;
  std::vector<std::int64_t> counts_;  // each class's intersection, and then each one's union
};

}  // namespace encoding
