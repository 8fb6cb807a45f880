#include "support/parity.hpp"

#include <doctest/doctest.h>

#include <string>

#include "encoding/cuda.hpp"
#include "support/classifier_parity.hpp"
#include "support/fbrs_parity.hpp"
#include "support/sam_parity.hpp"

namespace encoding::testing {
namespace {

void check_cuda_parity(const std::string& name) {
  Context<Cuda> context;
  check_segmentation_parity(context, name);
}

TEST_SUITE("full") {
  TEST_CASE("parity on CUDA: atten-resnet50s") { check_cuda_parity("atten-resnet50s"); }
  TEST_CASE("parity on CUDA: deeplab-resnest50") { check_cuda_parity("deeplab-resnest50"); }
  TEST_CASE("parity on CUDA: deeplab-resnet50") { check_cuda_parity("deeplab-resnet50"); }
  TEST_CASE("parity on CUDA: encnet-resnet50s") { check_cuda_parity("encnet-resnet50s"); }
  TEST_CASE("parity on CUDA: encnet-resnet50s-lateral") {
    check_cuda_parity("encnet-resnet50s-lateral");
  }
  TEST_CASE("parity on CUDA: fcfpn-resnet50") { check_cuda_parity("fcfpn-resnet50"); }
  TEST_CASE("parity on CUDA: fcn-resnest50-rectify") { check_cuda_parity("fcn-resnest50-rectify"); }
  TEST_CASE("parity on CUDA: fcn-resnet50s") { check_cuda_parity("fcn-resnet50s"); }
  TEST_CASE("parity on CUDA: psp-resnet50s") { check_cuda_parity("psp-resnet50s"); }
  TEST_CASE("parity on CUDA: upernet-resnet50s") { check_cuda_parity("upernet-resnet50s"); }
  TEST_CASE("parity on CUDA: smp-unet-resnet18") {
    Context<Cuda> context;
    check_recognised_parity(context, "smp-unet-resnet18", false);
  }
  TEST_CASE("parity on CUDA: U-Nets on EfficientNet and ConvNeXt, and the light head on DINOv2") {
    Context<Cuda> context;
    for (const char* name :
         {"smp-unet-efficientnet_b0", "smp-unet-convnext_tiny", "light-dinov2_small"}) {
      INFO(std::string(name));
      check_recognised_parity(context, name, false);
    }
  }
  TEST_CASE("parity on CUDA: EfficientNet, ConvNeXt and DINOv2 as classifiers") {
    Context<Cuda> context;
    for (const char* name : {"tf_efficientnet_b0", "convnext_tiny", "dinov2_small"}) {
      INFO(std::string(name));
      check_classifier_parity(context, name);
    }
  }
  TEST_CASE("parity on CUDA: classifiers") {
    Context<Cuda> context;
    for (const char* name : {"deepten", "resnest50"}) check_classifier_parity(context, name);
  }
  TEST_CASE("parity on CUDA: a tiny SAM") {
    SamOn<Cuda> sam(sam_case());
    check_sam_parity(sam);
  }
  TEST_CASE("parity on CUDA: fbrs-r34-dh128") {
    Context<Cuda> context;
    check_fbrs_parity(context);
  }
}

}  // namespace
}  // namespace encoding::testing
