#pragma once

#include <cstddef>
#include <cstdint>
#include <numeric>
#include <optional>
#include <span>
#include <vector>

#include "encoding/comm/host_collectives.hpp"
#include "encoding/core/error.hpp"
#include "encoding/core/portable.hpp"

namespace encoding {

/// Exact counts of true against predicted classes, and the scores that follow from them. A score
/// is absent for a class that gives it nothing to divide by, and means leave such classes out.
class Confusion {
 public:
  /// With more classes than this, only the diagonal and the sums of rows and columns are kept.
  static constexpr Index most_matrix_classes = 2048;

  explicit Confusion(Index classes, bool keep_matrix = true)
      : classes_(classes), has_matrix_(keep_matrix && classes <= most_matrix_classes) {
    detail::require(classes > 0, "a confusion matrix cannot have ", classes, " classes");
    counts_.resize(3 * classes + (has_matrix() ? classes * classes : 0));
  }

  /// Counts each pair whose truth is not -1.
  void add(std::span<const std::int32_t> truth, std::span<const std::int32_t> predicted) {
    detail::require(truth.size() == predicted.size(), "cannot score ", predicted.size(),
                    " predictions against ", truth.size(), " labels");
    // Neighbouring pixels are mostly alike, so whole runs are counted at once.
    for (std::size_t first = 0, end = 0; first < truth.size(); first = end) {
      while (end < truth.size() && truth[end] == truth[first] &&
             predicted[end] == predicted[first]) {
        ++end;
      }
      if (truth[first] != -1) add_run(truth[first], predicted[first], end - first);
    }
  }

  /// Adds up all ranks' counts. `host` serves host memory.
  void sum_over(CommunicatorRef host) { sum_counts(host, counts_); }

  [[nodiscard]] Index classes() const { return classes_; }
  [[nodiscard]] bool has_matrix() const { return has_matrix_; }
  /// How often the class `truth` was predicted as each class.
  [[nodiscard]] std::span<const std::int64_t> row(Index truth) const {
    detail::require(has_matrix(), "no confusion matrix was kept of these ", classes_,
                    " classes; one is kept for at most ", most_matrix_classes);
    return part(3 + truth);
  }
  /// The labelled pixels.
  [[nodiscard]] std::int64_t total() const { return sum(actual()); }
  /// The pixels whose true class is `c`.
  [[nodiscard]] std::int64_t labelled(Index c) const { return actual()[c]; }

  [[nodiscard]] double accuracy() const { return share(sum(hits()), total()).value_or(0); }
  [[nodiscard]] std::optional<double> recall(Index c) const {
    return share(hits()[c], actual()[c]);
  }
  [[nodiscard]] std::optional<double> precision(Index c) const {
    return share(hits()[c], guessed()[c]);
  }
  [[nodiscard]] std::optional<double> iou(Index c) const {
    return share(hits()[c], actual()[c] + guessed()[c] - hits()[c]);
  }
  [[nodiscard]] std::optional<double> dice(Index c) const {
    return share(2 * hits()[c], actual()[c] + guessed()[c]);
  }
  /// The classes that are in the truth, but in no prediction.
  [[nodiscard]] std::vector<Index> never_predicted() const {
    std::vector<Index> missed;
    for (Index c = 0; c < classes_; ++c) {
      if (actual()[c] > 0 && guessed()[c] == 0) missed.push_back(c);
    }
    return missed;
  }
  [[nodiscard]] double mean_iou() const { return mean(&Confusion::iou); }
  [[nodiscard]] double mean_dice() const { return mean(&Confusion::dice); }

  friend bool operator==(const Confusion&, const Confusion&) = default;

 private:
  using Counts = std::span<const std::int64_t>;

  [[nodiscard]] Counts part(Index number) const {
    return Counts(counts_).subspan(number * classes_, classes_);
  }
  [[nodiscard]] Counts hits() const { return part(0); }
  [[nodiscard]] Counts actual() const { return part(1); }
  [[nodiscard]] Counts guessed() const { return part(2); }

  void add_run(Index truth, Index predicted, std::int64_t length) {
    detail::require(min_of(truth, predicted) >= 0 && max_of(truth, predicted) < classes_,
                    "cannot score the label ", truth, " against the prediction ", predicted,
                    ": the classes are 0-", classes_ - 1);
    if (truth == predicted) counts_[truth] += length;
    counts_[classes_ + truth] += length;
    counts_[2 * classes_ + predicted] += length;
    if (has_matrix()) counts_[(3 + truth) * classes_ + predicted] += length;
  }

  static std::int64_t sum(Counts counts) {
    return std::accumulate(counts.begin(), counts.end(), std::int64_t{0});
  }
  static std::optional<double> share(std::int64_t some, std::int64_t all) {
    if (all == 0) return std::nullopt;
    return static_cast<double>(some) / static_cast<double>(all);
  }
  [[nodiscard]] double mean(std::optional<double> (Confusion::*score)(Index) const) const {
    double scores = 0;
    double count = 0;
    for (Index c = 0; c < classes_; ++c) {
      if (const std::optional<double> own = (this->*score)(c)) {
        scores += *own;
        ++count;
      }
    }
    return count > 0 ? scores / count : 0;
  }

  Index classes_;
  bool has_matrix_;
  std::vector<std::int64_t> counts_;
};

}  // namespace encoding
