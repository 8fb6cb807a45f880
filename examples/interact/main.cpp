// encoding-interact. Its networks are compiled in cpu.cpp and cuda.cu.

#include "encoding/cli/interact.hpp"

encoding::cli::InteractBackend interact_on_cpu();
encoding::cli::InteractBackend interact_on_cuda();

int main(int count, char** arguments) {
  std::vector<encoding::cli::InteractBackend> backends;
#ifdef WITH_CPU
  backends.push_back(interact_on_cpu());
#endif
#ifdef WITH_CUDA
  backends.push_back(interact_on_cuda());
#endif
  return encoding::cli::run_interact(count, arguments, backends);
}
