#pragma once

// Takes the place of CUB's header.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>

#include "cuda/emulator/machine.hpp"

namespace cub {

struct DeviceRadixSort {
  /// Without a workspace, it only says how large that must be.
  // NOLINTNEXTLINE(readability-identifier-naming)
  static cudaError_t SortKeys(void* workspace, std::size_t& bytes, const std::uint64_t* from,
                              std::uint64_t* to, int count, int first_bit, int end_bit,
                              cudaStream_t stream) {
    using namespace emulator;
    const std::size_t size = static_cast<std::size_t>(count) * sizeof(*from);
    if (workspace == nullptr) {
      bytes = size + 1;
      return cudaSuccess;
    }
    const Lock lock;
    if (bytes <= size || !lies_in(current_device, workspace, bytes) ||
        !lies_in(current_device, from, size) || !lies_in(current_device, to, size) ||
        (from < to + count && to < from + count)) {
      return fail(cudaErrorInvalidValue);
    }
    return submit(stream, [=] {
      std::memset(workspace, 0xFF, size);
      std::copy_n(from, count, to);
      std::ranges::stable_sort(to, to + count, {}, [=](std::uint64_t word) {
        return word << (64 - end_bit) >> (64 - end_bit + first_bit);
      });
      return true;
    });
  }
};

}  // namespace cub
