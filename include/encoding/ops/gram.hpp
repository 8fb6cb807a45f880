#pragma once

// Products of each image's pixels with themselves and with a matrix. The results are fp32.

#include "encoding/autograd/tape.hpp"
#include "encoding/ops/matrix.hpp"
#include "encoding/ops/onnx/gram.hpp"

namespace encoding {

/// The mean products of each image's channels, X^T X / (H W C): {N, 1, C, C}.
template <Backend B>
Variable gram_matrix(Tape<B>& tape, const Variable& x) {
  using detail::rows_of_image;
  Context<B>& context = tape.context();
  const Shape shape = x.shape();
  detail::require(shape.size().area() * shape.channels > 0, "gram_matrix: ", shape, " is empty");
  const float factor = 1 / static_cast<float>(shape.size().area() * shape.channels);
  const Tensor input = context.dense(x.value());
  const Tensor y = context.empty({shape.batch, 1, shape.channels, shape.channels});
  for (Index image = 0; image < shape.batch; ++image) {
    const Tensor pixels = rows_of_image(input, image);
    const Tensor products = detail::transposed_times(context, pixels, pixels);
    tape.backend().map(products.shape(),
                       detail::Copy{products.source(), rows_of_image(y, image).sink(), factor});
  }
  tape.report(y, detail::onnx::GramRecord{}, x);
  if (!tape.tracks(x)) return y;
  return tape.record(
      y, [input, factor, to_x = tape.slot(x)](Tape<B>& pass, const Tensor& gradient) {
        Context<B>& own = pass.context();
        const Tensor dy = own.dense(gradient);
        const Tensor dx = own.zeros(input.shape());
        for (Index image = 0; image < dy.shape().batch; ++image) {
          const Tensor pixels = rows_of_image(input, image);
          const Tensor upstream = rows_of_image(dy, image);
          for (const Tensor& part : {detail::times(own, pixels, upstream),
                                     detail::times_transposed(own, pixels, upstream)}) {
            pass.backend().map(
                part.shape(),
                detail::Copy{part.source(), detail::adding_to(rows_of_image(dx, image)), factor});
          }
        }
        pass.give(to_x, dx);
      });
}

/// Each pixel, as a row, times its image's matrix. `matrices` is {N, 1, C, D}, or {1, 1, C, D} to
/// serve all images.
template <Backend B>
Variable times_matrix(Tape<B>& tape, const Variable& x, const Variable& matrices) {
  using detail::rows_of_image;
  Context<B>& context = tape.context();
  const Shape shape = x.shape();
  const Shape stack = matrices.shape();
  detail::require((stack.batch == 1 || stack.batch == shape.batch) && stack.height == 1 &&
                      stack.width == shape.channels && shape.count() > 0 && stack.count() > 0,
                  "times_matrix: the input ", shape, " does not go with the matrices ", stack);
  const Tensor input = context.dense(x.value());
  const Tensor right = context.dense(matrices.value());
  const Tensor y = context.empty(shape.with_channels(stack.channels));
  for (Index image = 0; image < shape.batch; ++image) {
    const Tensor product = detail::times(context, rows_of_image(input, image),
                                         rows_of_image(right, image % stack.batch));
    tape.backend().map(product.shape(),
                       detail::Copy{product.source(), rows_of_image(y, image).sink()});
  }
  tape.report(y, detail::onnx::TimesMatrixRecord{}, x, matrices);
  if (!tape.tracks(x, matrices)) return y;
  return tape.record(y, [input, right, to_x = tape.slot(x), to_matrices = tape.slot(matrices)](
                            Tape<B>& pass, const Tensor& gradient) {
    Context<B>& own = pass.context();
    const Tensor dy = own.dense(gradient);
    const Tensor dx = to_x ? own.zeros(input.shape()) : Tensor();
    const Tensor d_right = to_matrices ? own.zeros(right.shape()) : Tensor();
    const auto add_to = [&](const Tensor& sum, const Tensor& part) {
      pass.backend().map(part.shape(), detail::Copy{part.source(), detail::adding_to(sum)});
    };
    for (Index image = 0; image < dy.shape().batch; ++image) {
      const Index matrix = image % right.shape().batch;
      const Tensor upstream = rows_of_image(dy, image);
      if (dx) {
        add_to(rows_of_image(dx, image),
               detail::times_transposed(own, upstream, rows_of_image(right, matrix)));
      }
      if (d_right) {
        add_to(rows_of_image(d_right, matrix),
               detail::transposed_times(own, rows_of_image(input, image), upstream));
      }
    }
    pass.give(to_x, dx);
    pass.give(to_matrices, d_right);
  });
}

}  // namespace encoding
