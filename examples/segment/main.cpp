// encoding-segment. Its networks are compiled in cpu.cpp and cuda.cu.

#include "encoding/cli.hpp"

encoding::cli::SegmentBackend segment_on_cpu();
encoding::cli::SegmentBackend segment_on_cuda();

int main(int count, char** arguments) {
  std::vector<encoding::cli::SegmentBackend> backends;
#ifdef WITH_CPU
  backends.push_back(segment_on_cpu());
#endif
#ifdef WITH_CUDA
  backends.push_back(segment_on_cuda());
#endif
  return encoding::cli::run_segment(count, arguments, backends);
}
