#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>

#include "encoding/tensor/allocator.hpp"

namespace encoding::detail {

/// One block of a back end's memory, which tensors share.
class Storage {
 public:
  Storage(std::shared_ptr<CachingAllocator> allocator, std::size_t bytes)
      : allocator_(std::move(allocator)),
        data_(static_cast<std::byte*>(allocator_->allocate(bytes))),
        bytes_(bytes),
        serial_(allocator_->next_serial()) {}
  /// Another library's memory, which `owner` keeps alive.
  Storage(std::byte* data, std::size_t bytes, std::shared_ptr<void> owner)
      : owner_(std::move(owner)), data_(data), bytes_(bytes) {}
  Storage(const Storage&) = delete;
  Storage& operator=(const Storage&) = delete;
  ~Storage() {
    if (allocator_) allocator_->deallocate(data_);
  }

  [[nodiscard]] const std::byte* data() const { return data_; }
  [[nodiscard]] std::byte* mutable_data() {
    ++version_;
    return data_;
  }
  /// The allocator that owns the memory; null for another library's memory.
  [[nodiscard]] const CachingAllocator* allocator() const { return allocator_.get(); }
  [[nodiscard]] std::size_t bytes() const { return bytes_; }
  /// Larger for a storage that the allocator made later; 0 for another library's memory.
  [[nodiscard]] std::uint64_t serial() const { return serial_; }
  /// Grows with each request to write, so that what was derived from the contents can be renewed.
  [[nodiscard]] std::uint64_t version() const { return version_; }

 private:
  std::shared_ptr<CachingAllocator> allocator_;
  std::shared_ptr<void> owner_;
  std::byte* data_;
  std::size_t bytes_;
  std::uint64_t serial_ = 0;
  std::uint64_t version_ = 0;
};

}  // namespace encoding::detail
