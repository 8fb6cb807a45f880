#include <doctest/doctest.h>

#include <memory>

#include "encoding/tensor/tensor.hpp"
#include "tensor/counted_memory.hpp"

namespace encoding::testing {
namespace {

TEST_CASE("views share a tensor's memory, and keep it alive") {
  CountedMemory memory;
  const auto allocator = std::make_shared<CachingAllocator>(memory.source(4096));
  Tensor whole(allocator, {2, 3, 4, 10});
  Tensor slice = whole.channels(3, 5).channels(1, 2);
  CHECK(slice.shape() == Shape{2, 3, 4, 2});
  CHECK(slice.stride() == 10);
  CHECK_FALSE(slice.is_dense());
  CHECK(slice.data() == whole.data() + 4);
  CHECK(whole.part(40, {1, 1, 4, 5}).data() == whole.data() + 40);
  CHECK(whole.reshaped({.width = 40, .channels = 6}).stride() == 6);
  whole = {};
  CHECK(allocator->bytes_in_use() == 1024);
  slice = {};
  CHECK(allocator->bytes_in_use() == 0);

  const Tensor halves(allocator, {1, 1, 2, 6}, ElementType::bfloat16);
  CHECK(halves.bytes() == 24);
  CHECK(halves.channels(3, 1).data<char>() == halves.data<char>() + 6);
}

TEST_CASE("a view that leaves its tensor is refused") {
  CountedMemory memory;
  const auto allocator = std::make_shared<CachingAllocator>(memory.source(4096));
  const Tensor whole(allocator, {1, 2, 2, 4});
  CHECK_THROWS_AS(static_cast<void>(whole.channels(2, 3)), InputError);
  CHECK_THROWS_AS(static_cast<void>(whole.part(1, whole.shape())), InputError);
  CHECK_THROWS_AS(static_cast<void>(whole.part(0, {1, -2, -2, 1})), InputError);
  CHECK_THROWS_AS(static_cast<void>(whole.reshaped({.channels = 15})), InputError);
  CHECK_THROWS_AS(static_cast<void>(whole.channels(0, 2).reshaped({.channels = 8})), InputError);
  CHECK_THROWS_AS(Tensor(allocator, {1, -1, 1, 1}), InputError);
  // The count of elements wraps to zero in 64 bits.
  CHECK_THROWS_AS(Tensor(allocator, {1 << 16, 1 << 16, 1 << 16, 1 << 16}), InputError);
}

}  // namespace
}  // namespace encoding::testing
