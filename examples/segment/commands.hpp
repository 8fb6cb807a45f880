#pragma once

// Each reads what a process's ranks share, and returns the work of a rank.

#include "common/launch.hpp"
#include "segment/options.hpp"

namespace segment {

Work train(const TrainOptions& options, const Process& process);
Work eval(const EvalOptions& options, const Process& process);
Work predict(const PredictFilesOptions& options, const Process& process);
Work export_model(const ExportOptions& options, const Process& process);

}  // namespace segment
