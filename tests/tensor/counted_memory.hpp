#pragma once

#include <cstddef>
#include <memory>
#include <new>

#include "encoding/tensor/allocator.hpp"

namespace encoding::testing {

/// Host memory of a limited size that counts what is asked of it.
struct CountedMemory {
  std::size_t capacity = std::size_t{1} << 20U;
  std::size_t held = 0;
  int requests = 0;

  MemorySource source(std::size_t segment_bytes) {
    static constexpr std::align_val_t alignment{CachingAllocator::alignment};
    return {"the test device",
            [this](std::size_t bytes) -> void* {
              ++requests;
              if (held + bytes > capacity) return nullptr;
              held += bytes;
              return ::operator new(bytes, alignment);
            },
            [this](void* address, std::size_t bytes) {
              held -= bytes;
              ::operator delete(address, alignment);
            },
            segment_bytes};
  }
};

}  // namespace encoding::testing
