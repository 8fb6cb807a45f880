#include <doctest/doctest.h>

#include "encoding/cpu.hpp"
#include "support/parity.hpp"

namespace encoding::testing {
namespace {

TEST_CASE("parity: mmseg-deeplabv3plus-resnet18") {
  Context<Cpu> context;
  check_recognised_parity(context, "mmseg-deeplabv3plus-resnet18", true);
}
TEST_CASE("parity: smp-unet-resnet18") {
  Context<Cpu> context;
  check_recognised_parity(context, "smp-unet-resnet18", false);
}

}  // namespace
}  // namespace encoding::testing
