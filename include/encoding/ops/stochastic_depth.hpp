#pragma once

#include "encoding/ops/compute.hpp"
#include "encoding/ops/dropout.hpp"

namespace encoding {

/// Zeroes whole images of a residual branch while training, and scales the others by
/// 1 / (1 - rate). timm calls it drop path. The draws are keyed as `dropout`'s are.
template <Backend B>
Variable stochastic_depth(Tape<B>& tape, const Variable& x, float rate) {
  detail::require(rate >= 0 && rate < 1, "stochastic_depth: the rate is ", rate,
                  ", and must be at least 0 and below 1");
  if (!tape.drops() || rate == 0) return x;
  const Tensor ones = tape.context().empty({.batch = x.shape().batch});
  tape.backend().map(ones.shape(), detail::Fill{ones.sink(), 1});
  return compute(tape, x * dropout(tape, ones, {.rate = rate}));
}

}  // namespace encoding
