// encoding-detect3d. Its networks are compiled in cpu.cpp and cuda.cu.

#include "encoding/cli/detect3d.hpp"

encoding::cli::Detect3dBackend detect3d_on_cpu();
encoding::cli::Detect3dBackend detect3d_on_cuda();

int main(int count, char** arguments) {
  std::vector<encoding::cli::Detect3dBackend> backends;
#ifdef WITH_CPU
  backends.push_back(detect3d_on_cpu());
#endif
#ifdef WITH_CUDA
  backends.push_back(detect3d_on_cuda());
#endif
  return encoding::cli::run_detect3d(count, arguments, backends);
}
