#pragma once

#include "encoding/autograd/tape.hpp"
#include "encoding/kernels/excite.hpp"
#include "encoding/ops/onnx/elementwise.hpp"

namespace encoding {

/// relu(x + x * sigmoid(scores)), with a score for each image and channel: {N, 1, 1, C}.
template <Backend B>
Variable excite(Tape<B>& tape, const Variable& x, const Variable& scores) {
  Context<B>& context = tape.context();
  const Shape shape = x.shape();
  detail::require(scores.shape() == shape.with_size({1, 1}), "excite: the scores ", scores.shape(),
                  " must have one value for each image and channel of ", shape);
  const Tensor gains = context.empty(scores.shape());
  tape.backend().map(gains.shape(), detail::ExcitationGain{scores.source(), gains.sink()});
  const Tensor y = context.empty(shape, x.type());
  tape.backend().map(shape, detail::Excite{x.source(), gains.source(), y.sink()});
  tape.report(y, detail::onnx::ExciteRecord{}, x, scores);
  if (!tape.tracks(x, scores)) return y;
  return tape.record(y, [gains, saved = x.save(), input = tape.slot(x),
                         to_scores = tape.slot(scores)](Tape<B>& pass, const Tensor& dy) {
    const Tensor sums = pass.context().empty(gains.shape());
    pass.backend().sum_rows(dy.shape(), dy.shape().batch,
                            detail::ExciteBackward{saved.get().source(), gains.source(),
                                                   dy.source(), pass.gradient(input)},
                            sums.mutable_data());
    pass.give(to_scores, sums);
  });
}

}  // namespace encoding
