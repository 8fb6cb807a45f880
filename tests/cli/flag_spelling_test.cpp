#include "encoding/cli/flag_spelling.hpp"

#include <doctest/doctest.h>

namespace encoding::testing {
namespace {

TEST_CASE("a message's fields become flags, and other text in backticks stays") {
  using detail::program::with_flags_for_fields;
  CHECK(with_flags_for_fields("lower `batch_size` or `crop`") ==
        "lower --batch-size or --crop-size");
  CHECK(with_flags_for_fields("`ignore_index = 255`, `check = false`, `exif = Exif::ignore`") ==
        "--ignore-index 255, --no-check, --exif ignore");
  CHECK(with_flags_for_fields("a`b.png, `visit`, `x = 1`: give `out`; `") ==
        "a`b.png, `visit`, `x = 1`: give --out; `");
}

}  // namespace
}  // namespace encoding::testing
