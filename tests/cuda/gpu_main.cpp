#define DOCTEST_CONFIG_IMPLEMENT
#include <doctest/doctest.h>

#include <iostream>

#include "encoding/backend/cuda/devices.hpp"

int main(int argc, char** argv) {
  constexpr int skipped = 77;
  const encoding::CudaDevices found = encoding::find_cuda_devices();
  if (found.count() > 0) return doctest::Context(argc, argv).run();
  std::cerr << "Skipped: " << found.why_none << '\n';
  return skipped;
}
