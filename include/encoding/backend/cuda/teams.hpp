#pragma once

// The skeletons `for_each_team` and `for_each_row`: a warp for each index or row.

#include "encoding/backend/cuda/launch.hpp"

namespace encoding::detail::gpu {

struct Warp {
  static constexpr Index size = warp_threads;
  Index member;

  /// The sum of the members' values, for each of them. All must call it.
  [[nodiscard]] ENCODING_KERNEL static float sum(float value) {
#if defined(__CUDA_ARCH__) || defined(ENCODING_EMULATED_DEVICE)
    ENCODING_UNROLL
    for (int distance = warp_threads / 2; distance > 0; distance /= 2) {
      value += __shfl_xor_sync(0xFFFFFFFFU, value, distance);
    }
#endif
    return value;
  }
  /// The largest of the members' values, likewise.
  [[nodiscard]] ENCODING_KERNEL static float largest(float value) {
#if defined(__CUDA_ARCH__) || defined(ENCODING_EMULATED_DEVICE)
    ENCODING_UNROLL
    for (int distance = warp_threads / 2; distance > 0; distance /= 2) {
      value = max_of(value, __shfl_xor_sync(0xFFFFFFFFU, value, distance));
    }
#endif
    return value;
  }
};

inline constexpr int block_warps = block_threads / warp_threads;

template <class K>
__global__ void __launch_bounds__(block_threads, 1) for_each_warp(Index count, K kernel) {
  const Index index = static_cast<Index>(blockIdx.x) * block_warps + threadIdx.x / warp_threads;
  await_earlier_kernels();
  if (index < count) kernel(index, Warp{threadIdx.x % warp_threads});
}

template <TeamKernel K>
void for_each_team(Stream& stream, Index count, const K& kernel) {
  launch<K>(stream, ceil_div(count, block_warps), for_each_warp<K>, count, kernel);
}

template <TeamKernel K>
struct RowAlone {
  K kernel;

  ENCODING_KERNEL void operator()(Index row) const { kernel(row, TeamOfOne{}); }
};

/// A short row, such as a pixel's classes, would leave most of a warp idle, so it gets one thread.
template <TeamKernel K>
void for_each_row(Stream& stream, const Shape& shape, const K& kernel) {
  if (shape.channels > warp_threads) return for_each_team(stream, shape.rows(), kernel);
  launch<K>(stream, ceil_div(shape.rows(), block_threads), for_each_index<RowAlone<K>>,
            shape.rows(), RowAlone<K>{kernel});
}

}  // namespace encoding::detail::gpu
