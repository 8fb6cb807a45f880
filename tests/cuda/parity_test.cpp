#include "support/parity.hpp"

#include <doctest/doctest.h>

#include "encoding/cuda.hpp"

namespace encoding::testing {
namespace {

TEST_CASE("parity on CUDA: deeplab-resnest50" * doctest::test_suite("full")) {
  Context<Cuda> context;
  check_segmentation_parity(context, "deeplab-resnest50");
}

}  // namespace
}  // namespace encoding::testing
