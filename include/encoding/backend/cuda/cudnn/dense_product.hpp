#pragma once

// Large products of dense matrices as cuDNN's 1 x 1 convolutions, which reach the tensor cores.

#include "encoding/backend/cuda/cudnn/convolution.hpp"
#include "encoding/core/matrix_product.hpp"

namespace encoding::detail::gpu {

/// Whether each matrix repays a call of its own, and cuDNN can read it without a copy.
inline bool suits_convolutions(const MatrixProduct& product) {
  constexpr Index least_products = Index{1} << 24U;
  constexpr Index most_elements = 0x7FFFFFFF;
  const Index rows = product.rows;
  const Index columns = product.columns;
  const Index depth = product.depth;
  const ElementType type = product.a.rows.type;
  return rows * columns * depth >= least_products &&
         max_of(rows * columns, depth * max_of(rows, columns)) <= most_elements &&
         product.factor == 1 && ProductTerms::of(product).terms() == 1 &&
         !(product.transpose_a && product.transpose_b) &&
         product.a.rows.stride == (product.transpose_a ? rows : depth) &&
         product.b.rows.stride == (product.transpose_b ? depth : columns) &&
         product.c.rows.stride == columns && product.b.rows.type == type &&
         product.c.rows.type == type;
}

/// a b^T is a forward pass, a b a data gradient, and a^T b a weight gradient.
inline void multiply_by_convolutions(Convolutions& convolutions, const MatrixProduct& product) {
  const auto pointwise = [](Index pixels, Index in, Index out) {
    return Convolution{.input = {.width = pixels, .channels = in}, .out_channels = out};
  };
  const ProductTerms terms = ProductTerms::of(product);
  for (Index result = 0; result < terms.results(); ++result) {
    const ProductTerms::Offsets at = terms.offsets(product, result, 0);
    const Source a = advanced(product.a.rows, at.a);
    const Source b = advanced(product.b.rows, at.b);
    const Sink c = advanced(product.c.rows, at.c);
    if (product.transpose_b) {
      convolutions.forward(pointwise(product.rows, product.depth, product.columns), a, b, c, {},
                           nullptr);
    } else if (product.transpose_a) {
      convolutions.backward_weights(pointwise(product.depth, product.columns, product.rows), b, a,
                                    c);
    } else {
      convolutions.backward_data(pointwise(product.rows, product.columns, product.depth), a, b, c);
    }
  }
}

}  // namespace encoding::detail::gpu
