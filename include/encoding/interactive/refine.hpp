#pragma once

// Backpropagating refinement: a search for the variables with which a prediction meets its clicks.

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "encoding/interactive/engine.hpp"
#include "encoding/interactive/lbfgs.hpp"

namespace encoding::detail {

/// The loss of one click's refinement, as `minimize_lbfgs` calls it.
template <ClickEngine Engine>
class RefinementLoss {
 public:
  /// `input` is what the engine was prepared with, but has all clicks.
  RefinementLoss(Engine& engine, const ClickInput& input, double threshold)
      : engine_(&engine),
        shape_{input.flip ? 2 : 1, input.size.height, input.size.width, 1},
        on_input_(refines_input(input.refinement)),
        threshold_(threshold) {
    mark(input.clicks, 0);
    if (input.flip) mark(mirrored(input.clicks, input.size.width), 1);
    for (std::vector<Index>* const pixels : {&positive_, &negative_}) {
      std::ranges::sort(*pixels);
      pixels->erase(std::unique(pixels->begin(), pixels->end()), pixels->end());
    }
  }

  /// A gradient of zero ends the search, and saves the backward pass.
  double operator()(std::span<const double> variables, std::span<double> gradient) {
    const std::vector<float> singles(variables.begin(), variables.end());
    std::vector<float> logits = engine_->forward(singles, true);
    std::vector<float> d_logits(logits.size());
    bool met = true;
    double loss = 0;
    for (const bool positive : {true, false}) {
      const std::vector<Index>& pixels = positive ? positive_ : negative_;
      const double share = 1 / (static_cast<double>(pixels.size()) + 1e-5);
      for (const Index pixel : pixels) {
        const double p = 1 / (1 + std::exp(-static_cast<double>(logits[pixel])));
        const double miss = positive ? p - 1 : p;
        loss += share * miss * miss;
        d_logits[pixel] += static_cast<float>(2 * share * miss * p * (1 - p));
        met = met && (positive ? p > threshold_ : p < threshold_);
      }
    }
    const Index count = std::ssize(singles);
    for (Index i = 0; i < count; ++i) loss += penalty(i, count) * singles[i] * singles[i];

    if (met || has_settled(logits)) {
      std::ranges::fill(gradient, 0);
    } else {
      const std::vector<float> slopes = engine_->backward(d_logits);
      for (Index i = 0; i < count; ++i)
        gradient[i] = slopes[i] + 2 * penalty(i, count) * singles[i];
    }
    if (best_logits_.empty() || loss < best_loss_) {
      best_loss_ = loss;
      best_logits_ = std::move(logits);
    }
    return loss;
  }

  /// The logits of the evaluation that had the least loss.
  [[nodiscard]] std::vector<float> best_logits() && { return std::move(best_logits_); }

 private:
  /// Each click stands for 3 x 3 pixels.
  void mark(const Clicks& clicks, Index copy) {
    for (const Click& click : clicks) {
      const Index row = std::llrint(click.y);
      const Index column = std::llrint(click.x);
      for (Index y = max_of<Index>(row - 1, 0); y < min_of(row + 2, shape_.height); ++y) {
        for (Index x = max_of<Index>(column - 1, 0); x < min_of(column + 2, shape_.width); ++x) {
          (click.positive ? positive_ : negative_).push_back(shape_.row(copy, y, x));
        }
      }
    }
  }

  /// The weight of a variable's square. An offset counts in each copy; a shift counts tenfold.
  [[nodiscard]] double penalty(Index variable, Index count) const {
    if (on_input_) return 1e-3 * static_cast<double>(shape_.batch);
    return variable < count / 2 ? 1e-3 : 1e-2;
  }

  /// Whether the mask is nearly that of the last evaluation with a gradient. If not, it takes that
  /// one's place.
  bool has_settled(std::span<const float> logits) {
    const auto least = static_cast<float>(std::log(threshold_ / (1 - threshold_)));
    std::vector<std::uint8_t> mask(logits.size());
    std::ranges::transform(logits, mask.begin(), [least](float logit) { return logit > least; });
    double overlaps = 0;
    double copies = 0;
    const Index area = shape_.size().area();
    for (Index first = 0; first < std::ssize(last_mask_); first += area) {
      Index both = 0;
      Index either = 0;
      for (Index i = first; i < first + area; ++i) {
        both += mask[i] & last_mask_[i];
        either += mask[i] | last_mask_[i];
      }
      if (either == 0) continue;
      overlaps += static_cast<double>(both) / static_cast<double>(either);
      ++copies;
    }
    if (overlaps > 0.99 * copies) return true;
    last_mask_ = std::move(mask);
    return false;
  }

  Engine* engine_;
  Shape shape_;
  bool on_input_;
  double threshold_;
  std::vector<Index> positive_;
  std::vector<Index> negative_;
  std::vector<std::uint8_t> last_mask_;
  std::vector<float> best_logits_;
  double best_loss_ = 0;
};

}  // namespace encoding::detail
