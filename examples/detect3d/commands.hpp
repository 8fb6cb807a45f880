#pragma once

// Each reads what a process's ranks share, and returns the work of a rank.

#include "common/launch.hpp"
#include "detect3d/options.hpp"

namespace detect3d {

Work train(const TrainOptions& options, const Process& process);
Work eval(const EvalOptions& options, const Process& process);
Work predict(const PredictOptions& options, const Process& process);

}  // namespace detect3d
