#pragma once

// The processors that ranks may use.

#include <sched.h>

#include <chrono>
#include <cstddef>
#include <utility>

namespace encoding::detail {

/// The processors on which the calling thread may run.
inline cpu_set_t allowed_cores() {
  cpu_set_t cores{};
  ::sched_getaffinity(0, sizeof cores, &cores);
  return cores;
}

/// How long a waiting rank keeps its core busy before it sleeps: in a virtual machine, ranks that
/// sleep at every norm compute more slowly. Without a core each, it would hold up the others.
inline std::chrono::milliseconds time_awake(std::size_t ranks) {
  const cpu_set_t cores = allowed_cores();
  return std::chrono::milliseconds(std::cmp_less_equal(ranks, CPU_COUNT(&cores)) ? 200 : 0);
}

}  // namespace encoding::detail
