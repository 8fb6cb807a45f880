#include "encoding/cpu.hpp"

#include "encoding/cli/classify/backend.hpp"

encoding::cli::ClassifyBackend classify_on_cpu() {
  return encoding::cli::ClassifyBackend::on<encoding::Cpu>();
}
