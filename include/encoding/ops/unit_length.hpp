#pragma once

#include "encoding/autograd/tape.hpp"
#include "encoding/kernels/unit_length.hpp"
#include "encoding/ops/matrix.hpp"
#include "encoding/ops/onnx/unit_length.hpp"

namespace encoding {

/// Divides each pixel's channels by their L2 norm, or by 1e-8 if that is more. The result is fp32.
template <Backend B>
Variable unit_length(Tape<B>& tape, const Variable& x) {
  Context<B>& context = tape.context();
  const Tensor input = context.dense(x.value(), ElementType::float32);
  const Tensor squares = detail::row_dots(context, input, input);
  const Tensor y = context.empty(x.shape());
  tape.backend().map(y.shape(), detail::UnitLength{input.source(), squares.data(), y.sink()});
  tape.report(y, detail::onnx::UnitLengthRecord{}, x);
  if (!tape.tracks(x)) return y;
  return tape.record(y, [y, squares, to_x = tape.slot(x)](Tape<B>& pass, const Tensor& gradient) {
    const Tensor dy = pass.context().dense(gradient, ElementType::float32);
    const Tensor along = detail::row_dots(pass.context(), y, dy);
    pass.backend().map(
        y.shape(), detail::UnitLengthBackward{y.source(), dy.source(), squares.data(), along.data(),
                                              pass.gradient(to_x)});
  });
}

}  // namespace encoding
