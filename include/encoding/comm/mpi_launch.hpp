#pragma once

// What a launcher tells a process before MPI starts. Needs no MPI library.

#include <sched.h>

#include <cstdlib>
#include <cstring>
#include <initializer_list>

#include "encoding/comm/cores.hpp"

namespace encoding {
namespace detail {

/// The number in an environment variable, or `absent`.
inline long environment_number(const char* name, long absent) {
  const char* value = std::getenv(name);
  return value == nullptr ? absent : std::strtol(value, nullptr, 10);
}

/// Unless told otherwise, Open MPI ties each of one or two ranks to a single core, where all its
/// threads would then crowd. This undoes a binding that nobody asked for and that leaves cores
/// idle.
inline void undo_default_binding() {
  if (environment_number("OMPI_MCA_orte_bound_at_launch", 0) == 0) return;
  if (openmp_binds_threads()) return;  // OpenMP has made its places of the launcher's cores.
  for (const char* choice : {"OMPI_MCA_hwloc_base_binding_policy", "OMPI_MCA_hwloc_base_cpu_list",
                             "OMPI_MCA_hwloc_base_cpu_set", "OMPI_MCA_orte_rankfile",
                             "OMPI_MCA_rmaps_base_mapping_policy"}) {
    if (std::getenv(choice) != nullptr) return;
  }
  const cpu_set_t bound = allowed_cores();
  cpu_set_t wide;
  std::memset(&wide, 0xFF, sizeof wide);
  ::sched_setaffinity(0, sizeof wide, &wide);  // The kernel keeps only what the job may use.
  wide = allowed_cores();
  if (CPU_COUNT(&bound) * environment_number("OMPI_COMM_WORLD_LOCAL_SIZE", 1) >= CPU_COUNT(&wide)) {
    ::sched_setaffinity(0, sizeof bound, &bound);
  }
}

}  // namespace detail

/// Whether mpirun, mpiexec or srun started this process as a rank. If not, leave MPI alone.
inline bool launched_by_mpi() {
  using detail::environment_number;
  return environment_number("OMPI_COMM_WORLD_SIZE", 0) > 0 ||
         environment_number("PMI_SIZE", 0) > 1 ||
         (environment_number("PMIX_RANK", -1) >= 0 && environment_number("SLURM_NTASKS", 2) > 1);
}

}  // namespace encoding
