#include "encoding/cpu.hpp"

#include "encoding/cli.hpp"

encoding::cli::SegmentBackend segment_on_cpu() {
  return encoding::built_in_models<encoding::Cpu>();
}
