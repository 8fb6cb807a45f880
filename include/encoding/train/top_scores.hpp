#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <numeric>
#include <optional>
#include <span>
#include <vector>

#include "encoding/comm/host_collectives.hpp"
#include "encoding/core/error.hpp"
#include "encoding/core/portable.hpp"
#include "encoding/train/confusion.hpp"

namespace encoding {

/// A class, and its softmax for one image.
struct RankedClass {
  Index label = 0;
  double probability = 0;
};

namespace detail {

inline double log_sum_exp(std::span<const float> logits) {
  const double top = std::ranges::max(logits);
  double odds = 0;
  for (const float logit : logits) odds += std::exp(logit - top);
  if (!std::isfinite(odds)) throw Error("the network's scores are not finite; check its weights");
  return top + std::log(odds);
}

/// Whether class `a` ranks before class `b`. Of equal scores, the lower class comes first.
inline bool ranks_before(std::span<const float> logits, Index a, Index b) {
  return logits[a] > logits[b] || (logits[a] == logits[b] && a < b);
}

}  // namespace detail

/// One image's likeliest classes, the likeliest first.
inline std::vector<RankedClass> top_classes(std::span<const float> logits, Index most) {
  const double divisor = detail::log_sum_exp(logits);
  std::vector<Index> order(logits.size());
  std::iota(order.begin(), order.end(), 0);
  const auto end = order.begin() + min_of(most, std::ssize(order));
  std::partial_sort(order.begin(), end, order.end(),
                    [&](Index a, Index b) { return detail::ranks_before(logits, a, b); });
  std::vector<RankedClass> top;
  for (auto label = order.begin(); label != end; ++label) {
    top.push_back({*label, std::exp(logits[*label] - divisor)});
  }
  return top;
}

/// Top-1 and top-5 accuracy, as fractions, and the mean cross-entropy.
class TopScores {
 public:
  explicit TopScores(Index classes) : confusion_(classes) {}

  /// `logits` has a row for each label.
  void add(std::span<const float> logits, std::span<const std::int32_t> labels) {
    const Index classes = confusion_.classes();
    detail::require(std::ssize(logits) == classes * std::ssize(labels), logits.size(),
                    " logits are not ", classes, " for each of ", labels.size(), " labels");
    for (Index n = 0; const std::int32_t label : labels) {
      detail::require(label >= 0 && label < classes, "cannot score the label ", label,
                      ": the classes are 0-", classes - 1);
      const std::span<const float> own = logits.subspan(n++ * classes, classes);
      loss_ += detail::log_sum_exp(own) - own[label];
      const auto first = static_cast<std::int32_t>(std::ranges::max_element(own) - own.begin());
      confusion_.add({&label, 1}, {&first, 1});
      Index ahead = 0;
      for (Index c = 0; c < classes; ++c) ahead += detail::ranks_before(own, c, label) ? 1 : 0;
      if (ahead < 5) ++in_five_;
    }
  }

  /// Makes these the scores of all ranks' images.
  void sum_over(CommunicatorRef host) {
    confusion_.sum_over(host);
    sum_counts(host, {&in_five_, 1});
    const std::vector<double> losses = gather(host, loss_);
    loss_ = std::accumulate(losses.begin(), losses.end(), 0.0);
  }

  /// Each image's label against its likeliest class.
  [[nodiscard]] const Confusion& confusion() const { return confusion_; }
  [[nodiscard]] std::int64_t images() const { return confusion_.total(); }
  [[nodiscard]] std::int64_t images(Index label) const { return confusion_.labelled(label); }
  [[nodiscard]] double top1() const { return confusion_.accuracy(); }
  [[nodiscard]] double top5() const { return mean(static_cast<double>(in_five_)); }
  [[nodiscard]] double loss() const { return mean(loss_); }
  /// The top-1 of one class; none if it has no image.
  [[nodiscard]] std::optional<double> recall(Index label) const { return confusion_.recall(label); }

 private:
  [[nodiscard]] double mean(double sum) const {
    return sum / static_cast<double>(max_of<std::int64_t>(images(), 1));
  }

  Confusion confusion_;
  std::int64_t in_five_ = 0;
  double loss_ = 0;
};

}  // namespace encoding
