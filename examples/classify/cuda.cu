#include "encoding/cuda.hpp"

#include "encoding/cli/classify/backend.hpp"

encoding::cli::ClassifyBackend classify_on_cuda() {
  return encoding::cli::ClassifyBackend::on<encoding::Cuda>();
}
