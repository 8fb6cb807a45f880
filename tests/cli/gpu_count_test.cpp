#include "encoding/cli/gpu_count.hpp"

#include <doctest/doctest.h>

namespace encoding::testing {
namespace {

TEST_CASE("more ranks than GPUs are refused, with both counts and the flag") {
  CHECK_NOTHROW(detail::program::require_gpu_for_each_rank(2, 2));
  CHECK_THROWS_WITH_AS(detail::program::require_gpu_for_each_rank(4, 2),
                       doctest::Contains("4 ranks, and a GPU for only 2; lower --ranks"),
                       InputError);
}

}  // namespace
}  // namespace encoding::testing
