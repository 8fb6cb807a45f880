#include <doctest/doctest.h>

#include <string>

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
TEST_CASE("parity: U-Nets on EfficientNet and ConvNeXt, and the light head on DINOv2") {
  Context<Cpu> context;
  for (const char* name : {"smp-unet-efficientnet_b0", "smp-unet-smp_efficientnet_b0",
                           "smp-unet-convnext_tiny", "light-dinov2_small"}) {
    INFO(std::string(name));
    check_recognised_parity(context, name, false);
  }
}

}  // namespace
}  // namespace encoding::testing
