#pragma once

#include "encoding/autograd/tape.hpp"
#include "encoding/kernels/soft_cross_entropy.hpp"
#include "encoding/ops/pixel_loss.hpp"

namespace encoding {

/// The mean, over the rows of all ranks, of -sum(target * log softmax(logits)). The targets have
/// the logits' shape, and may be smoothed or mixed.
template <Backend B>
Variable soft_cross_entropy(Tape<B>& tape, const Variable& logits, const Tensor& targets) {
  Context<B>& context = tape.context();
  const Shape shape = logits.shape();
  detail::require(targets.shape() == shape && shape.channels > 0,
                  "soft_cross_entropy: the logits are ", shape, " but the targets ",
                  targets.shape());
  const Tensor slopes = context.clone(logits.value(), ElementType::float32);
  const Tensor wanted = context.dense(targets, ElementType::float32);
  const Tensor terms = context.empty(shape.with_channels(2));
  tape.backend().for_each(
      shape.rows(), detail::SoftCrossEntropy{slopes.mutable_data(), wanted.data(), shape.channels,
                                             terms.mutable_data()});
  const detail::GlobalMean mean(tape, terms);
  if (!tape.tracks(logits)) return mean.value;
  return tape.record(
      mean.value, [slopes, mean, input = tape.slot(logits)](Tape<B>& pass, const Tensor& d_loss) {
        pass.backend().map(slopes.shape(),
                           detail::MeanLossGradient{slopes.source(), mean.totals.data(),
                                                    d_loss.data(), pass.gradient(input)});
      });
}

}  // namespace encoding
