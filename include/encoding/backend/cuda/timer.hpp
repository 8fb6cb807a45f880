#pragma once

#include <cstddef>
#include <deque>
#include <utility>

#include "encoding/backend/cuda/stream.hpp"
#include "encoding/core/profile.hpp"

namespace encoding::detail::gpu {

/// The device's time for the work that is queued between its making and `stop`.
class Timer {
 public:
  explicit Timer(Stream& stream) { start_.record(stream.flush()); }
  void stop(Stream& stream) const { end_.record(stream.flush()); }

  /// The time between the two events. It waits for the GPU to reach the second.
  [[nodiscard]] double seconds() const {
    end_.wait();
    float milliseconds = 0;
    check(cudaEventElapsedTime(&milliseconds, start_.get(), end_.get()), "reading a timer");
    return milliseconds * 1e-3;
  }

 private:
  Event start_{cudaEventDefault};
  Event end_{cudaEventDefault};
};

/// Counts launches at once, and adds their times when asked, so that the host stays ahead.
class Profiler {
 public:
  template <class Launch>
  void measure(Stream& stream, LaunchTotals& totals, double flop, double bytes, Launch launch) {
    ++totals.launches;
    totals.flop += flop;
    totals.bytes += bytes;
    Timer timer(stream);
    launch();
    timer.stop(stream);
    pending_.push_back({&totals, std::move(timer)});
    add_times(most_pending);
  }

  /// Adds the launches' times to the profile, except for the `latest` ones, which may still be
  /// running.
  void add_times(std::size_t latest = 0) {
    for (; pending_.size() > latest; pending_.pop_front()) {
      pending_.front().totals->seconds += pending_.front().timer.seconds();
    }
  }

 private:
  static constexpr std::size_t most_pending = 4096;

  struct Pending {
    LaunchTotals* totals;
    Timer timer;
  };
  std::deque<Pending> pending_;
};

}  // namespace encoding::detail::gpu
