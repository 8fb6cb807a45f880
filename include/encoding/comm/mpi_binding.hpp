#pragma once

// Unless told otherwise, Open MPI ties each of one or two ranks to a single core, where all its
// threads would then crowd. Needs no MPI library.

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>

#include "encoding/comm/cores.hpp"
#include "encoding/comm/mpi_launch.hpp"

namespace encoding::detail {

/// Whether a variable of Open MPI 4 or 5 chooses cores. A value like `:oversubscribe` does not.
inline bool environment_chooses_binding() {
  return std::ranges::any_of(
      std::initializer_list<const char*>{
          "OMPI_MCA_hwloc_base_binding_policy", "OMPI_MCA_hwloc_base_cpu_list",
          "OMPI_MCA_hwloc_base_cpu_set", "OMPI_MCA_orte_rankfile",
          "OMPI_MCA_rmaps_base_mapping_policy", "PRTE_MCA_hwloc_default_binding_policy",
          "PRTE_MCA_hwloc_default_cpu_list", "PRTE_MCA_rmaps_default_mapping_policy"},
      [](const char* name) {
        const char* const value = std::getenv(name);
        return value != nullptr && value[0] != ':';
      });
}

/// The process of Open MPI 5 that started this one, directly or through a script.
struct Prrte {
  pid_t pid = 0;
  bool is_mpirun = false;  ///< On the other machines it is a daemon.

  static std::optional<Prrte> find() {
    for (pid_t pid = ::getppid(); pid > 0;) {
      std::ifstream status("/proc/" + std::to_string(pid) + "/status");
      std::string word;
      status >> word >> word;  // after "Name:"
      if (word == "prterun" || word == "prted") return Prrte{pid, word == "prterun"};
      while (status && word != "PPid:") status >> word;
      if (!(status >> pid)) break;
    }
    return std::nullopt;
  }

  /// Open MPI 5 puts no sign of its options into a rank's environment, so this reads mpirun's.
  [[nodiscard]] bool was_given_binding() const {
    std::ifstream words("/proc/" + std::to_string(pid) + "/cmdline");
    for (std::string word; std::getline(words, word, '\0');) {
      for (const std::string_view choice :
           {"-bind-to", "-map-by", "-cpu-set", "-cpu-list", "-cpus-per-", "-rankfile",
            "_binding_policy", "_mapping_policy", "_cpu_list"}) {
        if (word.find(choice) != std::string::npos) return true;
      }
    }
    return false;
  }
};

/// The cores that a rank may spread over, if Open MPI bound it and nobody asked for that.
inline std::optional<cpu_set_t> cores_without_default_binding() {
  if (environment_chooses_binding()) return std::nullopt;
  cpu_set_t cores;
  std::memset(&cores, 0xFF, sizeof cores);  // The kernel keeps only what the job may use.
  if (environment_number("OMPI_MCA_orte_bound_at_launch", 0) != 0) return cores;
  const auto launcher = environment_number("PRTE_LAUNCHED", 0) != 0 ? Prrte::find() : std::nullopt;
  if (!launcher) return std::nullopt;
  // A daemon does not show what was asked for, so only the default of a core each is undone there.
  const bool is_default = launcher->is_mpirun ? !launcher->was_given_binding()
                                              : environment_number("OMPI_COMM_WORLD_SIZE", 0) <= 2;
  if (!is_default) return std::nullopt;
  ::sched_getaffinity(launcher->pid, sizeof cores, &cores);
  return cores;
}

/// Undoes a binding that nobody asked for and that leaves cores idle.
inline void undo_default_binding() {
  const std::optional<cpu_set_t> unbound = cores_without_default_binding();
  // Where OpenMP binds, it has already made its places of the launcher's cores.
  if (!unbound || openmp_binds_threads()) return;
  const cpu_set_t bound = allowed_cores();
  ::sched_setaffinity(0, sizeof *unbound, &*unbound);
  const cpu_set_t wide = allowed_cores();
  if (CPU_COUNT(&bound) * environment_number("OMPI_COMM_WORLD_LOCAL_SIZE", 1) >= CPU_COUNT(&wide)) {
    ::sched_setaffinity(0, sizeof bound, &bound);
  }
}

}  // namespace encoding::detail
