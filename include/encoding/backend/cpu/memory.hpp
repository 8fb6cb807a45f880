#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include <cstddef>
#include <memory>
#include <new>

#include "encoding/tensor/allocator.hpp"

#if defined(__SANITIZE_ADDRESS__)
#define ENCODING_ADDRESS_SANITIZER 1
#elif defined(__has_feature)
#if __has_feature(address_sanitizer)
#define ENCODING_ADDRESS_SANITIZER 1
#endif
#endif

namespace encoding::detail {

inline std::size_t physical_memory() {
  return static_cast<std::size_t>(sysconf(_SC_PHYS_PAGES)) *
         static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
}

/// Pages cost nothing until they are touched, so one huge segment serves a whole run, and blocks
/// join freely within it. A `limit` of 0 means the machine's memory.
inline std::shared_ptr<CachingAllocator> make_host_allocator(std::size_t limit) {
  MemorySource source{.device = "the CPU", .limit = limit > 0 ? limit : physical_memory()};
#ifdef ENCODING_ADDRESS_SANITIZER
  // Each tensor gets its own guarded block.
  constexpr std::align_val_t alignment{CachingAllocator::alignment};
  source.acquire = [](std::size_t bytes) { return operator new(bytes, alignment, std::nothrow); };
  source.release = [](void* memory, std::size_t) { operator delete(memory, alignment); };
#else
  source.segment_bytes = std::size_t{8} << 30U;
  source.acquire = [](std::size_t bytes) -> void* {
    void* const memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                              MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (memory == MAP_FAILED) return nullptr;
    madvise(memory, bytes, MADV_HUGEPAGE);  // only a hint
    return memory;
  };
  source.release = [](void* memory, std::size_t bytes) { munmap(memory, bytes); };
#endif
  return std::make_shared<CachingAllocator>(std::move(source));
}

}  // namespace encoding::detail
