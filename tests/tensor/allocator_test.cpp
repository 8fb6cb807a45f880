#include <doctest/doctest.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "encoding/core/random.hpp"
#include "encoding/tensor/allocator.hpp"
#include "tensor/counted_memory.hpp"

namespace encoding::testing {
namespace {

TEST_CASE("the allocator cuts blocks from a segment, and joins them again") {
  CountedMemory memory;
  {
    CachingAllocator allocator(memory.source(4096));
    CHECK(allocator.allocate(0) == nullptr);
    void* const first = allocator.allocate(1000);
    void* const second = allocator.allocate(1);
    void* const third = allocator.allocate(2000);
    CHECK(reinterpret_cast<std::uintptr_t>(third) % CachingAllocator::alignment == 0);
    CHECK(allocator.bytes_in_use() == 1024 + 256 + 2048);
    allocator.deallocate(first);
    allocator.deallocate(third);
    allocator.deallocate(second);
    CHECK(allocator.bytes_in_use() == 0);
    CHECK(allocator.peak_bytes_in_use() == 1024 + 256 + 2048);
    allocator.deallocate(allocator.allocate(4096));
    CHECK(memory.requests == 1);
  }
  CHECK(memory.held == 0);
}

TEST_CASE("the allocator's blocks never overlap") {
  CountedMemory memory;
  CachingAllocator allocator(memory.source(8192));
  Random random{RandomKey(1)};
  std::vector<std::span<std::byte>> blocks(32);
  int damaged = 0;
  for (int round = 0; round < 1000; ++round) {
    const auto slot = static_cast<std::size_t>(random.integer(0, 31));
    const auto mark = static_cast<std::byte>(slot);
    std::span<std::byte>& block = blocks[slot];
    if (std::ranges::count(block, mark) != std::ssize(block)) ++damaged;
    allocator.deallocate(block.data());
    const auto bytes = static_cast<std::size_t>(random.integer(0, 2000));
    block = {static_cast<std::byte*>(allocator.allocate(bytes)), bytes};
    std::ranges::fill(block, mark);
  }
  for (const std::span<std::byte> block : blocks) allocator.deallocate(block.data());
  CHECK(damaged == 0);
  CHECK(allocator.bytes_in_use() == 0);
}

TEST_CASE("the allocator gives its cache back before it gives up, and then names the bytes") {
  CountedMemory memory{.capacity = 6144};
  CachingAllocator allocator(memory.source(4096));
  allocator.deallocate(allocator.allocate(100));
  void* const large = allocator.allocate(5120);
  CHECK(memory.held == 5120);
  CHECK_THROWS_WITH_AS(static_cast<void>(allocator.allocate(2048)),
                       doctest::Contains("the test device: 2048 more bytes"), OutOfMemory);
  CHECK_THROWS_AS(static_cast<void>(allocator.allocate(SIZE_MAX)), OutOfMemory);
  allocator.deallocate(large);
}

TEST_CASE("the allocator keeps to its limit, and holds nothing with caching off") {
  CountedMemory memory;
  MemorySource source = memory.source(0);
  source.limit = 1000;
  CachingAllocator allocator(source);
  void* const block = allocator.allocate(600);
  CHECK(memory.held == 600);
  CHECK_THROWS_AS(static_cast<void>(allocator.allocate(600)), OutOfMemory);
  allocator.deallocate(block);
  CHECK(memory.held == 0);
}

}  // namespace
}  // namespace encoding::testing
