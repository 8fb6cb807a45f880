#pragma once

#include "encoding/autograd/tape.hpp"
#include "encoding/kernels/cross_entropy.hpp"
#include "encoding/ops/labels.hpp"
#include "encoding/ops/logits.hpp"

namespace encoding {

struct CrossEntropyOptions {
  Tensor class_weights;  ///< an fp32 vector with a weight for each class; by default all are 1
};

/// The softmax cross-entropy of upsampled logits, averaged over the labelled pixels of all ranks.
/// Every rank gets the same value, and its own pixels' share of the gradient. With no labelled
/// pixel, both are 0.
template <Backend B>
Variable cross_entropy(Tape<B>& tape, const Logits& logits, const Labels& labels,
                       const CrossEntropyOptions& options = {}) {
  Context<B>& context = tape.context();
  const Shape pixels = labels.shape();
  const Tensor& class_weights = options.class_weights;
  detail::require(logits.shape() == pixels.with_channels(labels.classes()),
                  "cross_entropy: the logits are ", logits.shape(), " but the labels want ",
                  pixels.with_channels(labels.classes()));
  detail::require(!class_weights || (class_weights.shape() == Shape{.channels = labels.classes()} &&
                                     class_weights.type() == ElementType::float32),
                  "cross_entropy: the class weights ", class_weights.shape(),
                  " must be an fp32 vector of ", labels.classes());

  const Tensor padded = detail::padded_logits(context, logits);
  // A closure, so that the tensors behind these pointers live until the backward pass.
  const auto labelled = [padded, labels, class_weights, grid = detail::grid_of(logits)] {
    return detail::LabelledLogits{padded.data(), padded.shape().channels, grid, labels.data(),
                                  class_weights.data()};
  };
  const Tensor log_divisors = context.empty(pixels);
  const Tensor terms = context.empty(pixels.with_channels(2));
  const Tensor totals = context.empty({.channels = 2});
  const Tensor loss = context.empty({});
  tape.backend().map(pixels, detail::PixelCrossEntropy<B::pack_width>{
                                 labelled(), log_divisors.mutable_data(), terms.mutable_data()});
  tape.backend().sum_rows(terms.shape(), 1, detail::Sum{terms.source()}, totals.mutable_data());
  tape.world().all_reduce({totals.mutable_data(), 2});
  tape.backend().for_each(1, detail::MeanLoss{totals.data(), loss.mutable_data()});
  if (!tape.tracks(logits.coarse)) return loss;

  return tape.record(loss, [labelled, log_divisors, totals, cells = padded.shape(),
                            input = tape.slot(logits.coarse)](Tape<B>& pass, const Tensor& d_loss) {
    const Tensor corner_sums = pass.context().empty(cells.with_channels(4 * cells.channels));
    pass.backend().map(cells, detail::CellCrossEntropyGradient{labelled(), log_divisors.data(),
                                                               corner_sums.mutable_data()});
    pass.backend().map(
        input->shape, detail::GatherCornerSums{corner_sums.data(), cells.channels, input->shape,
                                               totals.data(), d_loss.data(), pass.gradient(input)});
  });
}

}  // namespace encoding
