#pragma once

#include <concepts>
#include <cstddef>
#include <memory>
#include <utility>
#include <vector>

#include "encoding/backend/cuda/stream.hpp"
#include "encoding/tensor/tensor.hpp"

namespace encoding::detail::gpu {

/// One piece of work at a time runs beside the main queue. The allocator reuses freed memory at
/// once, so all that the work touches is held until the main queue has outwaited it.
class Aside {
 public:
  Aside(std::shared_ptr<Stream> stream, std::shared_ptr<CachingAllocator> allocator)
      : stream_(std::move(stream)), allocator_(std::move(allocator)) {}

  template <std::invocable Work>
  void run(std::vector<Tensor> operands, const Work& work) {
    held_ = std::move(operands);
    stream_->begin_aside();
    try {
      work();
    } catch (...) {
      join();
      throw;
    }
    stream_->end_aside();
  }
  void join() {
    stream_->join_aside();
    held_.clear();
  }

  [[nodiscard]] const std::shared_ptr<CachingAllocator>& allocator() const { return allocator_; }
  /// Scratch memory for the next launches, which is safe on either of the two streams.
  Tensor scratch(const Shape& shape, ElementType type) {
    Tensor tensor(allocator_, shape, type);
    if (stream_->lane() == Lane::side) held_.push_back(tensor);
    return tensor;
  }
  Tensor scratch_bytes(std::size_t bytes) {
    return scratch({.channels = ceil_div(static_cast<Index>(bytes), sizeof(float))},
                   ElementType::float32);
  }

 private:
  std::shared_ptr<Stream> stream_;
  std::shared_ptr<CachingAllocator> allocator_;
  std::vector<Tensor> held_;
};

}  // namespace encoding::detail::gpu
