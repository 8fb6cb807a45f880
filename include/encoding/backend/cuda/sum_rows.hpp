#pragma once

// The skeleton `sum_rows`. Blocks sum pieces of the rows, and a second launch sums the pieces. The
// order of additions depends on the shape and the precision alone, and nothing is atomic.

#include <algorithm>
#include <bit>
#include <cstddef>
#include <memory>

#include "encoding/backend/cuda/launch.hpp"
#include "encoding/kernels/elementwise.hpp"
#include "encoding/tensor/storage.hpp"

namespace encoding::detail::gpu {

/// A block takes one tile of neighbouring packs, over one piece of one segment's rows.
struct SumGrid {
  Shape shape;
  Index segments;
  int tile_packs;  // a power of two, at most a warp
  Index tiles;
  Index pieces = 1;

  SumGrid(const Shape& summed, Index segment_count, int width, int widest_tile)
      : shape(summed),
        segments(segment_count),
        tile_packs(static_cast<int>(std::bit_ceil(
            static_cast<unsigned>(std::min<Index>(summed.channels / width, widest_tile))))),
        tiles(ceil_div(summed.channels / width, tile_packs)) {}

  [[nodiscard]] ENCODING_KERNEL Index segment_rows() const { return shape.rows() / segments; }
  [[nodiscard]] ENCODING_KERNEL int rows_at_once() const { return block_threads / tile_packs; }
  [[nodiscard]] Index blocks() const { return segments * pieces * tiles; }

  /// Enough blocks to fill a large device, and chains of additions short enough for fp32.
  void cut_into_pieces() {
    constexpr Index wanted_blocks = 1024;
    constexpr Index shortest_chain = 8;
    constexpr Index longest_chain = 256;
    const Index chain = ceil_div(segment_rows(), rows_at_once());
    pieces = std::clamp(wanted_blocks / (segments * tiles), ceil_div(chain, longest_chain),
                        ceil_div(chain, shortest_chain));
  }
};

/// The sum over the block's threads that hold the same pack, in the first `tile_packs` threads.
/// All threads of the block must call it.
template <int W>
__device__ __forceinline__ Pack<W> sum_over_block(Pack<W> own, int tile_packs) {
  constexpr int warps = block_threads / warp_threads;
  __shared__ float warp_sums[W][warps][warp_threads];
  const unsigned warp = threadIdx.x / warp_threads;
  const unsigned lane = threadIdx.x % warp_threads;
  ENCODING_UNROLL
  for (int i = 0; i < W; ++i) {
    float sum = own[i];
    for (int distance = warp_threads / 2; distance >= tile_packs; distance /= 2) {
      sum += __shfl_xor_sync(0xFFFFFFFFU, sum, distance);
    }
    warp_sums[i][warp][lane] = sum;
  }
  __syncthreads();
  Pack<W> total = 0;
  if (warp == 0) {
    for (int other = 0; other < warps; ++other) {
      total += Pack<W>::generate([&](int i) { return warp_sums[i][other][lane]; });
    }
  }
  __syncthreads();  // the next call writes warp_sums again
  return total;
}

/// Writes `sums[segment][piece][term][channel]`.
template <class K, int W, int Count>
__global__ void __launch_bounds__(block_threads, 1)
    sum_pieces(SumGrid grid, K kernel, float* sums) {
  const int thread = static_cast<int>(threadIdx.x);
  const Index block = blockIdx.x;
  const Index pack = block % grid.tiles * grid.tile_packs + thread % grid.tile_packs;
  const Index piece = block / grid.tiles;  // counted over all segments
  const Index start = piece / grid.pieces * grid.segment_rows();
  const bool has_pack = pack * W < grid.shape.channels;

  Terms<W, Count> own;
  ENCODING_UNROLL
  for (int term = 0; term < Count; ++term) own.values[term] = 0;
  if (has_pack) {
    // Pieces interleave, so that blocks that run together read neighbouring memory.
    const Index end = start + grid.segment_rows();
    const Index step = grid.pieces * grid.rows_at_once();
    for (Index row = start + piece % grid.pieces * grid.rows_at_once() + thread / grid.tile_packs;
         row < end; row += step) {
      const Terms<W, Count> terms = kernel(site_at<W>(grid.shape, row, pack));
      ENCODING_UNROLL
      for (int term = 0; term < Count; ++term) own.values[term] += terms.values[term];
    }
  }
  ENCODING_UNROLL
  for (int term = 0; term < Count; ++term) {
    const Pack<W> total = sum_over_block(own.values[term], grid.tile_packs);
    if (has_pack && thread < grid.tile_packs) {
      total.store(sums + (piece * Count + term) * grid.shape.channels + pack * W);
    }
  }
}

/// Narrow tiles spread the few columns over many blocks.
inline void join_pieces(Stream& stream, const Shape& shape, const float* pieces, float* sums) {
  const SumGrid grid(shape, shape.batch, 1, 8);
  launch<Sum>(stream, grid.blocks(), sum_pieces<Sum, 1, 1>, grid, Sum{{pieces, shape.channels}},
              sums);
}

template <SumKernel K>
void sum_rows(Stream& stream, const std::shared_ptr<CachingAllocator>& allocator,
              ElementType activations, const Shape& shape, Index segments, const K& kernel,
              float* sums) {
  const Index columns = sum_count<K> * shape.channels;
  if (shape.count() == 0) {
    map(stream, activations, {.width = segments, .channels = columns}, Fill{{sums, columns}, 0});
    return;
  }
  with_pack_width<K>(shape.channels, activations, [&](auto width) {
    const auto first_pass = sum_pieces<K, decltype(width)::value, sum_count<K>>;
    SumGrid grid(shape, segments, width, warp_threads);
    grid.cut_into_pieces();
    if (grid.pieces == 1) return launch<K>(stream, grid.blocks(), first_pass, grid, kernel, sums);
    const Shape partial{segments, 1, grid.pieces, columns};
    Storage storage(allocator, static_cast<std::size_t>(partial.count()) * sizeof(float));
    auto* const pieces = reinterpret_cast<float*>(storage.mutable_data());
    launch<K>(stream, grid.blocks(), first_pass, grid, kernel, pieces);
    join_pieces(stream, partial, pieces, sums);
  });
}

}  // namespace encoding::detail::gpu
