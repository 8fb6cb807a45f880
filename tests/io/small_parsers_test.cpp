#include "support/small_parsers.hpp"

#include <doctest/doctest.h>

#include "encoding/core/random.hpp"

namespace encoding::testing::small_parsers {

TEST_CASE("the parsers of names, indexes, headers and calibrations keep their promises") {
  Random random{RandomKey(21)};
  for (const Parser& parser : all()) {
    INFO(std::string(parser.name));
    CHECK(parser.takes(parser.sample));
    int taken = 0;
    for (int trial = 0; trial < 500; ++trial) {
      std::string bytes = parser.sample;
      const auto place = [&] { return random.integer(0, std::ssize(bytes) - 1); };
      for (Index edits = random.integer(1, 3); edits > 0; --edits) {
        const Index at = place();
        const char letter =
            random.chance(0.7) ? bytes[place()] : static_cast<char>(random.integer(0, 255));
        const Index removed = random.integer(0, 2);
        bytes.replace(at, removed, random.integer(0, 2), letter);
      }
      CHECK_NOTHROW(taken += parser.takes(bytes) ? 1 : 0);
    }
    CHECK(taken > 10);
  }
}

}  // namespace encoding::testing::small_parsers
