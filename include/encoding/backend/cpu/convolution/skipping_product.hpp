#pragma once

// A matrix product that skips the zeros of A, of which a ReLU leaves many. One row of A at a time
// meets a strip of B that stays in the L1 cache. The terms are added in `multiply_tile`'s order.

#include <array>
#include <bit>
#include <cstdint>

#include "encoding/backend/cpu/convolution/product.hpp"

namespace encoding::detail {

inline constexpr int strip_packs = 8;  // enough sums to hide the latency of a multiply-add
inline constexpr Index strip_columns = Index{strip_packs} * simd_width;
/// A strip takes half of the smallest L1 cache in use, 32 KiB.
inline constexpr Index strip_depth = simd_width == 16 ? 32 : 64;

/// Bit k is set if element k of a row is not zero.
using Marks = std::uint64_t;

/// Element (i, k) is at `values[i * RowPitch + k * StepPitch]`.
template <Index RowPitch, Index StepPitch>
struct MarkedRows {
  const float* values;
  const Marks* marks;
  Index rows;
};

using StripRow = std::array<Vector, strip_packs>;

/// Rows of `strip_columns` sums, which a product may continue.
struct StripSums {
  float* data;
  bool are_started;

  ENCODING_INLINE void operator()(Index row, const StripRow& values) const {
    ENCODING_UNROLL
    for (Index j = 0; j < strip_packs; ++j)
      values[j].store(data + row * strip_columns + j * simd_width);
  }
};

/// Keeps the compiler from folding a pointer into indexed addresses, which cost Intel's
/// multiply-adds a second micro-operation.
ENCODING_INLINE void keep_in_register(const float*& pointer) { asm("" : "+r"(pointer)); }

/// Calls `store(row, values)` with `sums` plus A times the strip of panels at `b`.
template <Index RowPitch, Index StepPitch, class Store>
__attribute__((flatten, noinline)) void multiply_strip(MarkedRows<RowPitch, StepPitch> a,
                                                       const float* b, Index panel_pitch,
                                                       StripSums sums, Lookahead::Lines soon,
                                                       const Store& shared_store) {
  const Store store = shared_store;
  const Index share = ceil_div(std::ssize(soon), a.rows);
  auto line = soon.begin();
  for (Index i = 0; i < a.rows; ++i) {
    for (Index n = 0; n < share && line != soon.end(); ++n) Lookahead::fetch(*line++);
    StripRow row;
    ENCODING_UNROLL
    for (Index j = 0; j < strip_packs; ++j) {
      row[j] = sums.are_started ? Vector::load(sums.data + i * strip_columns + j * simd_width) : 0;
    }
    const float* const factors = a.values + i * RowPitch;
    for (Marks left = a.marks[i]; left != 0; left &= left - 1) {
      const Index k = std::countr_zero(left);
      const float factor = factors[k * StepPitch];
      const float* panel = b + k * tile_columns;
      ENCODING_UNROLL
      for (Index j = 0; j < strip_packs; j += tile_packs, panel += panel_pitch) {
        keep_in_register(panel);
        ENCODING_UNROLL
        for (Index n = 0; n < tile_packs; ++n) {
          row[j + n] = FloatProducts::add(row[j + n], factor, Vector::load(panel + n * simd_width));
        }
      }
    }
    store(i, row);
  }
}

}  // namespace encoding::detail
