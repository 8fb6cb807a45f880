#pragma once

#include "encoding/autograd/tape.hpp"
#include "encoding/kernels/rows.hpp"
#include "encoding/ops/onnx/layout.hpp"

namespace encoding {

/// The same elements in the same order (NHWC). It copies only a slice.
template <Backend B>
Variable reshape(Tape<B>& tape, const Variable& x, Shape shape) {
  Context<B>& context = tape.context();
  // An observer tells tensors apart by their memory.
  const Tensor y =
      (tape.observer() != nullptr ? context.clone(x.value(), x.type()) : context.dense(x.value()))
          .reshaped(shape);
  tape.report(y, detail::onnx::ReshapeRecord{}, x);
  if (!tape.tracks(x)) return y;
  return tape.record(y, [input = tape.slot(x)](Tape<B>& pass, const Tensor& dy) {
    pass.give(input, pass.context().dense(dy).reshaped(input->shape));
  });
}

/// {N, H, W, C} to {N, H, C, W}. It is meant for small tensors.
template <Backend B>
Variable transpose(Tape<B>& tape, const Variable& x) {
  const Shape shape = x.shape();
  const Tensor y =
      tape.context().empty({shape.batch, shape.height, shape.channels, shape.width}, x.type());
  tape.backend().map(y.shape(), detail::Transpose{x.source(), y.sink(), shape});
  tape.report(y, detail::onnx::TransposeRecord{}, x);
  if (!tape.tracks(x)) return y;
  return tape.record(y, [input = tape.slot(x)](Tape<B>& pass, const Tensor& dy) {
    pass.backend().map(input->shape,
                       detail::Transpose{dy.source(), pass.gradient(input), dy.shape()});
  });
}

}  // namespace encoding
