#pragma once

// What the losses on upsampled logits have in common.

#include <utility>

#include "encoding/autograd/tape.hpp"
#include "encoding/kernels/cross_entropy.hpp"
#include "encoding/kernels/presence.hpp"
#include "encoding/ops/labels.hpp"
#include "encoding/ops/logits.hpp"

namespace encoding::detail {

inline void check_class_weights(const char* loss, const Tensor& weights, Index classes) {
  if (weights) require_fp32_vector(loss, "class weights", weights, classes);
}

/// A mean over all ranks.
struct GlobalMean {
  Tensor totals;  // of the losses and of the weights
  Tensor value;

  /// Each row of `terms` is a loss and a weight.
  template <Backend B>
  GlobalMean(Tape<B>& tape, const Tensor& terms)
      : totals(tape.context().empty({.channels = 2})), value(tape.context().empty({})) {
    tape.backend().sum_rows(terms.shape(), 1, Sum{terms.source()}, totals.mutable_data());
    tape.world().all_reduce({totals.mutable_data(), 2});
    tape.backend().for_each(1, MeanLoss{totals.data(), value.mutable_data()});
  }

  /// The mean as a loss without a gradient.
  [[nodiscard]] Variable constant() const { return Variable(value).shared_as(Sharing::reduced); }
  /// The mean as a loss, with its backward function.
  template <Backend B, class Backward>
  Variable record(Tape<B>& tape, Backward backward) const {
    return tape.record(value, std::move(backward)).shared_as(Sharing::reduced);
  }
};

/// The mean of `terms`, as a loss on `logits`. `slopes` are the terms' gradients.
template <Backend B>
Variable record_mean_loss(Tape<B>& tape, const Variable& logits, const Tensor& terms,
                          const Tensor& slopes) {
  const GlobalMean mean(tape, terms);
  if (!tape.tracks(logits)) return mean.constant();
  return mean.record(
      tape, [mean, slopes, input = tape.slot(logits)](Tape<B>& pass, const Tensor& d_loss) {
        pass.backend().map(slopes.shape(), MeanLossGradient{slopes.source(), mean.totals.data(),
                                                            d_loss.data(), pass.gradient(input)});
      });
}

/// The pixels of each class in each image: {N, 1, 1, classes}, padded to whole packs.
template <Backend B>
Tensor count_labels(Context<B>& context, const Labels& labels) {
  const Shape shape = labels.shape().with_channels(round_up(labels.classes(), B::pack_width));
  Tensor counts = context.empty(shape.with_size({1, 1}));
  context.backend().sum_rows(shape, shape.batch, CountLabels{labels.data()}, counts.mutable_data());
  return counts;
}

/// Owns what a LabelledLogits points to, so that a backward function can keep it.
class PixelLoss {
 public:
  /// `name` is the loss's, for errors.
  template <Backend B>
  PixelLoss(Context<B>& context, const char* name, const Logits& logits, const Labels& labels,
            const Tensor& class_weights)
      : labels_(labels), class_weights_(class_weights), grid_(grid_of(logits)) {
    const Shape wanted = labels.shape().with_channels(labels.classes());
    require(logits.shape() == wanted, name, ": the logits are ", logits.shape(),
            " but the labels want ", wanted);
    check_class_weights(name, class_weights, labels.classes());
    padded_ = padded_logits(context, logits);
    log_divisors_ = context.empty(labels.shape());
  }

  [[nodiscard]] LabelledLogits input() const {
    return {padded_.data(), padded_.shape().channels, grid_, labels_.data(), class_weights_.data()};
  }
  /// {N, H, W, 1}
  [[nodiscard]] const Shape& pixels() const { return labels_.shape(); }
  /// The log of each labelled pixel's softmax divisor. The loss's first kernel writes them.
  [[nodiscard]] float* log_divisors() const { return log_divisors_.mutable_data(); }

  /// Gives the coarse logits their gradient. `rule` gives each pixel's, before the division by the
  /// mean's weights.
  template <Backend B, class Rule>
  void backward(Tape<B>& tape, const Rule& rule, const GlobalMean& mean, const Tensor& d_loss,
                const GradientSlot& coarse) const {
    if (grid_.keeps_size()) {
      return tape.backend().map(
          padded_.shape(),
          PixelGradient<Rule>{input(), log_divisors(), rule, mean.totals.data(), d_loss.data(),
                              tape.gradient(coarse), coarse->shape.channels});
    }
    const Shape cells = padded_.shape();
    const Tensor corner_sums = tape.context().empty(cells.with_channels(4 * cells.channels));
    tape.backend().map(
        cells, CellGradient<Rule>{input(), log_divisors(), rule, corner_sums.mutable_data()});
    tape.backend().map(coarse->shape,
                       GatherCornerSums{corner_sums.data(), cells.channels, coarse->shape,
                                        mean.totals.data(), d_loss.data(), tape.gradient(coarse)});
  }

 private:
  Labels labels_;
  Tensor class_weights_;
  Bilinear grid_;
  Tensor padded_;
  Tensor log_divisors_;
};

}  // namespace encoding::detail
