#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

namespace encoding::detail {

/// The strips and tiles of TIFFs that were decoded last. A strip spans the whole scene, so without
/// this each window in a row would decode it again. Threads may share one.
class BlockCache {
 public:
  using Block = std::shared_ptr<const std::vector<std::uint8_t>>;
  using Key = std::tuple<std::string, int, std::uint32_t>;  // the file, the page and the block

  /// Whether strips of so many bytes stay, with room for those that reach beyond them.
  static bool can_hold(std::int64_t bytes) {
    return std::cmp_less_equal(bytes, most_bytes / 8 * 7);
  }

  template <class Decode>
  Block get(const Key& key, const Decode& decode) {
    std::unique_lock lock(mutex_);
    if (const auto known = blocks_.find(key); known != blocks_.end()) return known->second;
    lock.unlock();
    Block block = decode();
    lock.lock();
    if (!blocks_.try_emplace(key, block).second) return block;
    order_.push_back(key);
    for (bytes_ += block->size(); bytes_ > most_bytes; order_.pop_front()) {
      bytes_ -= blocks_.extract(order_.front()).mapped()->size();
    }
    return block;
  }

 private:
  static constexpr std::size_t most_bytes = std::size_t{448} << 20U;

  std::mutex mutex_;
  std::map<Key, Block> blocks_;
  std::deque<Key> order_;  // the oldest first
  std::size_t bytes_ = 0;
};

}  // namespace encoding::detail
