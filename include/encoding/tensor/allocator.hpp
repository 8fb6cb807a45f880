#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <iterator>
#include <limits>
#include <map>
#include <mutex>
#include <set>
#include <string>
#include <utility>

#include "encoding/core/error.hpp"
#include "encoding/core/portable.hpp"

namespace encoding {

/// Where an allocator gets its segments.
struct MemorySource {
  std::string device{};                         ///< for messages
  std::function<void*(std::size_t)> acquire{};  ///< null when there is no more
  std::function<void(void*, std::size_t)> release{};
  std::size_t segment_bytes = 0;  ///< the least to ask for; 0 turns caching off, for sanitizers
  std::size_t limit = std::numeric_limits<std::size_t>::max();  ///< of the bytes in use
  /// Asked before so many bytes of a segment are used for the first time, where memory costs
  /// nothing until then. Empty if there is no need to ask.
  std::function<bool(std::size_t)> has_room{};
};

/// Cuts blocks from large segments, best fit first, and joins freed neighbours. After the first
/// step, training asks the system for nothing. Freed memory is reused at once, so all work on it
/// must run in one order (one stream).
class CachingAllocator {
 public:
  static constexpr std::size_t alignment = 256;

  explicit CachingAllocator(MemorySource source) : source_(std::move(source)) {}
  CachingAllocator(const CachingAllocator&) = delete;
  CachingAllocator& operator=(const CachingAllocator&) = delete;
  ~CachingAllocator() { release_free_segments(); }

  /// Throws OutOfMemory. No bytes give a null pointer.
  [[nodiscard]] ENCODING_OUT_OF_LINE void* allocate(std::size_t wanted) {
    if (wanted == 0) return nullptr;
    const std::scoped_lock lock(mutex_);
    if (wanted > largest_request || in_use_ + wanted > source_.limit) refuse(wanted);
    const std::size_t bytes = caching() ? (wanted + alignment - 1) / alignment * alignment : wanted;
    auto fit = free_.lower_bound({bytes, nullptr});
    if (fit == free_.end()) fit = add_segment(bytes);
    std::byte* const address = fit->second;
    Block& block = blocks_.at(address);
    std::byte*& used_end = segments_.at(block.segment).used_end;
    if (address + bytes > used_end) {
      const auto fresh = static_cast<std::size_t>(address + bytes - used_end);
      if (source_.has_room && !source_.has_room(fresh)) refuse(wanted);
      used_end = address + bytes;
    }
    free_.erase(fit);
    if (block.bytes > bytes) {
      blocks_[address + bytes] = {block.bytes - bytes, block.segment, true};
      free_.emplace(block.bytes - bytes, address + bytes);
    }
    block = {bytes, block.segment, false};
    in_use_ += bytes;
    peak_ = std::max(peak_, in_use_);
    return address;
  }

  ENCODING_OUT_OF_LINE void deallocate(void* address) {
    if (address == nullptr) return;
    const std::scoped_lock lock(mutex_);
    auto block = blocks_.find(static_cast<std::byte*>(address));
    in_use_ -= block->second.bytes;
    block->second.is_free = true;
    join_with_next(block);
    if (block != blocks_.begin()) {
      const auto previous = std::prev(block);
      if (join_with_next(previous)) block = previous;
    }
    free_.emplace(block->second.bytes, block->first);
    if (!caching()) release_free_segments();
  }

  /// Counts from 1, to number storages in the order of their allocation.
  [[nodiscard]] std::uint64_t next_serial() { return ++serials_; }

  [[nodiscard]] std::size_t bytes_in_use() const {
    const std::scoped_lock lock(mutex_);
    return in_use_;
  }
  [[nodiscard]] std::size_t peak_bytes_in_use() const {
    const std::scoped_lock lock(mutex_);
    return peak_;
  }

 private:
  struct Block {
    std::size_t bytes = 0;
    std::byte* segment = nullptr;
    bool is_free = false;
  };
  struct Segment {
    std::size_t bytes = 0;
    std::byte* used_end = nullptr;  // no block has ever reached past it
  };
  using Blocks = std::map<std::byte*, Block>;
  using FreeBlocks = std::set<std::pair<std::size_t, std::byte*>>;
  static constexpr std::size_t largest_request = std::size_t{1} << 48U;

  [[nodiscard]] bool caching() const { return source_.segment_bytes > 0; }

  [[noreturn]] void refuse(std::size_t wanted) const {
    throw OutOfMemory(detail::text("out of memory on ", source_.device, ": ", wanted,
                                   " more bytes were wanted, with ", in_use_, " in use"));
  }

  FreeBlocks::iterator add_segment(std::size_t least) {
    std::size_t bytes = std::max(least, source_.segment_bytes);
    void* memory = source_.acquire(bytes);
    if (memory == nullptr) {
      release_free_segments();
      bytes = least;
      memory = source_.acquire(bytes);
    }
    if (memory == nullptr) refuse(least);
    auto* const segment = static_cast<std::byte*>(memory);
    segments_[segment] = {bytes, segment};
    blocks_[segment] = {bytes, segment, true};
    return free_.emplace(bytes, segment).first;
  }

  /// Merges the following block into this one if both are free. Neither stays in the free set.
  bool join_with_next(Blocks::iterator block) {
    const auto next = std::next(block);
    if (next == blocks_.end() || !block->second.is_free || !next->second.is_free ||
        next->second.segment != block->second.segment) {
      return false;
    }
    free_.erase({block->second.bytes, block->first});
    free_.erase({next->second.bytes, next->first});
    block->second.bytes += next->second.bytes;
    blocks_.erase(next);
    return true;
  }

  void release_free_segments() {
    for (auto entry = free_.begin(); entry != free_.end();) {
      const auto [bytes, address] = *entry;
      const auto segment = segments_.find(address);
      if (segment == segments_.end() || segment->second.bytes != bytes) {
        ++entry;
        continue;
      }
      source_.release(address, bytes);
      segments_.erase(segment);
      blocks_.erase(address);
      entry = free_.erase(entry);
    }
  }

  MemorySource source_;
  mutable std::mutex mutex_;
  std::map<std::byte*, Segment> segments_;
  Blocks blocks_;
  FreeBlocks free_;
  std::size_t in_use_ = 0;
  std::size_t peak_ = 0;
  std::atomic<std::uint64_t> serials_ = 0;
};

}  // namespace encoding
