#pragma once

// Whether waiting threads should spin or sleep. Spinning is faster on a quiet machine. Beside a
// busy program it is ruinous: a spinning thread uses up the core that its partner is waiting for.

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstddef>
#include <thread>
#include <utility>

#include "encoding/comm/host_limits.hpp"

namespace encoding::detail {

/// Concludes from stalls that threads are short of cores. Sleeping threads do not stall, so it
/// cannot see when that ends: it tries spinning again after a while, and waits longer each time
/// that fails. Threads that note stalls at once can only make that while a little off.
class CoreContention {
 public:
  using Clock = std::chrono::steady_clock;

  /// A thread with a core answers within microseconds; a time slice lasts about this or longer.
  static constexpr std::chrono::microseconds shortest_stall{700};
  /// Two stalls this close together are no accident.
  static constexpr std::chrono::milliseconds stall_window{25};
  /// Short, so that a burst of loading costs little; long, so that trying again costs little.
  static constexpr std::chrono::milliseconds shortest_spell{25};
  static constexpr std::chrono::milliseconds longest_spell{1600};

  /// Until this time, waiting threads should sleep and not spin.
  [[nodiscard]] Clock::time_point spell_end() const { return spell_end_; }
  [[nodiscard]] bool is_contended(Clock::time_point now) const { return now < spell_end(); }

  /// Reports how long a wait took that is instant when every thread has a core. A long one shows
  /// that another program holds a core.
  void note_delay(Clock::time_point start, Clock::time_point end) {
    if (end - start < shortest_stall || is_contended(start) || is_contended(end)) return;
    const bool goes_on = start < spell_end() + stall_window;
    if (start >= last_stall_.exchange(end) + stall_window && !goes_on) return;
    const Clock::duration last = spell_;
    const bool came_back = start < spell_end() + std::max<Clock::duration>(last, stall_window);
    spell_ = std::clamp<Clock::duration>(came_back ? 4 * last : Clock::duration::zero(),
                                         shortest_spell, longest_spell);
    spell_end_ = end + spell_.load();
  }

 private:
  std::atomic<Clock::time_point> last_stall_{Clock::time_point()};
  std::atomic<Clock::time_point> spell_end_{Clock::time_point()};
  std::atomic<Clock::duration> spell_{Clock::duration::zero()};
};

/// Shared by the whole process, as the cores are. It changes how threads wait, and never a result.
inline CoreContention core_contention;

/// How long a waiting rank keeps its core busy before it sleeps: in a virtual machine, ranks that
/// sleep at every norm compute more slowly. Without a core each, it would hold up the others.
inline std::chrono::milliseconds time_awake(std::size_t ranks) {
  return std::chrono::milliseconds(std::cmp_less_equal(ranks, host_limits().cores) ? 200 : 0);
}

/// One turn of waiting awake. It returns false, and the caller should sleep instead, where turns
/// have lately lost the core to other threads for whole time slices.
inline bool yield_unless_contended() {
  const auto start = CoreContention::Clock::now();
  if (core_contention.is_contended(start)) return false;
  std::this_thread::yield();
  core_contention.note_delay(start, CoreContention::Clock::now());
  return true;
}

}  // namespace encoding::detail
