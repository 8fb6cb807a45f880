#pragma once

#include "encoding/autograd/tape.hpp"
#include "encoding/kernels/scale_shift.hpp"
#include "encoding/ops/onnx/scale_shift.hpp"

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
  const Tensor y = tape.context().empty(x.shape(), x.type());
  tape.backend().map(y.shape(),
                     detail::ScaleShift{x.source(), rows.data(), rows.data() + channels, y.sink()});
  tape.report(y, detail::onnx::ScaleShiftRecord{}, x, change);
  if (!tape.tracks(x, change)) return y;
  return tape.record(y, [rows, saved = x.save(), input = tape.slot(x),
                         to_change = tape.slot(change)](Tape<B>& pass, const Tensor& dy) {
    const Tensor sums = pass.context().empty(rows.shape());
    pass.backend().sum_rows(dy.shape(), 1,
                            detail::ScaleShiftBackward{saved.get().source(), rows.data(),
                                                       dy.source(), pass.gradient(input)},
                            sums.mutable_data());
    pass.give(to_change, sums);
  });
}

}  // namespace encoding
