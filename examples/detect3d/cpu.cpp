#include "encoding/cpu.hpp"

#include "encoding/cli/detect3d/backend.hpp"

encoding::cli::Detect3dBackend detect3d_on_cpu() {
  return encoding::cli::Detect3dBackend::on<encoding::Cpu>();
}
