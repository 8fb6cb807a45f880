#pragma once

#include <cstddef>
#include <exception>
#include <memory>
#include <utility>

#include "encoding/backend/cuda/stream.hpp"
#include "encoding/tensor/allocator.hpp"

namespace encoding::detail::gpu {

/// The pointer that cudaMalloc gave, or null if the device is out of memory. Other errors throw.
inline void* allocated_or_null(cudaError_t status, void* const& memory) {
  if (status == cudaErrorMemoryAllocation) {
    forget_last_error();
    return nullptr;
  }
  check(status, "allocating memory");
  return memory;
}

/// Work runs in one order, or `Aside` holds its tensors, so a freed block may be handed out again
/// at once. Without `caching`, each tensor is an allocation of its own, whose bounds a sanitizer
/// knows.
inline std::shared_ptr<CachingAllocator> make_device_allocator(
    const std::shared_ptr<Stream>& stream, std::size_t limit, bool caching) {
  MemorySource source{.device = text("GPU ", stream->device())};
  if (limit > 0) source.limit = limit;
  if (caching) {
    source.segment_bytes = std::size_t{256} << 20U;
    source.acquire = [stream](std::size_t bytes) {
      select(stream->device());
      void* memory = nullptr;
      return allocated_or_null(cudaMalloc(&memory, bytes), memory);
    };
    source.release = [stream](void* memory, std::size_t) {
      stream->settle();
      static_cast<void>(cudaFree(memory));
    };
  } else {
    source.acquire = [stream](std::size_t bytes) {
      void* memory = nullptr;
      return allocated_or_null(cudaMallocAsync(&memory, bytes, stream->flush()), memory);
    };
    source.release = [stream](void* memory, std::size_t) {
      try {
        check(cudaFreeAsync(memory, stream->flush()), "freeing memory");
      } catch (...) {
        stream->fail(std::current_exception());
      }
    };
  }
  return std::make_shared<CachingAllocator>(std::move(source));
}

}  // namespace encoding::detail::gpu
