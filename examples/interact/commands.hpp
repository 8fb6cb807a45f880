#pragma once

// Each reads what a process's ranks share, and returns the work of a rank.

#include "common/launch.hpp"
#include "interact/options.hpp"

namespace interact {

Work train(const TrainOptions& options, const Process& process);
Work eval(const EvalOptions& options, const Process& process);
Work predict_mask(const PredictMaskOptions& options, const Process& process);
Work annotate(const AnnotateOptions& options, const Process& process);

}  // namespace interact
