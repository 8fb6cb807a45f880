#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <exception>
#include <mutex>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "encoding/comm/call.hpp"
#include "encoding/comm/contention.hpp"
#include "encoding/comm/rank_failure.hpp"

namespace encoding::detail {

/// Thrown in the ranks that stop because of another's failure.
class RankStopped : public Error {
 public:
  using Error::Error;
};

/// Where thread ranks wait for one another, and learn that one has failed.
class Meeting {
 public:
  Meeting(std::size_t ranks, RankOptions options)
      : options_(options),
        awake_(time_awake(ranks)),
        calls_(ranks),
        present_(ranks),
        thrown_(ranks),
        running_(ranks) {}

  /// Returns when all have come with the same call. The last to come runs `work` while the others
  /// wait; after a failure nobody does, for the buffers of those who left are gone.
  template <class Work>
  void attend(std::size_t rank, Call call, const Work& work) {
    std::unique_lock lock(mutex_);
    if (failure_) throw RankStopped(failure_->message);
    calls_[rank] = call;
    present_[rank] = true;
    const std::uint64_t round = round_;
    if (++arrived_ == calls_.size()) {
      if (std::string problem = disagreement(calls_); !problem.empty()) {
        stop({.message = std::move(problem)});
      } else {
        work();
        next_round();
      }
    } else if (!wait(lock, deadline(options_.timeout),
                     [&] { return round_ != round || failure_; })) {
      stop({.message = silence(absent(), options_)});
    }
    if (round_ == round) throw RankStopped(failure_->message);
  }

  /// Follows `attend` where the ranks then work on one another's buffers. Nothing interrupts it.
  void adjourn() {
    std::unique_lock lock(mutex_);
    const std::uint64_t round = round_;
    if (++arrived_ == calls_.size()) next_round();
    wait(lock, deadline(std::chrono::duration<double>::max()), [&] { return round_ != round; });
  }

  /// A rank's thread ends, with what it threw of its own, if anything.
  void leave(std::size_t rank, const std::exception_ptr& thrown) {
    const std::scoped_lock lock(mutex_);
    thrown_[rank] = thrown;
    if (thrown && !failure_) {
      culprit_ = rank;
      Failure failure = Failure::of(thrown);
      failure.message = said_by(rank, failure.message);
      stop(std::move(failure));
    }
    --running_;
    ended_.notify_all();
  }

  /// Returns when every rank has left. Ends the process if, after a failure, one does not.
  void wait_for_the_end() {
    std::unique_lock lock(mutex_);
    ended_.wait(lock, [&] { return running_ == 0 || failure_; });
    if (!ended_.wait_until(lock, deadline(options_.grace), [&] { return running_ == 0; })) {
      std::_Exit(failure_->print());
    }
  }

  /// Call it after joining the threads: it throws the first rank's error, with that rank's number
  /// unless all had the same.
  void throw_any_failure() const {
    if (!failure_) return;
    if (!culprit_) failure_->raise();
    const std::exception_ptr& first = thrown_[*culprit_];
    const auto alike = [&](const std::exception_ptr& other) {
      return other && Failure::of(other) == Failure::of(first);
    };
    if (std::ranges::all_of(thrown_, alike)) std::rethrow_exception(first);
    rethrow_saying(first, failure_->message);
  }

 private:
  using Clock = std::chrono::steady_clock;

  /// Whether `done()` came true in time.
  template <class Done>
  bool wait(std::unique_lock<std::mutex>& lock, Clock::time_point limit, const Done& done) {
    if (done()) return true;
    const std::uint64_t seen = changes_;
    const Clock::time_point bedtime = std::min(limit, Clock::now() + awake_);
    lock.unlock();
    while (changes_ == seen && Clock::now() < bedtime) {
      if (!yield_unless_contended()) break;
    }
    lock.lock();
    return changed_.wait_until(lock, limit, done);
  }

  void announce_change() {
    ++changes_;
    changed_.notify_all();
  }

  void next_round() {
    arrived_ = 0;
    present_.assign(present_.size(), false);
    ++round_;
    announce_change();
  }

  void stop(Failure failure) {
    failure_ = std::move(failure);
    announce_change();
    ended_.notify_all();
  }

  [[nodiscard]] std::vector<std::size_t> absent() const {
    std::vector<std::size_t> ranks;
    for (std::size_t rank = 0; rank < present_.size(); ++rank) {
      if (!present_[rank]) ranks.push_back(rank);
    }
    return ranks;
  }

  RankOptions options_;
  std::chrono::milliseconds awake_;
  std::atomic<std::uint64_t> changes_ = 0;  // Read without the lock, by ranks that are awake.
  std::mutex mutex_;
  std::condition_variable changed_;  // For the ranks.
  std::condition_variable ended_;    // For the thread that started them.
  std::vector<Call> calls_;
  std::vector<bool> present_;
  std::vector<std::exception_ptr> thrown_;
  std::size_t running_;
  std::size_t arrived_ = 0;
  std::uint64_t round_ = 0;
  std::optional<Failure> failure_;
  std::optional<std::size_t> culprit_;
};

}  // namespace encoding::detail
