#include "encoding/cuda.hpp"

#include "encoding/cli/interact/backend.hpp"

encoding::cli::InteractBackend interact_on_cuda() {
  return encoding::cli::InteractBackend::on<encoding::Cuda>();
}
