#pragma once

// What a launcher tells a process before MPI starts. Needs no MPI library.

#include <cstdlib>

namespace encoding {
namespace detail {

/// The number in an environment variable, or `absent`.
inline long environment_number(const char* name, long absent) {
  const char* value = std::getenv(name);
  return value == nullptr ? absent : std::strtol(value, nullptr, 10);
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
