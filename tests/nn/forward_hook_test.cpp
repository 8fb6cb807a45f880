#include "encoding/nn/forward_hook.hpp"

#include <doctest/doctest.h>

#include <limits>
#include <map>
#include <string>
#include <vector>

#include "encoding/models/backbones/resnet.hpp"
#include "encoding/models/erased.hpp"
#include "encoding/nn/state.hpp"
#include "support/noise.hpp"
#include "support/refusals.hpp"

namespace encoding::testing {
namespace {

auto hooked_block() {
  const Conv2dOptions conv{.in = 4, .out = 4, .kernel = 3};
  return Residual(Sequential{Conv2d(conv), BatchNorm(4), Relu{}, Conv2d(conv), BatchNorm(4)}.named(
      {"conv1", "bn1", "act", "conv2", "bn2"}));
}

TEST_CASE("layer_output: layers that fold and fuse give their own outputs") {
  TestContext context;
  Sequential net{hooked_block(), Relu{}};
  Conv2d conv1({.in = 4, .out = 4, .kernel = 3});
  Conv2d conv2 = conv1;
  BatchNorm bn1(4);
  BatchNorm bn2(4);
  const Parameters all = initialize(context, net);
  for (const auto& [name, parameter] : all) {
    if (name.ends_with("running_mean")) context.upload(parameter.value(), std::vector(4, 0.5F));
  }
  const auto share = [&](auto& layer, const std::string& prefix) {
    layer.visit(Visitor([&](const std::string& name, Parameter& own) {
      own = std::ranges::find(all, prefix + name, &NamedParameter::name)->parameter;
    }));
  };
  share(conv1, "0.conv1.");
  share(bn1, "0.bn1.");
  share(conv2, "0.conv2.");
  share(bn2, "0.bn2.");

  const Tensor x = normal_noise(context, {2, 5, 5, 4});
  const StateDict before = state_dict(context, all);
  for (const bool training : {false, true}) {
    Tape tape(context, {.training = training, .norm_momentum = 0});
    std::map<std::string, Variable> expected;
    expected["0.conv1"] = conv1(tape, x);
    expected["0.bn1"] = bn1(tape, expected["0.conv1"]);
    expected["0.act"] = relu(tape, expected["0.bn1"]);
    expected["0.conv2"] = conv2(tape, expected["0.act"]);
    expected["0.bn2"] = bn2(tape, expected["0.conv2"]);
    expected["0"] = expected["1"] = relu(tape, add(tape, expected["0.bn2"], x));
    for (const auto& entry : expected) {
      CAPTURE(entry.first);
      CHECK(context.download(layer_output(context, net, x, entry.first, {.training = training})) ==
            context.download(entry.second.value()));
    }
  }
  CHECK(state_dict(context, all)[3].values == before[3].values);  // A running mean.
  CHECK(context.meter() == nullptr);
}

struct ErasedPair {
  AnyBackbone<TestBackend> body{
      ResNet<BatchNorm>({.blocks = {1, 1, 1, 1}, .bottleneck = false, .planes = 4})};
  Conv2d unused{{.in = 4, .out = 4}};

  Variable operator()(TestTape& tape, const Variable& x) { return body(tape, x)[3]; }
  void visit(const Visitor& visitor) {
    visitor("pretrained", body);
    visitor("unused", unused);
  }
};

TEST_CASE("layer_output: it reaches into an erased backbone, and refuses other names") {
  TestContext context;
  ErasedPair net;
  initialize(context, net);
  const Tensor x = normal_noise(context, {2, 32, 32, 3});
  const auto output = [&](const char* name) { return layer_output(context, net, x, name); };
  CHECK(output("pretrained.layer2.0.downsample.1").shape() == Shape{2, 4, 4, 8});
  CHECK(inspect(context, output("pretrained.layer1.0.bn2")).min < 0);
  CHECK(inspect(context, output("pretrained.layer1.0")).min == 0);

  for (const char* typed :
       {"pretrained.layer1.0.bm2", "layer1.0.bn2", "pretrained.layer1.0.bn2.weight"}) {
    check_mentions(refusal([&] { output(typed); }), {typed, "are pretrained.layer1.0.bn2, "});
  }
  check_mentions(refusal([&] { output("unused"); }), {"unused gave no output", "run_module"});
  CHECK(context.meter() == nullptr);
}

TEST_CASE("ForwardHook: each layer reports once, also after an error, and gradients flow") {
  TestContext context;
  Sequential net{hooked_block(), Conv2d({.in = 4, .out = 1})};
  const Parameters all = initialize(context, net);
  std::string order;
  Variable inner;
  const auto note = [&](const std::string& name, const Variable& output) {
    order += name + ' ';
    if (name == "0.conv1") inner = output;
  };
  const ForwardHook hook(context, net, note);
  check_mentions(refusal([&] { const ForwardHook second(context, net, note); }), {"already"});

  Tape tape(context, {.training = false});
  CHECK_THROWS_AS(net(tape, normal_noise(context, {1, 1, 1, 3})), InputError);
  net(tape, normal_noise(context, {1, 1, 1, 4}));
  CHECK(order == "0.conv1 0.bn1 0.act 0.conv2 0.bn2 0 1 ");
  const Variable loss = std::get<1>(net.layers())(tape, inner);
  CHECK(tape.gradients(loss).of(all.front().parameter.value()));
}

TEST_CASE("first_non_finite names the layer, even if a fused ReLU would hide it") {
  TestContext context;
  Sequential net{hooked_block(), Relu{}};
  const Parameters all = initialize(context, net);
  const Tensor x = normal_noise(context, {2, 3, 3, 4});
  CHECK(!first_non_finite(context, net, x));

  const std::vector bad{0.F, -std::numeric_limits<float>::infinity(), 0.F, 0.F};
  context.upload(all[2].parameter.value(), bad);
  const NonFiniteLayer layer = first_non_finite(context, net, x).value();
  CHECK(layer.output.infinities == 18);
  check_mentions(detail::text(layer), {"0.bn1 (BatchNorm), after 0.conv1"});
  CHECK(first_non_finite(context, net, context.upload({.channels = 4}, bad)).value().type ==
        "input");
}

}  // namespace
}  // namespace encoding::testing
