#include <iostream>

#include "encoding/cpu.hpp"
#include "encoding/cuda.hpp"
#include "train.hpp"

int main() {
  if (train<encoding::Cpu>().size() != 2) return 1;  // One file may hold both back ends.
  const encoding::CudaDevices found = encoding::find_cuda_devices();
  if (found.count() == 0) {
    std::cout << "trained only on the CPU: " << found.why_none << '\n';
    return 0;
  }
  const bool trained = train<encoding::Cuda>().size() == 2;
  std::cout << (trained ? "trained\n" : "FAILED\n");
  return trained ? 0 : 1;
}
