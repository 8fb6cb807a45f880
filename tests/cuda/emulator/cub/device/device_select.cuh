#pragma once

// Takes the place of CUB's header.

#include <cstddef>
#include <cstdint>
#include <cstring>

#include "cuda/emulator/machine.hpp"

namespace cub {

struct DeviceSelect {
  /// Without a workspace, it only says how large that must be.
  template <class Iterator>
  // NOLINTNEXTLINE(readability-identifier-naming)
  static cudaError_t Flagged(void* workspace, std::size_t& bytes, Iterator from,
                             const std::uint8_t* flags, std::int32_t* to, std::int32_t* found,
                             int count, cudaStream_t stream) {
    using namespace emulator;
    const std::size_t size = static_cast<std::size_t>(count) * sizeof(*to);
    const std::size_t wanted = size / 64 + 767;
    if (workspace == nullptr) {
      bytes = wanted;
      return cudaSuccess;
    }
    const Lock lock;
    if (bytes < wanted || !lies_in(current_device, workspace, bytes) ||
        !lies_in(current_device, flags, static_cast<std::size_t>(count)) ||
        !lies_in(current_device, to, size) || !lies_in(current_device, found, sizeof(*found))) {
      return fail(cudaErrorInvalidValue);
    }
    return submit(stream, [=] {
      std::memset(workspace, 0xFF, wanted);
      *found = 0;
      for (int i = 0; i < count; ++i) {
        if (flags[i] != 0) to[(*found)++] = from[i];
      }
      return true;
    });
  }
};

}  // namespace cub
