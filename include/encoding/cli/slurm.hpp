#pragma once

// Tasks that srun starts together must be joined, or each would do the whole job alone and write
// over the others' files.

#include "encoding/comm/mpi_launch.hpp"
#include "encoding/core/error.hpp"

namespace encoding::detail::program {

/// How many tasks srun started with this one. SLURM_NTASKS would not do: a batch script has that
/// too, and runs only once.
inline long slurm_tasks() { return environment_number("SLURM_STEP_NUM_TASKS", 1); }

/// `processes` is how many MPI or --world-size joins.
inline void require_slurm_tasks_joined(int processes) {
  require(slurm_tasks() <= processes, "Slurm started ", slurm_tasks(), " tasks, but ",
          processes == 1 ? "nothing joins them" : text("only ", processes, " are joined"),
          "; join them by MPI with srun --mpi=pmix, or start one on each machine and give "
          "--world-size, --rank and --dist-url. For tasks that are meant to run alone, unset "
          "SLURM_STEP_NUM_TASKS");
}

}  // namespace encoding::detail::program
