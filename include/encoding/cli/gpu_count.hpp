#pragma once

#include "encoding/core/error.hpp"

namespace encoding::detail::program {

inline void require_gpu_for_each_rank(int ranks, int gpus) {
  require(ranks <= gpus, "this machine has ", ranks, " ranks, and a GPU for only ", gpus,
          "; lower --ranks, or under mpirun its processes on each machine, or use --device cpu");
}

}  // namespace encoding::detail::program
