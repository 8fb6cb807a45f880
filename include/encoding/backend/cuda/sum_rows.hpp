#pragma once

// The skeleton `sum_rows`. Blocks sum pieces of the rows, and the block that ends last sums the
// pieces. The order of additions depends on the shape, the precision and the kind of GPU, and not
// on which block that is.

#include <concepts>
#include <cstddef>

#include "encoding/backend/cuda/aside.hpp"
#include "encoding/backend/cuda/map.hpp"
#include "encoding/kernels/elementwise.hpp"

namespace encoding::detail::gpu {

/// The sum over the block's threads that hold the same pack, in the first `tile_packs` threads.
/// All threads of the block must call it.
template <int W>
__device__ __forceinline__ Pack<W> sum_over_block(Pack<W> own, unsigned tile_packs) {
  constexpr int warps = block_threads / warp_threads;
  __shared__ float warp_sums[W][warps][warp_threads];
  const unsigned warp = threadIdx.x / warp_threads;
  const unsigned lane = threadIdx.x % warp_threads;
  ENCODING_UNROLL
  for (int i = 0; i < W; ++i) {
    float sum = own[i];
    for (int distance = warp_threads / 2; distance >= static_cast<int>(tile_packs); distance /= 2) {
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

struct NoFinish {
  ENCODING_KERNEL void operator()(Index /*channel*/) const {}
};

/// For each tile of each sum, how many blocks have written their piece. The last sets it back to 0.
class ArrivalCounters {
 public:
  static constexpr Index per_lane = 4096;

  explicit ArrivalCounters(Stream& stream) {
    check(cudaMemsetAsync(memory_.get(), 0, bytes, stream.flush()), "clearing memory");
  }
  /// Each lane has its own, since their kernels run at the same time.
  [[nodiscard]] unsigned* of(Lane lane) const {
    return static_cast<unsigned*>(memory_.get()) + (lane == Lane::side ? per_lane : 0);
  }

 private:
  static constexpr std::size_t bytes = 2 * per_lane * sizeof(unsigned);
  Owned<void*, cudaFree> memory_ = make_staging(bytes);
};

/// Where the blocks of a launch write.
struct SumTargets {
  float* sums;         // [sum][term][channel]
  float* pieces;       // [sum][piece][term][channel]; the sums themselves if each has one piece
  unsigned* arrivals;  // null if another launch joins the pieces
  unsigned pieces_of_sum;
};

/// Adds the threads' terms over the block, and writes them as one row of `rows`.
template <int W, int Count>
__device__ __forceinline__ void store_block_sums(const RowGrid& grid, const Terms<W, Count>& own,
                                                 float* rows, Index row) {
  const Index channel = grid.pack() * W;
  ENCODING_UNROLL
  for (int term = 0; term < Count; ++term) {
    const Pack<W> total = sum_over_block(own.values[term], grid.tile_packs);
    if (channel < grid.shape.channels && threadIdx.x < grid.tile_packs) {
      total.store(rows + (row * Count + term) * grid.shape.channels + channel);
    }
  }
}

/// Whether this block is the last of `blocks` to get here. That one sees all that the others wrote.
__device__ __forceinline__ bool arrives_last(unsigned* counter, unsigned blocks) {
  __shared__ bool is_last;
  __threadfence();
  __syncthreads();
  if (threadIdx.x == 0) {
    is_last = atomicInc(counter, blocks - 1) == blocks - 1;
    __threadfence();
  }
  __syncthreads();
  return is_last;
}

template <class K, int W, int Count, class Finish>
__global__ void __launch_bounds__(block_threads, (blocks_at_once<K, W>))
    sum_pieces(RowGrid grid, K kernel, SumTargets to, Finish finish) {
  Terms<W, Count> own;
  ENCODING_UNROLL
  for (int term = 0; term < Count; ++term) own.values[term] = 0;
  walk_rows<W, true>(grid, kernel, [&](auto compute) {
    const Terms<W, Count> terms = compute();
    ENCODING_UNROLL
    for (int term = 0; term < Count; ++term) own.values[term] += terms.values[term];
  });
  store_block_sums(grid, own, to.pieces, grid.piece());

  const Index channels = grid.shape.channels;
  const Index sum = grid.piece() / to.pieces_of_sum;
  const unsigned tile = blockIdx.x % grid.tiles;
  if (to.pieces_of_sum > 1) {
    if (to.arrivals == nullptr) return;
    if (!arrives_last(to.arrivals + sum * grid.tiles + tile, to.pieces_of_sum)) return;
    ENCODING_UNROLL
    for (int term = 0; term < Count; ++term) own.values[term] = 0;
    const Index channel = grid.pack() * W;
    for (unsigned piece = threadIdx.x / grid.tile_packs;
         piece < to.pieces_of_sum && channel < channels; piece += grid.rows_at_once()) {
      const float* const row = to.pieces + (sum * to.pieces_of_sum + piece) * Count * channels;
      ENCODING_UNROLL
      for (int term = 0; term < Count; ++term) {
        own.values[term] += Pack<W>::load(row + term * channels + channel);
      }
    }
    store_block_sums(grid, own, to.sums, sum);
  }
  if constexpr (!std::same_as<Finish, NoFinish>) {
    __syncthreads();  // other threads wrote the sums that `finish` reads
    const Index channel = Index{tile} * grid.tile_packs * W + threadIdx.x;
    if (threadIdx.x < grid.tile_packs * W && channel < channels) finish(sum * channels + channel);
  }
}

/// The grid's rows are the pieces. One thread gets all sums of a channel, and finishes it.
template <int Count, class Finish>
__global__ void __launch_bounds__(block_threads, 1)
    join_pieces(RowGrid grid, const float* pieces, float* sums, Finish finish) {
  const Index channels = grid.shape.channels;
  const Index channel = grid.pack();
  const Index segment = grid.piece();
  Terms<1, Count> own;
  ENCODING_UNROLL
  for (int term = 0; term < Count; ++term) own.values[term] = 0;
  await_earlier_kernels();
  constexpr int in_flight = 4;
  const Index gap = grid.rows_at_once();
  for (Index first = threadIdx.x / grid.tile_packs; first < grid.segment_rows && channel < channels;
       first += in_flight * gap) {
    ENCODING_UNROLL
    for (int i = 0; i < in_flight * Count; ++i) {
      const Index piece = first + i / Count * gap;
      const Index row = (segment * grid.segment_rows + piece) * Count + i % Count;
      own.values[i % Count] += piece < grid.segment_rows ? pieces[row * channels + channel] : 0;
    }
  }
  const bool writes = channel < channels && threadIdx.x < grid.tile_packs;
  ENCODING_UNROLL
  for (int term = 0; term < Count; ++term) {
    const Pack<1> total = sum_over_block(own.values[term], grid.tile_packs);
    if (writes) total.store(sums + (segment * Count + term) * channels + channel);
  }
  if (writes) finish(segment * channels + channel);
}

/// Without `arrivals`, a second launch joins the pieces.
template <SumKernel K, IndexKernel Finish>
void sum_rows(Stream& stream, Aside& aside, const ArrivalCounters* arrivals,
              ElementType activations, const Shape& shape, Index segments, const K& kernel,
              float* sums, const Finish& finish) {
  constexpr int count = sum_count<K>;
  const Index columns = count * shape.channels;
  if (shape.count() == 0) {
    map(stream, activations, {.width = segments, .channels = columns}, Fill{{sums, columns}, 0});
    if constexpr (!std::same_as<Finish, NoFinish>) {
      for_each(stream, segments * shape.channels, finish);
    }
    return;
  }
  with_pack_width(kernel, shape.channels, activations, [&](auto width) {
    // Narrow tiles leave few pieces to join. Chains of additions stay short enough for fp32.
    RowGrid grid(shape, HasConstantsByImage<K> ? shape.batch : segments, width, 16);
    grid.cut(resident_blocks(stream), 4, 256);
    const Shape pieces{segments, 1, grid.segments / segments * grid.pieces, shape.channels};
    SumTargets to{sums, sums, nullptr, static_cast<unsigned>(pieces.width)};
    Tensor scratch;
    if (to.pieces_of_sum > 1) {
      scratch = aside.scratch(pieces.with_channels(columns), ElementType::float32);
      to.pieces = scratch.mutable_data();
      if (arrivals != nullptr && segments * grid.tiles <= ArrivalCounters::per_lane) {
        to.arrivals = arrivals->of(stream.lane());
      }
    }
    launch<K>(stream, grid.blocks(), sum_pieces<K, decltype(width)::value, count, Finish>, grid,
              kernel, to, finish);
    if (to.pieces_of_sum == 1 || to.arrivals != nullptr) return;
    const RowGrid joined(pieces, segments, 1, 8);
    launch<K>(stream, joined.blocks(), join_pieces<count, Finish>, joined, to.pieces, sums, finish);
  });
}

}  // namespace encoding::detail::gpu
