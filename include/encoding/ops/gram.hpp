#pragma once

// Products of each image's pixels with themselves and with a matrix. The results are fp32.

#include "encoding/autograd/tape.hpp"
#include "encoding/ops/matmul.hpp"
#include "encoding/ops/onnx/gram.hpp"

namespace encoding {

/// The mean products of each image's channels, X^T X / (H W C): {N, 1, C, C}.
template <Backend B>
Variable gram_matrix(Tape<B>& tape, const Variable& x) {
  Context<B>& context = tape.context();
  const Shape shape = x.shape();
  detail::require(shape.size().area() * shape.channels > 0, "gram_matrix: ", shape, " is empty");
  const float factor = 1 / static_cast<float>(shape.size().area() * shape.channels);
  const Tensor y = context.empty({shape.batch, 1, shape.channels, shape.channels});
  const detail::Factor pixels{x.source(), detail::pixels_as_rows(shape), false};
  detail::multiply(context, pixels.flipped(), pixels, y.sink(), y.shape());
  tape.backend().map(y.shape(), detail::Copy{y.source(), y.sink(), factor});
  tape.report(y, detail::onnx::GramRecord{}, x);
  if (!tape.tracks(x)) return y;
  return tape.record(
      y, [input = x.save(), factor, to_x = tape.slot(x)](Tape<B>& pass, const Tensor& dy) {
        pass.backend().map(dy.shape(), detail::Copy{dy.source(), dy.sink(), factor});
        const detail::Factor rows{input.get().source(), detail::pixels_as_rows(to_x->shape), false};
        for (const bool transposed : {false, true}) {
          detail::multiply(pass.context(), rows, {dy.source(), dy.shape(), transposed},
                           pass.gradient(to_x), rows.shape);
        }
      });
}

/// Each pixel, as a row, times its image's matrix. `matrices` is {N, 1, C, D}, or {1, 1, C, D} to
/// serve all images.
template <Backend B>
Variable times_matrix(Tape<B>& tape, const Variable& x, const Variable& matrices) {
  Context<B>& context = tape.context();
  const Shape shape = x.shape();
  const Shape stack = matrices.shape();
  detail::require((stack.batch == 1 || stack.batch == shape.batch) && stack.height == 1 &&
                      stack.width == shape.channels && shape.count() > 0 && stack.count() > 0,
                  "times_matrix: the input ", shape, " does not go with the matrices ", stack);
  const Tensor y = context.empty(shape.with_channels(stack.channels));
  return detail::matmul_into(tape, x, matrices, {}, y);
}

}  // namespace encoding
