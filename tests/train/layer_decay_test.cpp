#include "encoding/train/layer_decay.hpp"

#include <doctest/doctest.h>

#include <cmath>
#include <string>
#include <utility>
#include <vector>

#include "encoding/nn/repeat.hpp"
#include "encoding/nn/sequential.hpp"
#include "encoding/train/sgd.hpp"
#include "support/launches.hpp"
#include "support/noise.hpp"
#include "support/refusals.hpp"

namespace encoding::testing {
namespace {

/// Checks for each name under `pretrained` how often its learning rate is halved.
void check_halvings(const std::vector<std::pair<std::string, int>>& expected) {
  Parameters all;
  for (const auto& entry : expected) {
    const Role role = entry.first.find("bn") == std::string::npos ? Role::weight : Role::norm;
    all.push_back({"pretrained." + entry.first, Parameter({1}, role, {})});
  }
  all.push_back({"head.0.conv.weight", Parameter({1}, Role::weight, {})});
  const std::vector<ParameterGroup> groups = layer_decay_groups(all, 0.5F);
  for (std::size_t i = 0; i < all.size(); ++i) {
    float rate = 1;
    for (const ParameterGroup& group : groups) rate *= group.holds(all[i]) ? group.rate : 1;
    CHECK_MESSAGE(-std::log2(rate) == (i < expected.size() ? expected[i].second : 0), all[i].name);
  }
}

TEST_CASE("layer decay: the depths of each family follow from its names") {
  check_halvings({{"conv1.weight", 4},
                  {"bn1.weight", 4},
                  {"layer1.1.conv1.weight", 3},
                  {"layer1.10.conv2.fc1.weight", 2},
                  {"layer2.0.bn1.bias", 1},
                  {"layer2.0.downsample.0.weight", 1}});
  check_halvings({{"conv1.0.weight", 2},
                  {"conv1.3.weight", 2},
                  {"bn1.weight", 2},
                  {"layer1.0.conv1.weight", 1}});
  check_halvings({{"conv_stem.weight", 4},
                  {"bn1.weight", 4},
                  {"blocks.0.0.conv_dw.weight", 3},
                  {"blocks.2.0.se.conv_reduce.bias", 2},
                  {"blocks.2.1.bn1.weight", 1},
                  {"conv_head.weight", 1},
                  {"bn2.weight", 1}});
  check_halvings({{"stem.0.weight", 4},
                  {"stem.1.bias", 4},
                  {"stages.0.blocks.0.gamma", 3},
                  {"stages.0.blocks.0.conv_dw.weight", 3},
                  {"stages.1.downsample.0.weight", 2},
                  {"stages.1.blocks.0.norm.weight", 2},
                  {"stages.1.blocks.2.mlp.fc1.weight", 1}});
  check_halvings({{"embeddings.cls_token", 3},
                  {"embeddings.patch_embeddings.projection.weight", 3},
                  {"encoder.layer.0.norm1.weight", 2},
                  {"encoder.layer.0.layer_scale1.lambda1", 2},
                  {"encoder.layer.7.attention.output.dense.weight", 1},
                  {"layernorm.weight", 1}});
  check_halvings(
      {{"conv1.weight", 3}, {"block1.skip.weight", 2}, {"midflow.block4.sep1.conv1.weight", 1}});
  check_halvings({{"conv1.weight", 2}, {"bn1.weight", 2}, {"conv2.weight", 1}, {"bn2.weight", 1}});
}

TEST_CASE("layer decay: a step scales by depth, with one launch for each") {
  CountingContext counting;
  TestContext& context = counting.context;
  const auto block = [](Index /*i*/) {
    const Conv2dOptions conv{.in = 2, .out = 2, .bias = true};
    return Sequential{Conv2d(conv), Conv2d(conv)};
  };
  auto net = Sequential{Repeat(3, block), Conv2d({.in = 2, .out = 1})}.named({"pretrained", "fc"});
  const Parameters all = initialize(context, net);
  Sgd sgd(context, all, {.weight_decay = 0, .groups = layer_decay_groups(all, 0.5F)});
  Tape tape(context);
  const Gradients gradients = tape.gradients(net(tape, normal_noise(context, {.channels = 2})));
  std::vector<float> expected;
  for (std::size_t i = 0; i < all.size(); ++i) {
    const Tensor& value = all[i].parameter.value();
    const auto rate = static_cast<float>(1U << (i / 4)) / 8;
    expected.push_back(context.download(value)[0] -
                       rate * context.download(gradients.of(value))[0]);
  }
  counting.launches();
  sgd.step(gradients, 1);
  CHECK(counting.launches() == "SgdUpdate 4");
  for (std::size_t i = 0; i < all.size(); ++i) {
    CHECK(context.download(all[i].parameter.value())[0] == doctest::Approx(expected[i]));
  }

  check_mentions(refusal([&] { layer_decay_groups(all, 0); }), {"`layer_decay` is 0"});
  check_mentions(refusal([&] { layer_decay_groups(all, 0.5F, "body"); }), {"'body.'"});
}

}  // namespace
}  // namespace encoding::testing
