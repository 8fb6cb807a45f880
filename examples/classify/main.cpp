// encoding-classify. Its networks are compiled in cpu.cpp and cuda.cu.

#include "encoding/cli/classify.hpp"

encoding::cli::ClassifyBackend classify_on_cpu();
encoding::cli::ClassifyBackend classify_on_cuda();

int main(int count, char** arguments) {
  std::vector<encoding::cli::ClassifyBackend> backends;
#ifdef WITH_CPU
  backends.push_back(classify_on_cpu());
#endif
#ifdef WITH_CUDA
  backends.push_back(classify_on_cuda());
#endif
  return encoding::cli::run_classify(count, arguments, backends);
}
