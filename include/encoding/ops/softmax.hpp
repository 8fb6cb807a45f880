#pragma once

#include "encoding/autograd/tape.hpp"
#include "encoding/kernels/softmax.hpp"
#include "encoding/ops/onnx/softmax.hpp"

namespace encoding {
namespace detail {

template <Backend B>
Variable softmax_or_log(Tape<B>& tape, const Variable& x, bool is_log) {
  const Shape shape = x.shape();
  require(x.type() != ElementType::int32, "softmax: the input ", shape,
          " is int32; convert it to float32 or bfloat16");
  const Tensor y = tape.context().empty(shape, x.type());
  tape.backend().for_each_row(shape,
                              Softmax<B::pack_width>{x.source(), y.sink(), shape.channels, is_log});
  tape.report(y, onnx::SoftmaxRecord{is_log}, x);
  if (!tape.tracks(x)) return y;
  return tape.record(y, [y, is_log, input = tape.slot(x)](Tape<B>& pass, const Tensor& dy) {
    pass.backend().for_each_row(
        y.shape(), SoftmaxGradient<B::pack_width>{y.source(), dy.source(), pass.gradient(input),
                                                  y.shape().channels, is_log});
  });
}

}  // namespace detail

/// The softmax over the channels of each pixel. For another axis, `permute` first.
template <Backend B>
Variable softmax(Tape<B>& tape, const Variable& x) {
  return detail::softmax_or_log(tape, x, false);
}

/// The logarithm of `softmax`, which stays finite where that is 0.
template <Backend B>
Variable log_softmax(Tape<B>& tape, const Variable& x) {
  return detail::softmax_or_log(tape, x, true);
}

}  // namespace encoding
