#pragma once

// Kernels that take a whole row for each index, in packs of W.

#include <cmath>

#include "encoding/core/shape.hpp"
#include "encoding/core/view.hpp"

namespace encoding::detail {

template <int W>
ENCODING_KERNEL float dot(const float* a, const float* b, Index count) {
  Pack<W> sums = 0;
  Index i = 0;
  for (; i + W <= count; i += W) sums += Pack<W>::load(a + i) * Pack<W>::load(b + i);
  float sum = sums.sum();
  for (; i < count; ++i) sum += a[i] * b[i];
  return sum;
}

template <int W>
struct RowDot {
  const float* a;
  const float* b;
  Index b_stride;  // 0 for one row that meets all of a's
  Index columns;
  float* products;

  ENCODING_KERNEL void operator()(Index row) const {
    products[row] = dot<W>(a + row * columns, b + row * b_stride, columns);
  }
};

/// The softmax of `factor` times each row, in place. The factor is positive.
template <int W>
struct RowSoftmax {
  float* values;
  Index columns;
  float factor;

  ENCODING_KERNEL void operator()(Index row) const {
    float* const own = values + row * columns;
    const Index packed = columns / W * W;
    Pack<W> tops = -HUGE_VALF;
    for (Index i = 0; i < packed; i += W) tops = max(Pack<W>::load(own + i), tops);
    float top = tops.largest();
    for (Index i = packed; i < columns; ++i) top = max_of(top, own[i]);

    Pack<W> sums = 0;
    for (Index i = 0; i < packed; i += W) {
      const Pack<W> odds = exp((Pack<W>::load(own + i) - top) * factor);
      odds.store(own + i);
      sums += odds;
    }
    float sum = sums.sum();
    for (Index i = packed; i < columns; ++i) sum += own[i] = expf((own[i] - top) * factor);

    for (Index i = 0; i < packed; i += W) share(Pack<W>::load(own + i), 1 / sum).store(own + i);
    for (Index i = packed; i < columns; ++i) own[i] = share(Pack<1>(own[i]), 1 / sum)[0];
  }

 private:
  /// Shares that count for nothing become 0: products of denormal numbers are slow on processors.
  template <int V>
  ENCODING_KERNEL static Pack<V> share(Pack<V> odds, float inverse_sum) {
    return where_greater(1e-18F, odds, 0, odds) * inverse_sum;
  }
};

/// Turns the gradient of RowSoftmax's output into that of its input, in place.
template <int W>
struct RowSoftmaxBackward {
  const float* shares;
  float* gradient;
  Index columns;
  float factor;

  ENCODING_KERNEL void operator()(Index row) const {
    const float* const p = shares + row * columns;
    float* const own = gradient + row * columns;
    const float expected = dot<W>(p, own, columns);
    Index i = 0;
    for (; i + W <= columns; i += W) {
      (Pack<W>::load(p + i) * (Pack<W>::load(own + i) - expected) * factor).store(own + i);
    }
    for (; i < columns; ++i) own[i] = p[i] * (own[i] - expected) * factor;
  }
};

}  // namespace encoding::detail
