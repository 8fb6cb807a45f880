#pragma once

#include "encoding/core/error.hpp"

namespace program {

inline void require_gpu_for_each_rank(int ranks, int gpus) {
  encoding::detail::require(
      ranks <= gpus, "this machine has ", ranks, " ranks, and a GPU for only ", gpus,
      "; lower --ranks, or under mpirun its processes on each machine, or use --device cpu");
}

}  // namespace program
