#pragma once

// The OpenMP threads of a back end: how many there are, where they run, and how they wait.

#include <omp.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdlib>
#include <exception>
#include <mutex>
#include <thread>
#include <vector>

#include "encoding/comm/contention.hpp"
#include "encoding/comm/cores.hpp"
#include "encoding/comm/host_limits.hpp"
#include "encoding/core/portable.hpp"

namespace encoding::detail {

/// The threads of a process whose user names no count: OMP_NUM_THREADS, else one for each core.
inline int default_threads() {
  const int wanted = omp_get_max_threads();
  return std::getenv("OMP_NUM_THREADS") != nullptr ? wanted : std::min(wanted, host_limits().cores);
}

/// The most threads that OpenMP ever gives to a parallel region that asks for `wanted`.
inline int granted_threads(int wanted) {
  return omp_get_max_active_levels() < 1 ? 1 : std::min(wanted, omp_get_thread_limit());
}

#ifdef KMP_VERSION_MAJOR

/// Chooses whether the team sleeps as it waits, in LLVM's and Intel's runtimes.
inline void let_team_sleep(int /*threads*/, bool sleeps) {
  thread_local int usual_blocktime = 0;  // 0 unless we have changed it
  if (sleeps && usual_blocktime == 0) {
    usual_blocktime = kmp_get_blocktime();
    kmp_set_blocktime(0);
  } else if (!sleeps && usual_blocktime != 0) {
    kmp_set_blocktime(usual_blocktime);
    usual_blocktime = 0;
  }
}

#else

/// GCC's runtime counts the cores once, when the program starts.
inline const int cores_at_start = omp_get_num_procs();

/// Throws if the system refuses so many more threads. OpenMP would end the process instead.
inline void try_starting_threads(int count) {
  std::mutex gate;
  std::vector<std::jthread> threads;
  const std::scoped_lock closed(gate);
  for (int i = 0; i < count; ++i) {
    threads.emplace_back([&gate] { const std::scoped_lock passing(gate); });
  }
}

/// Keeps an idle OpenMP team alive until the cores no longer count as contended.
inline void hold_idle_team(int threads) {
  try_starting_threads(threads);
  omp_set_dynamic(0);
#pragma omp parallel num_threads(threads)
  asm volatile("" :);  // The compiler would remove an empty region.
  while (core_contention.is_contended(CoreContention::Clock::now())) {
    std::this_thread::sleep_until(core_contention.spell_end());
  }
}

/// Chooses whether the team sleeps as it waits, in GCC's runtime. That has no call for it, and
/// reads GOMP_SPINCOUNT only before `main`. But its manual promises that it all but stops spinning
/// while it has more threads than cores, so an idle second team does it, for oneDNN's regions as
/// for ours.
inline void let_team_sleep(int threads, bool sleeps) {
  static std::atomic<bool> is_held = false;
  if (!sleeps || threads > cores_at_start || is_held.exchange(true)) return;
  // After a failure `is_held` stays set, and the team goes on spinning.
  const auto unless_refused = [](const auto& start_threads) {
    try {
      start_threads();
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): it costs only speed
    }
  };
  unless_refused([=] {
    std::thread([=] {
      unless_refused([=] {
        hold_idle_team(cores_at_start - threads + 2);  // The team's first thread is not counted.
        is_held = false;
      });
    }).detach();
  });
}

#endif

/// Comes before each parallel region of more than one thread. Every few milliseconds it times a
/// roll call of the team, which takes microseconds unless a thread is waiting for a core. It
/// returns whether the cores are contended; the team then sleeps as it waits.
ENCODING_OUT_OF_LINE inline bool check_team(int threads) {
  using Clock = CoreContention::Clock;
  constexpr std::chrono::milliseconds interval(2);
  thread_local Clock::time_point next_roll_call;
  const Clock::time_point start = Clock::now();
  if (start < next_roll_call || omp_in_parallel() != 0) return core_contention.is_contended(start);

  // OpenMP's binding suits the main thread's team alone: it gives every other team the same cores.
  if (openmp_binds_threads() && ::gettid() != ::getpid()) spread_over_allowed_cores();
  const bool spreads = thread_is_spread;
  if (spreads || !core_contention.is_contended(start)) {
#pragma omp parallel num_threads(threads)
    if (spreads) spread_over_allowed_cores();
  }
  const Clock::time_point end = Clock::now();
  core_contention.note_delay(start, end);
  next_roll_call = end + interval;
  const bool is_contended = core_contention.is_contended(end);
  let_team_sleep(threads, is_contended);
  return is_contended;
}

/// While it lives, a parallel region of the calling thread has exactly `size()` threads. oneDNN
/// plans for the thread's OpenMP settings, and waits for ever at a barrier if it then gets fewer.
class ExactTeam {
 public:
  explicit ExactTeam(int wanted) : size_(omp_in_parallel() != 0 ? 1 : granted_threads(wanted)) {
    omp_set_dynamic(0);
    omp_set_num_threads(size_);
    if (size_ > 1) check_team(size_);
  }
  ExactTeam(const ExactTeam&) = delete;
  ExactTeam& operator=(const ExactTeam&) = delete;
  ~ExactTeam() {
    omp_set_num_threads(users_threads_);
    omp_set_dynamic(users_dynamic_);
  }

  [[nodiscard]] int size() const { return size_; }

 private:
  int size_;
  int users_threads_ = omp_get_max_threads();
  int users_dynamic_ = omp_get_dynamic();
};

}  // namespace encoding::detail
