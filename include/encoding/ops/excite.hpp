#pragma once

#include "encoding/ops/compute.hpp"

namespace encoding {

/// relu(x + x * sigmoid(scores)), with a score for each image and channel: {N, 1, 1, C}.
template <Backend B>
Variable excite(Tape<B>& tape, const Variable& x, const Variable& scores) {
  Context<B>& context = tape.context();
  const Shape shape = x.shape();
  detail::require(scores.shape() == shape.with_size({1, 1}), "excite: the scores ", scores.shape(),
                  " must have one value for each image and channel of ", shape);
  // A gain is positive, so it may follow the ReLU. The destinations choose the element types.
  const Variable gains = compute(tape, sigmoid(scores) + 1, context.empty(scores.shape()));
  return compute(tape, relu(x) * gains, context.empty(shape, x.type()));
}

}  // namespace encoding
