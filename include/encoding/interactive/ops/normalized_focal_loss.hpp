#pragma once

#include "encoding/interactive/kernels/normalized_focal.hpp"
#include "encoding/ops/pixel_loss.hpp"

namespace encoding {

/// f-BRS's loss on one logit for each pixel, against the labels 0 and 1. A pixel whose label has
/// the probability q weighs (1 - q)^2, and each image's weights are scaled to average 1; that scale
/// is a constant to the gradient. `alpha` weighs the object and 1 - `alpha` the rest. It is the
/// mean over the images of all ranks.
template <Backend B>
Variable normalized_focal_loss(Tape<B>& tape, const Logits& logits, const Labels& labels,
                               float alpha = 0.5F) {
  Context<B>& context = tape.context();
  const Shape shape = labels.shape();
  detail::require(labels.classes() == 2 && logits.shape() == shape,
                  "normalized_focal_loss: the logits are ", logits.shape(), " and the labels have ",
                  labels.classes(), " classes, but it wants ", shape, " and 2");
  const Variable full = upsample(tape, logits);
  const Tensor slopes = context.empty(shape);
  const Tensor sums = context.empty({.width = shape.batch, .channels = 3});
  const Tensor factors = context.empty({.channels = shape.batch});
  const Tensor terms = context.empty({.width = shape.batch, .channels = 2});
  tape.backend().sum_rows(
      shape, shape.batch,
      detail::NormalizedFocalTerms{full.source(), labels.data(), alpha, slopes.mutable_data()},
      sums.mutable_data());
  tape.backend().for_each(
      shape.batch,
      detail::NormalizedFocalImages{sums.data(), factors.mutable_data(), terms.mutable_data()});
  const detail::GlobalMean mean(tape, terms);
  if (!tape.tracks(full)) return mean.constant();
  return mean.record(
      tape, [mean, slopes, factors, input = tape.slot(full)](Tape<B>& pass, const Tensor& d_loss) {
        pass.backend().map(slopes.shape(), detail::NormalizedFocalGradient{
                                               slopes.data(), factors.data(), mean.totals.data(),
                                               d_loss.data(), pass.gradient(input)});
      });
}

}  // namespace encoding
