#include <doctest/doctest.h>

#include <string>

#include "encoding/cpu.hpp"
#include "support/classifier_parity.hpp"

namespace encoding::testing {
namespace {

void check_classifier(const std::string& name) {
  Context<Cpu> context;
  check_classifier_parity(context, name);
}

TEST_CASE("parity: resnext50_32x4d") { check_classifier("resnext50_32x4d"); }
TEST_CASE("parity: deepten") { check_classifier("deepten"); }
TEST_CASE("parity: tf_efficientnet_b0") { check_classifier("tf_efficientnet_b0"); }
TEST_CASE("parity: convnext_tiny") { check_classifier("convnext_tiny"); }
TEST_CASE("parity: dinov2_small") { check_classifier("dinov2_small"); }

TEST_SUITE("full") {
  TEST_CASE("parity: resnet50d") { check_classifier("resnet50d"); }
  TEST_CASE("parity: resnest50") { check_classifier("resnest50"); }
  TEST_CASE("parity: resnest50_fast") { check_classifier("resnest50_fast"); }
  TEST_CASE("parity: resnest101") { check_classifier("resnest101"); }
}

TEST_CASE("DropBlock follows each body norm of the last two stages, and only in training") {
  Context<Cpu> context;
  const Tensor images = context.upload({2, 64, 64, 3}, std::vector<float>(2 * 64 * 64 * 3, 1));
  for (ResNetOptions options : {resnet_options(18), resnet_options(50), resnest_options(50)}) {
    options.blocks = {1, 1, 1, 2};
    options.planes = 8;
    options.drop_block = {.rate = 0.2F};
    ResNet<WithDropBlock<SyncBatchNorm>> net(options);
    initialize(context, net);
    Tape tape(context);
    net(tape, images);
    CHECK(tape.next_random_stream() == 3 * (options.bottleneck ? 3 : 2));
    Tape evaluation(context, inference);
    net(evaluation, images);
    CHECK(evaluation.next_random_stream() == 0);
    CHECK_THROWS_AS(ResNet<SyncBatchNorm>{options}, InputError);
  }
}

TEST_CASE("basic blocks refuse the options that only bottlenecks have") {
  ResNetOptions options = resnet_options(18);
  options.radix = 2;
  CHECK_THROWS_WITH_AS(ResNet<SyncBatchNorm>{options}, doctest::Contains("radix"), InputError);
}

}  // namespace
}  // namespace encoding::testing
