#pragma once

#include <deque>
#include <exception>
#include <iterator>
#include <utility>

#include "encoding/data/prefetcher.hpp"

namespace encoding::detail {

/// Which steps of a run are to come, and how they divide into passes and epochs.
struct StepRange {
  Index first = 0;  ///< from 0
  Index end = 0;
  Index steps_per_epoch = 1;
  Index passes = 1;  ///< batches in a step
};

/// The batches that a run's steps train on, in order. It skips those at an epoch's end that are too
/// few for a step, and can load ahead to learn of an error early. Each batch has an `epoch`.
template <class Item>
class StepBatches {
 public:
  StepBatches(Prefetcher<Item>& source, const StepRange& range)
      : source_(&source), range_(range), loaded_(range.first * range.passes) {}

  /// The batch of the next pass. An error that `can_load` met is thrown here, in its batch's turn.
  Item next() {
    if (ahead_.empty()) {
      if (error_) std::rethrow_exception(error_);
      return load();
    }
    Item batch = std::move(ahead_.front());
    ahead_.pop_front();
    return batch;
  }

  /// Loads the batches of the next `steps` steps, as far as the run goes. False if one fails.
  [[nodiscard]] bool can_load(Index steps) {
    while (std::ssize(ahead_) < steps * range_.passes && loaded_ < range_.end * range_.passes) {
      if (error_) return false;
      try {
        ahead_.push_back(load());
      } catch (const std::exception&) {
        error_ = std::current_exception();
        return false;
      }
    }
    return true;
  }

 private:
  Item load() {
    const Index epoch = loaded_ / range_.passes / range_.steps_per_epoch;
    Item batch = source_->next().value();
    while (batch.epoch < epoch) batch = source_->next().value();
    ++loaded_;
    return batch;
  }

  Prefetcher<Item>* source_;
  StepRange range_;
  Index loaded_;  // passes, from the run's step 0
  std::deque<Item> ahead_;
  std::exception_ptr error_;
};

}  // namespace encoding::detail
