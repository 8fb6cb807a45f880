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
TEST_CASE("parity: atten-resnet50s") { check_cpu_parity("atten-resnet50s"); }
TEST_CASE("parity: encnet-resnet50s-lateral") { check_cpu_parity("encnet-resnet50s-lateral"); }
TEST_CASE("parity: fcn-resnest50-rectify") { check_cpu_parity("fcn-resnest50-rectify"); }
TEST_CASE("parity: upernet-resnet50s") { check_cpu_parity("upernet-resnet50s"); }

TEST_SUITE("full") {
  TEST_CASE("parity: deeplab-resnet50") { check_cpu_parity("deeplab-resnet50"); }
  TEST_CASE("parity: encnet-resnet50s") { check_cpu_parity("encnet-resnet50s"); }
  TEST_CASE("parity: fcfpn-resnet50") { check_cpu_parity("fcfpn-resnet50"); }
  TEST_CASE("parity: fcn-resnet50s") { check_cpu_parity("fcn-resnet50s"); }
  TEST_CASE("parity: psp-resnet50s") { check_cpu_parity("psp-resnet50s"); }
}

}  // namespace
}  // namespace encoding::testing
