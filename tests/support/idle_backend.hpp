#pragma once

#include <cstddef>
#include <cstdlib>
#include <memory>

#include "encoding/core/backend.hpp"
#include "encoding/tensor/allocator.hpp"

namespace encoding::testing {

/// Runs no kernel and touches no memory, so networks of full size cost nothing.
class IdleBackend : public detail::AnyBackend {
 public:
  [[nodiscard]] std::shared_ptr<CachingAllocator> allocator() const { return allocator_; }

 private:
  std::shared_ptr<CachingAllocator> allocator_ = std::make_shared<CachingAllocator>(
      MemorySource{.acquire = [](std::size_t bytes) { return std::malloc(bytes); },
                   .release = [](void* memory, std::size_t) { std::free(memory); }});
};

}  // namespace encoding::testing
