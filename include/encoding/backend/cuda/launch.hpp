#pragma once

// The skeletons `for_each` and `map`: one thread for each index, or for each pack of channels.

#include <cuda_runtime.h>

#include <concepts>
#include <type_traits>

#include "encoding/backend/cuda/stream.hpp"
#include "encoding/core/backend.hpp"
#include "encoding/core/profile.hpp"

namespace encoding::detail::gpu {

inline constexpr int warp_threads = 32;
inline constexpr int block_threads = 256;

/// `Named` is the functor that an error names.
template <class Named, class... Arguments>
void launch(Stream& stream, Index blocks, void (*kernel)(Arguments...),
            const std::type_identity_t<Arguments>&... arguments) {
  constexpr Index most_blocks = 0x7FFFFFFF;
  if (blocks == 0) return;
  require(blocks <= most_blocks, "a launch of ", blocks, " blocks is more than CUDA can take");
  const auto call = [=](cudaStream_t queue) {
    cudaLaunchConfig_t config{};
    config.gridDim = dim3(static_cast<unsigned>(blocks));
    config.blockDim = dim3(block_threads);
    config.stream = queue;
    const cudaError_t status = cudaLaunchKernelEx(&config, kernel, arguments...);
    if (status != cudaSuccess) check(status, text("launching ", kernel_name<Named>()));
  };
  stream.enqueue(call, kernel, blocks, arguments...);
}

/// Without a least count of blocks, ptxas may spill a few registers to fit one more block.
template <class K>
__global__ void __launch_bounds__(block_threads, 1) for_each_index(Index count, K kernel) {
  const Index index = static_cast<Index>(blockIdx.x) * block_threads + threadIdx.x;
  if (index < count) kernel(index);
}

template <IndexKernel K>
void for_each(Stream& stream, Index count, const K& kernel) {
  launch<K>(stream, ceil_div(count, block_threads), for_each_index<K>, count, kernel);
}

/// The compiler drops the divisions whose results a kernel does not read, and divides in 32 bits
/// where the values fit.
template <int W>
ENCODING_KERNEL Site<W> site_at(const Shape& shape, Index row, Index pack) {
  const Index line = row / shape.width;
  return {line / shape.height, line % shape.height, row % shape.width, row, pack * W};
}

template <class K, int W>
struct AtSite {
  K kernel;
  Shape shape;

  ENCODING_KERNEL void operator()(Index index) const {
    const Index packs = shape.channels / W;
    kernel(site_at<W>(shape, index / packs, index % packs));
  }
};

/// Calls `use(width)` with the channels of one thread: 128 bits of activations where rows divide
/// into those and the kernel takes packs, else 1.
template <class K, class Use>
void with_pack_width(Index channels, ElementType activations, Use use) {
  if constexpr (std::invocable<const K, Site<4>>) {
    if (activations == ElementType::bfloat16 && channels % 8 == 0) {
      return use(std::integral_constant<int, 8>{});
    }
    if (channels % 4 == 0) return use(std::integral_constant<int, 4>{});
  }
  use(std::integral_constant<int, 1>{});
}

template <MapKernel K>
void map(Stream& stream, ElementType activations, const Shape& shape, const K& kernel) {
  with_pack_width<K>(shape.channels, activations, [&](auto width) {
    using Adapted = AtSite<K, decltype(width)::value>;
    const Index count = shape.count() / width;
    launch<K>(stream, ceil_div(count, block_threads), for_each_index<Adapted>, count,
              Adapted{kernel, shape});
  });
}

}  // namespace encoding::detail::gpu
