#pragma once

// Takes the place of the toolkit's header, so that a host compiler builds the back end's kernels
// unchanged. Types and declarations are still the toolkit's.

#include <cuda_runtime_api.h>

#include "cuda/emulator/simt.hpp"

// NOLINTBEGIN(readability-identifier-naming)
#undef __global__
#undef __device__
#undef __shared__
#undef __launch_bounds__
#define __global__
#define __device__
#define __shared__ static  // one block runs at a time
#define __launch_bounds__(...)

inline const uint3& threadIdx = emulator::thread_index;
inline const uint3& blockIdx = emulator::block_index;

inline void __syncthreads() { emulator::block_barrier(); }
inline void __threadfence() {}  // one thread runs at a time
inline unsigned atomicInc(unsigned* counter, unsigned most) {
  const unsigned old = *counter;
  *counter = old >= most ? 0 : old + 1;
  return old;
}
inline float __shfl_xor_sync(unsigned lanes, float value, int distance) {
  return emulator::shuffle_xor(lanes, value, distance);
}

template <class... Parameters, class... Arguments>
cudaError_t cudaLaunchKernelEx(const cudaLaunchConfig_t* config, void (*kernel)(Parameters...),
                               const Arguments&... arguments) {
  static_assert((sizeof(Parameters) + ... + 0) <= 4096, "a kernel's arguments are too large");
  return emulator::launch(*config, [=] { kernel(arguments...); });
}
// NOLINTEND(readability-identifier-naming)
