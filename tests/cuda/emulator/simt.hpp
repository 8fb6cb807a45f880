#pragma once

// Runs a kernel's threads one at a time. A warp runs as far ahead of the others as barriers let it,
// so a missing barrier gives a wrong result in at least one of the two orders.

#include <cuda_runtime_api.h>

#include <functional>

namespace emulator {

inline uint3 thread_index;
inline uint3 block_index;

/// Queues a grid. With ENCODING_EMULATOR_REVERSED set, blocks and threads run from last to first.
cudaError_t launch(const cudaLaunchConfig_t& config, std::function<void()> thread);

void block_barrier();
float shuffle_xor(unsigned lanes, float value, int distance);

}  // namespace emulator
