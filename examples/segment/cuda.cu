#include "encoding/cuda.hpp"

#include "encoding/cli.hpp"

encoding::cli::SegmentBackend segment_on_cuda() {
  return encoding::built_in_models<encoding::Cuda>();
}
