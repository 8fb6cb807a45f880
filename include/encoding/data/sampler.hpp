#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <numeric>
#include <vector>

#include "encoding/core/error.hpp"
#include "encoding/core/random.hpp"

namespace encoding {

/// One rank's part in each global batch.
struct BatchShare {
  Index batch_size = 1;  ///< Samples on each rank.
  Index rank = 0;
  Index ranks = 1;
};

namespace detail {

/// `count` of the positions from 0 to `total` - 1, at even distances.
inline std::vector<Index> evenly_spaced(Index count, Index total) {
  std::vector<Index> positions(count);
  for (Index i = 0; i < count; ++i) positions[i] = i * total / count;
  return positions;
}

inline void require_share(const BatchShare& share) {
  require(share.batch_size > 0, "`batch_size` is ", share.batch_size, ", but must be at least 1");
  require(share.rank >= 0 && share.rank < share.ranks, "there is no rank ", share.rank, " among ",
          share.ranks);
}

}  // namespace detail

/// Which samples a rank trains on at any step. Each epoch is shuffled by (seed, epoch) and cut into
/// global batches, of which the ranks take consecutive slices. A short last batch is dropped.
class Sampler {
 public:
  Sampler(Index samples, const BatchShare& share, std::uint64_t seed)
      : samples_(samples), share_(share), key_(seed) {
    detail::require_share(share);
    detail::require(share.batch_size <= samples / share.ranks, "a global batch of ",
                    share.batch_size, " x ", share.ranks, " ranks is larger than the ", samples,
                    " training samples; lower `batch_size`");
  }

  [[nodiscard]] Index steps_per_epoch() const {
    return samples_ / (share_.batch_size * share_.ranks);
  }
  [[nodiscard]] Index epoch(Index step) const { return step / steps_per_epoch(); }

  /// This rank's samples at a step, counted from 0 over all epochs. Threads may ask at once.
  [[nodiscard]] std::vector<Index> indices(Index step) const {
    const Index first = (step % steps_per_epoch() * share_.ranks + share_.rank) * share_.batch_size;
    const std::lock_guard lock(recent_->mutex);
    auto& orders = recent_->orders;
    if (!orders.contains(epoch(step))) {
      if (orders.size() == 2) orders.erase(orders.begin());
      orders[epoch(step)] = shuffled(epoch(step));
    }
    const auto begin = orders[epoch(step)].begin() + first;
    return {begin, begin + share_.batch_size};
  }

  /// The chance for a sample's augmentation, which depends on no rank, batch or thread.
  [[nodiscard]] Random random(Index step, Index sample) const {
    return Random(key_.fork("augment").fork(epoch(step)).fork(sample));
  }

 private:
  struct RecentOrders {
    std::mutex mutex;
    std::map<Index, std::vector<Index>> orders;
  };

  [[nodiscard]] std::vector<Index> shuffled(Index epoch) const {
    std::vector<Index> order(samples_);
    std::iota(order.begin(), order.end(), 0);
    Random chance(key_.fork("shuffle").fork(epoch));
    detail::shuffle(order, chance);
    return order;
  }

  Index samples_;
  BatchShare share_;
  RandomKey key_;
  std::shared_ptr<RecentOrders> recent_ = std::make_shared<RecentOrders>();
};

}  // namespace encoding
