#include <iostream>

#include "encoding/cuda.hpp"
#include "train.hpp"

int main() {
  const encoding::CudaDevices found = encoding::find_cuda_devices();
  if (found.count() == 0) {
    std::cout << "compiled and started, but not trained: " << found.why_none << '\n';
    return 0;
  }
  const bool trained = train<encoding::Cuda>().size() == 2;
  std::cout << (trained ? "trained\n" : "FAILED\n");
  return trained ? 0 : 1;
}
