// Any bytes must give whole tensors or an InputError. See docs/building.md for how to run it.

#include <sys/mman.h>
#include <unistd.h>

#include <cstddef>
#include <cstdint>
#include <cstdlib>

#include "encoding/io/read_weights.hpp"

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer calls it by this name
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  static const int file = ::memfd_create("weights", 0);
  if (::ftruncate(file, 0) != 0 || ::pwrite(file, data, size, 0) != static_cast<ssize_t>(size)) {
    std::abort();
  }
  encoding::Weights weights;
  try {
    weights = encoding::read_weights(encoding::detail::text("/proc/self/fd/", file));
  } catch (const encoding::InputError&) {
    return 0;
  }
  for (const encoding::NamedArray& array : weights.state) encoding::detail::require_filled(array);
  return 0;
}
