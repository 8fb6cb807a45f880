#pragma once

// Matrix products in fp32, as the three passes of a back end's pointwise convolution. A matrix is
// any tensor: its rows by its channels. They serve operations that take one large matrix at a time;
// ops/matmul.hpp has batches and strides.

#include <cstdint>

#include "encoding/autograd/context.hpp"
#include "encoding/kernels/rows.hpp"

namespace encoding::detail {

/// `count` rows of a dense tensor, from `first` on.
inline Tensor rows_of(const Tensor& dense, Index first, Index count) {
  const Index columns = dense.shape().channels;
  return dense.part(first * columns, {.width = count, .channels = columns});
}

inline Tensor rows_of_image(const Tensor& dense, Index image) {
  const Index area = dense.shape().size().area();
  return rows_of(dense, image * area, area);
}

/// The matrix as convolutions take it: dense, in fp32 and aligned. It is copied only if it is not.
template <Backend B>
Tensor operand(Context<B>& context, const Tensor& matrix) {
  const bool aligned = reinterpret_cast<std::uintptr_t>(matrix.data()) % 16 == 0;
  return aligned ? context.dense(matrix, ElementType::float32)
                 : context.clone(matrix, ElementType::float32);
}

inline Convolution pointwise(Index rows, Index in, Index out) {
  return {.input = {.width = rows, .channels = in}, .out_channels = out};
}

/// a b
template <Backend B>
Tensor times(Context<B>& context, const Tensor& a, const Tensor& b) {
  const Convolution product = pointwise(a.shape().rows(), b.shape().channels, b.shape().rows());
  context.count_flop(product.flop());
  Tensor result = context.empty(product.input);
  context.backend().convolve_backward_data(product, operand(context, a).source(),
                                           operand(context, b).data(), result.sink());
  return result;
}

/// a b^T
template <Backend B>
Tensor times_transposed(Context<B>& context, const Tensor& a, const Tensor& b) {
  const Convolution product = pointwise(a.shape().rows(), a.shape().channels, b.shape().rows());
  context.count_flop(product.flop());
  Tensor result = context.empty(product.output());
  context.backend().convolve(product, operand(context, a).source(), operand(context, b).data(),
                             result.sink(), ConvolutionTail{}, nullptr);
  return result;
}

/// a^T b
template <Backend B>
Tensor transposed_times(Context<B>& context, const Tensor& a, const Tensor& b) {
  const Convolution product = pointwise(a.shape().rows(), b.shape().channels, a.shape().channels);
  context.count_flop(product.flop());
  Tensor result = context.zeros({.width = a.shape().channels, .channels = b.shape().channels});
  context.backend().convolve_backward_weights(product, operand(context, b).source(),
                                              operand(context, a).source(), result.mutable_data());
  return result;
}

/// The product of each row of `a` with that of `b`, or with b's only row. Both are dense fp32.
template <Backend B>
Tensor row_dots(Context<B>& context, const Tensor& a, const Tensor& b) {
  const Index rows = a.shape().rows();
  const Index columns = a.shape().channels;
  Tensor products = context.empty({.channels = rows});
  context.backend().for_each(
      rows, RowDot<B::pack_width>{a.data(), b.data(), b.shape().rows() > 1 ? columns : 0, columns,
                                  products.mutable_data()});
  return products;
}

}  // namespace encoding::detail
