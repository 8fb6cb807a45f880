#pragma once

// Sparse convolutions as one matrix product for each tap, over only the rows that it joins.

#include <algorithm>
#include <array>
#include <cstdint>

#include "encoding/backend/cpu/convolution/correlation.hpp"
#include "encoding/core/sparse_convolution.hpp"

namespace encoding::detail {

/// The outputs of a block for which one tap is active, and their inputs.
struct ActivePairs {
  static constexpr Index block_rows = 384;
  std::array<std::int32_t, block_rows> inputs{};
  std::array<std::int32_t, block_rows> outputs{};
  Index count = 0;

  void find(const SparseConvolution& convolution, Index tap, Index first) {
    const Index end = std::min(first + block_rows, convolution.rows);
    Index found = 0;
    for (Index row = first; row < end; ++row) {
      const Index source = convolution.source(tap, row);
      inputs[found] = static_cast<std::int32_t>(source);
      outputs[found] = static_cast<std::int32_t>(row);
      found += source >= 0 ? 1 : 0;
    }
    count = found;
  }
};

/// A row-major matrix, whose columns are whole packs, as the B of a product.
inline Panels plain_panels(const float* matrix, Index rows, Index columns) {
  return {matrix, tile_columns, rows, columns, columns};
}

/// `count` floats, and zeros up to the end of their last pack.
ENCODING_INLINE void copy_to_packs(const float* from, Index count, float* to) {
  Index i = 0;
  for (; i + simd_width <= count; i += simd_width) Vector::load(from + i).store(to + i);
  if (i == count) return;
  Vector(0).store(to + i);
  for (; i < count; ++i) to[i] = from[i];
}

/// A task owns a block of outputs, whose sums stay in the cache while the taps pass by. The product
/// reads its inputs where they lie.
inline void convolve_sparse(const ThreadsAndScratch& resources,
                            const SparseConvolution& convolution, const float* x,
                            const float* weights, float* y) {
  constexpr Index block_rows = ActivePairs::block_rows;
  const Index in = convolution.in;
  const Index out = convolution.out;
  const Index pitch = round_up(out, simd_width);
  const Scratch filter(resources, convolution.taps * in * pitch);
  for (Index row = 0; row < convolution.taps * in; ++row) {
    copy_to_packs(weights + row * out, out, filter.data() + row * pitch);
  }
  const Index own_floats = (block_rows + tile_rows) * pitch;
  const Scratch scratch(resources, resources.threads * own_floats);

  parallel_for(
      resources.threads, ceil_div(convolution.rows, block_rows), [&](Index task, int thread) {
        const Index first = task * block_rows;
        const Index rows = std::min(block_rows, convolution.rows - first);
        float* const sums = scratch.data() + thread * own_floats;
        float* const tile = sums + block_rows * pitch;
        std::fill_n(sums, rows * pitch, 0.0F);
        ActivePairs pairs;
        const auto inputs_from = [&](Index pair) {
          RowPointers pointers{};
          for (int i = 0; i < tile_rows; ++i) {
            pointers.rows[i] = x + pairs.inputs[std::min(pair + i, pairs.count - 1)] * in;
          }
          return pointers;
        };
        for (Index tap = 0; tap < convolution.taps; ++tap) {
          pairs.find(convolution, tap, first);
          const Panels b = plain_panels(filter.data() + tap * in * pitch, in, pitch);
          for (Index pair = 0; pair < pairs.count; pair += tile_rows) {
            const Index count = std::min<Index>(tile_rows, pairs.count - pair);
            Lookahead soon;
            soon.add(inputs_from(pair + tile_rows), in);
            multiply_rows(inputs_from(pair), b, {tile, pitch, count, false}, soon);
            for (Index i = 0; i < count; ++i) {
              float* const sum = sums + (pairs.outputs[pair + i] - first) * pitch;
              for (Index j = 0; j < pitch; j += simd_width) {
                (Vector::load(sum + j) + Vector::load(tile + i * pitch + j)).store(sum + j);
              }
            }
          }
        }
        for (Index row = 0; row < rows; ++row) {
          std::copy_n(sums + row * pitch, out, y + (first + row) * out);
        }
      });
}

/// Adds a sparse convolution's weight gradient to `d_weights`, with one task for each filter tap.
inline void sparse_weight_gradient_by_taps(const ThreadsAndScratch& resources,
                                           const SparseConvolution& convolution, const float* x,
                                           const float* dy, float* d_weights) {
  constexpr Index depth = 64;  // pairs in one product, whose operands then fit the L1 cache
  const Index in = convolution.in;
  const Index out = convolution.out;
  const Index x_pitch = round_up(in + tile_rows, simd_width);
  const Index pitch = round_up(out, simd_width);
  const Index own_floats = depth * (x_pitch + pitch) + in * pitch;
  const Scratch scratch(resources, resources.threads * own_floats);

  parallel_for(resources.threads, convolution.taps, [&](Index tap, int thread) {
    float* const inputs = scratch.data() + thread * own_floats;
    float* const gradients = inputs + depth * x_pitch;
    float* const sums = gradients + depth * pitch;
    std::fill_n(inputs, own_floats, 0.0F);
    Index held = 0;
    const auto multiply_held = [&] {
      multiply_transposed<FloatProducts>({inputs, x_pitch}, plain_panels(gradients, held, pitch),
                                         {sums, pitch, in, true});
      held = 0;
    };
    ActivePairs pairs;
    for (Index first = 0; first < convolution.rows; first += ActivePairs::block_rows) {
      pairs.find(convolution, tap, first);
      for (Index pair = 0; pair < pairs.count; ++pair) {
        copy_to_packs(x + pairs.inputs[pair] * in, in, inputs + held * x_pitch);
        copy_to_packs(dy + pairs.outputs[pair] * out, out, gradients + held * pitch);
        if (++held == depth) multiply_held();
      }
    }
    multiply_held();
    for (Index i = 0; i < in; ++i) {
      for (Index j = 0; j < out; ++j) d_weights[(tap * in + i) * out + j] += sums[i * pitch + j];
    }
  });
}

}  // namespace encoding::detail
