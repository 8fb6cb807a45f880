#pragma once

// Launching, and the skeleton `for_each`: one thread for each index.

#include <cuda_runtime.h>

#include <type_traits>

#include "encoding/backend/cuda/stream.hpp"
#include "encoding/core/backend.hpp"
#include "encoding/core/profile.hpp"

namespace encoding::detail::gpu {

inline constexpr int warp_threads = 32;
inline constexpr int block_threads = 256;

/// A function that queues the kernel. `Named` is the functor that an error names.
template <class Named, class... Arguments>
auto launcher(Stream& stream, Index blocks, void (*kernel)(Arguments...),
              const std::type_identity_t<Arguments>&... arguments) {
  constexpr Index most_blocks = 0x7FFFFFFF;
  require(blocks <= most_blocks, "a launch of ", blocks, " blocks is more than CUDA can take");
  const bool early = stream.starts_early(reinterpret_cast<const void*>(kernel));
  return [=](cudaStream_t queue) {
    cudaLaunchAttribute attribute{};
    attribute.id = cudaLaunchAttributeProgrammaticStreamSerialization;
    attribute.val.programmaticStreamSerializationAllowed = 1;
    cudaLaunchConfig_t config{};
    config.attrs = &attribute;
    config.numAttrs = early ? 1 : 0;
    config.gridDim = dim3(static_cast<unsigned>(blocks));
    config.blockDim = dim3(block_threads);
    config.stream = queue;
    const cudaError_t status = cudaLaunchKernelEx(&config, kernel, arguments...);
    if (status != cudaSuccess) check(status, text("launching ", name_of_type<Named>()));
  };
}

template <class Named, class... Arguments>
void launch(Stream& stream, Index blocks, void (*kernel)(Arguments...),
            const std::type_identity_t<Arguments>&... arguments) {
  if (blocks == 0) return;
  stream.enqueue(launcher<Named>(stream, blocks, kernel, arguments...), kernel, blocks,
                 arguments...);
}

/// Every kernel calls this before it touches memory. In return, the next one is set up meanwhile.
__device__ __forceinline__ void await_earlier_kernels() {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900
  cudaGridDependencySynchronize();
  cudaTriggerProgrammaticLaunchCompletion();
#endif
}

/// Without a least count of blocks, ptxas may spill a few registers to fit one more block.
template <class K>
__global__ void __launch_bounds__(block_threads, 1) for_each_index(Index count, K kernel) {
  const Index index = static_cast<Index>(blockIdx.x) * block_threads + threadIdx.x;
  await_earlier_kernels();
  if (index < count) kernel(index);
}

template <IndexKernel K>
void for_each(Stream& stream, Index count, const K& kernel) {
  launch<K>(stream, ceil_div(count, block_threads), for_each_index<K>, count, kernel);
}

}  // namespace encoding::detail::gpu
