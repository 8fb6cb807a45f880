#pragma once

// The processors on which threads may run.

#include <sched.h>

#include <cstddef>
#include <vector>

namespace encoding::detail {

// OpenMP's functions under names of our own, so that this header needs no OpenMP. They are weak
// symbols, and null in a program that does not link it.
[[gnu::weak]] int openmp_binding() __asm__("omp_get_proc_bind");
[[gnu::weak]] int openmp_own_place() __asm__("omp_get_place_num");
[[gnu::weak]] int openmp_place_count() __asm__("omp_get_num_places");
[[gnu::weak]] int openmp_place_size(int place) __asm__("omp_get_place_num_procs");
[[gnu::weak]] void openmp_place_cores(int place, int* cores) __asm__("omp_get_place_proc_ids");

/// Whether OpenMP ties threads to cores, as under OMP_PROC_BIND or OMP_PLACES. It then ties the
/// main thread to one core before `main` starts, and each new thread inherits that core.
inline bool openmp_binds_threads() {
  // OpenMP is asked only once, since LLVM's runtime sets itself up anew for each thread that calls
  // it.
  static const bool binds = openmp_binding != nullptr && openmp_place_count != nullptr &&
                            openmp_binding() != 0 && openmp_place_count() > 0;
  return binds;
}

/// The processors on which this process may run, as `taskset`, a cpuset or a launcher chose them.
inline cpu_set_t allowed_cores() {
  cpu_set_t cores{};
  if (!openmp_binds_threads()) {
    ::sched_getaffinity(0, sizeof cores, &cores);
    return cores;
  }
  for (int place = 0; place < openmp_place_count(); ++place) {
    std::vector<int> members(static_cast<std::size_t>(openmp_place_size(place)));
    openmp_place_cores(place, members.data());
    for (const int core : members) CPU_SET(core, &cores);
  }
  return cores;
}

/// Whether `spread_over_allowed_cores` has freed the calling thread from OpenMP's binding.
inline thread_local bool thread_is_spread = false;

/// Lets the calling thread run on all allowed cores where OpenMP has tied it to one. Ranks and
/// loader threads call it first; otherwise they would all share the main thread's core.
inline void spread_over_allowed_cores() {
  if (thread_is_spread || !openmp_binds_threads()) return;
  const cpu_set_t cores = allowed_cores();
  // OpenMP binds a thread when it first meets it. This call makes that happen now, and not later.
  openmp_own_place();
  ::sched_setaffinity(0, sizeof cores, &cores);
  thread_is_spread = true;
}

}  // namespace encoding::detail
