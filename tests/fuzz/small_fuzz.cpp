// The first byte picks one of the parsers of support/small_parsers.hpp, which gets the rest. Their
// samples are built in, so no corpus is needed. See docs/building.md for how to run it.

#include <cstddef>
#include <cstdint>

#include "support/small_parsers.hpp"

namespace {
const auto parsers = encoding::testing::small_parsers::all();
}

// NOLINTBEGIN(readability-identifier-naming): libFuzzer knows them by these names
extern "C" std::size_t LLVMFuzzerMutate(std::uint8_t* data, std::size_t size, std::size_t most);

extern "C" std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size,
                                               std::size_t most, unsigned seed) {
  if (seed % 100 == 0) {
    data[0] = seed / 100 % parsers.size();
    size = 1 + parsers[data[0]].sample.copy(reinterpret_cast<char*>(data + 1), most - 1);
  }
  return LLVMFuzzerMutate(data, size, most);
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  if (size == 0) return 0;
  static_cast<void>(
      parsers[data[0] % parsers.size()].takes({reinterpret_cast<const char*>(data + 1), size - 1}));
  return 0;
}
// NOLINTEND(readability-identifier-naming)
