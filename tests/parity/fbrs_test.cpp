#include <doctest/doctest.h>

#include <string>

#include "encoding/cpu.hpp"
#include "support/fbrs_parity.hpp"

namespace encoding::testing {
namespace {

TEST_CASE("parity: fbrs-r34-dh128") {
  Context<Cpu> context;
  check_fbrs_parity(context);
  for (const std::string& kernel : context.backend().onednn_implementations()) {
    CHECK_MESSAGE(!kernel.starts_with("ref"), "oneDNN fell back to ", kernel);
  }
}

}  // namespace
}  // namespace encoding::testing
