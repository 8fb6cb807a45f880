#include "encoding/io/file_bytes.hpp"

#include <doctest/doctest.h>

#include <new>

namespace encoding::testing {

TEST_CASE("a decoder that runs out of memory names its file, and does not blame it as damaged") {
  const auto decode = [] { detail::naming_file("huge.png", [] { throw std::bad_alloc(); }); };
  CHECK_THROWS_WITH_AS(decode(), doctest::Contains("out of memory while reading huge.png"),
                       OutOfMemory);
}

}  // namespace encoding::testing
