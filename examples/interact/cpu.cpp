#include "encoding/cpu.hpp"

#include "encoding/cli/interact/backend.hpp"

encoding::cli::InteractBackend interact_on_cpu() {
  return encoding::cli::InteractBackend::on<encoding::Cpu>();
}
