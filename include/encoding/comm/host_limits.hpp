#pragma once

// How many cores and how much memory this process has. Every default comes from here.

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "encoding/comm/cgroup.hpp"
#include "encoding/comm/cores.hpp"

namespace encoding {

/// The cores and the memory that a process may use.
struct HostLimits {
  int cores = 1;
  std::size_t memory = 0;  ///< in bytes
};

namespace detail {

/// `machine`, cut down to what the control groups allow.
inline HostLimits limited_by(const ControlGroups& groups, HostLimits machine) {
  if (const auto cores = groups.core_limit()) {
    machine.cores = static_cast<int>(std::min<std::int64_t>(machine.cores, *cores));
  }
  if (const auto memory = groups.memory_limit()) {
    machine.memory = std::min(machine.memory, static_cast<std::size_t>(*memory));
  }
  return machine;
}

/// Found once: a process stays in its groups, though their limits may change.
inline const ControlGroups& own_control_groups() {
  static const ControlGroups groups;
  return groups;
}

}  // namespace detail

/// The cores and the memory that this process may use: the machine's, less what its CPU affinity
/// and the limits of its container or batch job take away.
inline HostLimits host_limits() {
  const cpu_set_t allowed = detail::allowed_cores();
  // The set is empty on a machine with more processors than it has bits.
  const long cores = CPU_COUNT(&allowed) > 0 ? CPU_COUNT(&allowed) : sysconf(_SC_NPROCESSORS_ONLN);
  const std::size_t memory = static_cast<std::size_t>(sysconf(_SC_PHYS_PAGES)) *
                             static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
  return detail::limited_by(detail::own_control_groups(),
                            {static_cast<int>(std::max(cores, 1L)), memory});
}

}  // namespace encoding
