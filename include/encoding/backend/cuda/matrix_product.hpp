#pragma once

// Batched matrix products. cuDNN's matmul operation has only engines that compile at run time and
// use tensor cores, so this kernel of ours serves in every precision. It multiplies in fp32.

#include "encoding/backend/cuda/launch.hpp"
#include "encoding/core/matrix_product.hpp"

namespace encoding::detail::gpu {

/// A block sums a square tile of the result, and each of its threads 4 x 4 elements of that.
inline constexpr int product_tile = 64;
inline constexpr int product_depth = 16;
inline constexpr int tile_quads = product_tile / 4;
static_assert(tile_quads * tile_quads == block_threads);

/// `product_depth` steps of an operand in shared memory. The spare quad spreads them over banks.
struct SharedOperand {
  Chunk<float, 4> quads[product_depth][tile_quads + 1];  // NOLINT(modernize-avoid-c-arrays)
};

/// The part of an operand that one tile needs: `side` rows of A, or columns of B.
struct TileOperand {
  Source rows;
  Index corner;
  bool depth_is_last;  // neighbours in memory are steps of the depth
  Index side;

  /// Neighbouring threads read neighbouring elements. What lies outside the matrix becomes 0.
  __device__ __forceinline__ void load(Index first_step, int steps, SharedOperand& to) const {
    ENCODING_UNROLL
    for (int round = 0; round < product_tile * product_depth / block_threads; ++round) {
      const int index = round * block_threads + static_cast<int>(threadIdx.x);
      const int step = depth_is_last ? index % product_depth : index / product_tile;
      const int place = depth_is_last ? index / product_depth : index % product_tile;
      float value = 0;
      if (step < steps && place < side) {
        value = depth_is_last ? rows.load<1>(place, corner + first_step + step)[0]
                              : rows.load<1>(first_step + step, corner + place)[0];
      }
      to.quads[step][place / 4].values[place % 4] = value;
    }
  }
};

__device__ __forceinline__ TileOperand tile_operand(Source rows, Index matrix, bool depth_is_last,
                                                    Index first, Index side) {
  return {rows, matrix + first * (depth_is_last ? rows.stride : 1), depth_is_last, side - first};
}

/// A template only so that a header may define it.
template <class Product>
__global__ void __launch_bounds__(block_threads, 2)
    multiply_tiles(Product product, ProductTerms terms) {
  __shared__ SharedOperand shared_a;
  __shared__ SharedOperand shared_b;
  const Index across = ceil_div(product.columns, product_tile);
  const Index down = ceil_div(product.rows, product_tile);
  const Index result = blockIdx.x / (across * down);
  const Index top = blockIdx.x / across % down * product_tile;
  const Index left = blockIdx.x % across * product_tile;
  const int row_quad = static_cast<int>(threadIdx.x) / tile_quads;
  const int column_quad = static_cast<int>(threadIdx.x) % tile_quads;
  const Index row = top + 4 * row_quad;
  const Index column = left + 4 * column_quad;
  const bool has_elements = row < product.rows && column < product.columns;
  await_earlier_kernels();

  Pack<4> sums[4] = {0, 0, 0, 0};  // NOLINT(modernize-avoid-c-arrays)
  for (Index term = 0; term < terms.terms(); ++term) {
    const ProductTerms::Offsets at = terms.offsets(product, result, term);
    const TileOperand a =
        tile_operand(product.a.rows, at.a, !product.transpose_a, top, product.rows);
    const TileOperand b =
        tile_operand(product.b.rows, at.b, product.transpose_b, left, product.columns);
    for (Index first = 0; first < product.depth; first += product_depth) {
      const auto steps = static_cast<int>(min_of<Index>(product_depth, product.depth - first));
      a.load(first, steps, shared_a);
      b.load(first, steps, shared_b);
      __syncthreads();
      if (has_elements) {
        ENCODING_UNROLL
        for (int step = 0; step < product_depth; ++step) {  // NOLINT(modernize-loop-convert)
          const Chunk<float, 4> factors = shared_a.quads[step][row_quad];
          const Chunk<float, 4> quad = shared_b.quads[step][column_quad];
          const auto line = Pack<4>::generate([&](int lane) { return quad.values[lane]; });
          ENCODING_UNROLL
          for (int i = 0; i < 4; ++i) sums[i] += factors.values[i] * line;
        }
      }
      __syncthreads();
    }
  }

  const Sink c = product.c.rows;
  const Index corner = terms.offsets(product, result, 0).c + column;
  ENCODING_UNROLL
  for (int i = 0; i < 4; ++i) {
    if (row + i >= product.rows) break;
    const Pack<4> values = sums[i] * product.factor;
    if (column + 4 <= product.columns) {
      c.store(row + i, corner, values);
      continue;
    }
    ENCODING_UNROLL
    for (int j = 0; j < 3; ++j) {
      if (column + j < product.columns) c.store(row + i, corner + j, Pack<1>(values[j]));
    }
  }
}

template <std::same_as<MatrixProduct> Product>
void multiply(Stream& stream, const Product& product) {
  const ProductTerms terms = ProductTerms::of(product);
  const Index tiles =
      ceil_div(product.rows, product_tile) * ceil_div(product.columns, product_tile);
  launch<Product>(stream, terms.results() * tiles, multiply_tiles<Product>, product, terms);
}

}  // namespace encoding::detail::gpu
