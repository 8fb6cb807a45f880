// The first byte picks one of the parsers of support/data_parsers.hpp, which gets the rest. Their
// samples are built in, so no corpus is needed. See docs/building.md for how to run it.

#include <cstddef>
#include <cstdint>

#include "support/data_parsers.hpp"

namespace {
const auto parsers = encoding::testing::data_parsers();
}

// NOLINTBEGIN(readability-identifier-naming): libFuzzer knows them by these names
extern "C" std::size_t LLVMFuzzerMutate(std::uint8_t* data, std::size_t size, std::size_t most);

extern "C" std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size,
                                               std::size_t most, unsigned seed) {
  encoding::Random random{encoding::RandomKey(seed)};
  if (random.chance(0.01)) {
    data[0] = random.integer(0, std::ssize(parsers) - 1);
    const auto& samples = parsers[data[0]].samples;
    size = 1 + samples[seed % samples.size()].copy(reinterpret_cast<char*>(data + 1), most - 1);
  }
  return LLVMFuzzerMutate(data, size, most);
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  if (size == 0) return 0;
  parse_or_refuse(parsers[data[0] % parsers.size()],
                  {reinterpret_cast<const char*>(data + 1), size - 1});
  return 0;
}
// NOLINTEND(readability-identifier-naming)
