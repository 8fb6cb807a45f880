#include <doctest/doctest.h>

#include <string>

#include "encoding/cpu.hpp"
#include "support/parity.hpp"

namespace encoding::testing {
namespace {

void check_cpu_parity(const std::string& name) {
  Context<Cpu> context;
  check_segmentation_parity(context, name);
  for (const std::string& kernel : context.backend().onednn_implementations()) {
    CHECK_MESSAGE(!kernel.starts_with("ref"), "oneDNN fell back to ", kernel);
  }
}

TEST_CASE("parity: deeplab-resnest50") { check_cpu_parity("deeplab-resnest50"); }
TEST_CASE("parity: deeplab-resnet50") { check_cpu_parity("deeplab-resnet50"); }

}  // namespace
}  // namespace encoding::testing
