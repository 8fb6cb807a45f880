#pragma once

#include "encoding/ops/compute.hpp"
#include "encoding/ops/slice.hpp"

namespace encoding {

/// (1 + s) x + b for each channel. `change` is {1, 1, 2, C}: a row of s, then a row of b.
template <Backend B>
Variable scale_shift(Tape<B>& tape, const Variable& x, const Variable& change) {
  const Index channels = x.shape().channels;
  const Shape wanted{.width = 2, .channels = channels};
  const Tensor& rows = change.value();
  detail::require(rows.shape() == wanted && rows.type() == ElementType::float32 && rows.is_dense(),
                  "scale_shift: the input ", x.shape(), " wants a dense fp32 change of ", wanted,
                  ", not ", rows.shape());
  const Variable gains = compute(tape, slice(tape, change, Axis::width, 0, 1) + 1);
  const Variable shifts = slice(tape, change, Axis::width, 1, 1);
  return compute(tape, x * gains + shifts, tape.context().empty(x.shape(), x.type()));
}

}  // namespace encoding
