#pragma once

#include <omp.h>

#include <algorithm>

#include "encoding/backend/cpu/team.hpp"
#include "encoding/core/lanes.hpp"
#include "encoding/core/portable.hpp"

namespace encoding::detail {

/// Keeps the compiler from vectorising the loop around it, which for a few turns gains nothing and
/// takes long to compile. It emits no instruction.
ENCODING_INLINE void keep_loop_plain() { asm volatile("" :); }

/// One loop for all tasks: beside a task's work a call costs nothing, and each compiles only once.
ENCODING_OUT_OF_LINE inline void run_tasks(int threads, Index count, const void* task,
                                           void (*call)(const void*, Index, int)) {
  if (threads == 1 || count <= 1) {
    for (Index i = 0; i < count; ++i) call(task, i, 0);
    return;
  }
  check_team(threads);
#pragma omp parallel for schedule(dynamic) num_threads(threads)
  for (Index i = 0; i < count; ++i) call(task, i, omp_get_thread_num());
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
