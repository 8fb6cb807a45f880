#pragma once

#include <sys/mman.h>

#include <algorithm>
#include <cstddef>
#include <memory>
#include <new>
#include <utility>

#include "encoding/comm/host_limits.hpp"
#include "encoding/tensor/allocator.hpp"

#if defined(__SANITIZE_ADDRESS__)
#define ENCODING_ADDRESS_SANITIZER 1
#elif defined(__has_feature)
#if __has_feature(address_sanitizer)
#define ENCODING_ADDRESS_SANITIZER 1
#endif
#endif

namespace encoding::detail {

/// Whether a container has room for so many more bytes of tensors. At its limit no allocation
/// fails: the kernel kills the process. So a reserve stays free for what is no tensor, such as
/// batches and a checkpoint being written.
inline bool container_has_room(const ControlGroups& groups, std::size_t bytes) {
  const auto limit = groups.memory_limit();
  const auto free = groups.free_memory();
  if (!limit || !free) return true;
  const Index reserve = std::min<Index>(*limit / 16, Index{1} << 30U);
  return std::cmp_less_equal(bytes, *free - reserve);
}

/// Pages cost nothing until they are touched, so one huge segment serves a whole run, and blocks
/// join freely within it. A `limit` of 0 means all that the process may use.
inline std::shared_ptr<CachingAllocator> make_host_allocator(std::size_t limit) {
  const std::size_t usable = host_limits().memory;
  MemorySource source{.device = "the CPU", .limit = limit > 0 ? limit : usable};
  // A limit above the machine's memory means that the user counts on swap, so the container
  // is not asked for room.
  if (source.limit <= usable && own_control_groups().memory_limit()) {
    source.has_room = [](std::size_t bytes) {
      return container_has_room(own_control_groups(), bytes);
    };
  }
#ifdef ENCODING_ADDRESS_SANITIZER
  // Under AddressSanitizer each tensor is an allocation of its own, so that overruns are caught.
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
