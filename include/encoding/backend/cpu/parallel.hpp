#pragma once

#include <omp.h>

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <vector>

#include "encoding/backend/cpu/team.hpp"
#include "encoding/core/lanes.hpp"
#include "encoding/core/portable.hpp"

namespace encoding::detail {

/// Keeps the compiler from vectorising the loop around it, which for a few turns gains nothing and
/// takes long to compile. It emits no instruction.
ENCODING_INLINE void keep_loop_plain() { asm volatile("" :); }

/// One loop for all tasks: beside a task's work a call costs nothing, and each compiles only once.
/// Each thread starts on its own run of the tasks, so it mostly finds in its cache the rows that it
/// wrote in the launch before. Then it helps with the others' runs.
ENCODING_OUT_OF_LINE inline void run_tasks(int threads, Index count, const void* task,
                                           void (*call)(const void*, Index, int)) {
  if (threads == 1 || count <= 1) {
    for (Index i = 0; i < count; ++i) call(task, i, 0);
    return;
  }
  check_team(threads);
  struct alignas(128) Run {  // on cache lines of its own
    std::atomic<Index> taken = 0;
  };
  const Index owners = std::min<Index>(threads, count);
  std::vector<Run> runs(static_cast<std::size_t>(owners));
#pragma omp parallel num_threads(threads)
  for (Index turn = 0; turn < owners; ++turn) {
    const int thread = omp_get_thread_num();
    const Index owner = (thread + turn) % owners;
    const Index first = count * owner / owners;
    const Index size = count * (owner + 1) / owners - first;
    std::atomic<Index>& taken = runs[owner].taken;
    while (taken.load(std::memory_order_relaxed) < size) {
      const Index i = taken.fetch_add(1, std::memory_order_relaxed);
      if (i < size) call(task, first + i, thread);
    }
  }
}

/// Runs `task(i, thread)` for i in [0, count), each on whichever thread is free. A task must not
/// throw, and its result must not depend on its thread.
template <class Task>
void parallel_for(int threads, Index count, const Task& task) {
  run_tasks(threads, count, &task, [](const void* self, Index i, int thread) {
    (*static_cast<const Task*>(self))(i, thread);
  });
}

/// Runs `task(begin, end)` over [0, count) in pieces of `grain`.
template <class Task>
void parallel_ranges(int threads, Index count, Index grain, const Task& task) {
  parallel_for(threads, ceil_div(count, grain), [&](Index piece, int /*thread*/) {
    task(piece * grain, std::min(count, (piece + 1) * grain));
  });
}

}  // namespace encoding::detail
