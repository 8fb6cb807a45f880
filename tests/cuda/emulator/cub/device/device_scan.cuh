#pragma once

// Takes the place of CUB's header.

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <numeric>

#include "cuda/emulator/machine.hpp"

namespace cub {

struct DeviceScan {
  /// Without a workspace, it only says how large that must be. `to` may be `from`, but may not
  /// overlap it in any other way.
  // NOLINTNEXTLINE(readability-identifier-naming)
  static cudaError_t ExclusiveSum(void* workspace, std::size_t& bytes, const std::int32_t* from,
                                  std::int32_t* to, int count, cudaStream_t stream) {
    using namespace emulator;
    const std::size_t size = static_cast<std::size_t>(count) * sizeof(*from);
    const std::size_t wanted = size / 64 + 1023;
    if (workspace == nullptr) {
      bytes = wanted;
      return cudaSuccess;
    }
    const Lock lock;
    if (bytes < wanted || !lies_in(current_device, workspace, bytes) ||
        !lies_in(current_device, from, size) || !lies_in(current_device, to, size) ||
        (from != to && from < to + count && to < from + count)) {
      return fail(cudaErrorInvalidValue);
    }
    return submit(stream, [=] {
      std::memset(workspace, 0xFF, wanted);
      std::exclusive_scan(from, from + count, to, 0);
      return true;
    });
  }
};

}  // namespace cub
