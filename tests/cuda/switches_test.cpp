// The paths behind switches give the results of the plain ones, on a GPU and on the emulator.

#include <doctest/doctest.h>

#include <string>
#include <utility>
#include <vector>

#include "cuda/wide_network.hpp"
#include "encoding/train/adamw.hpp"
#include "encoding/train/weight_average.hpp"

namespace encoding::testing {
namespace {

CudaOptions with_switches(const std::string& switches, Precision precision = Precision::fp32) {
  return {.precision = precision, .switches = detail::parse_switches(switches)};
}

Array changes_alone(const CudaOptions& options, int steps) {
  TestContext context(options);
  return WideTraining(context).changes_in(steps);
}

Index launches_of(const char* kernel, CudaOptions options) {
  Profile profile;
  options.profile = &profile;
  changes_alone(options, 1);
  return profile[kernel].launches;
}

TEST_CASE("each switch runs its own kernels, and trains as the plain path does") {
  const Array plain = changes_alone(with_switches("all=0"), 1);
  for (const auto& [switches, kernel] : {std::pair{"space_to_batch=1", "SpaceToBatch"},
                                         {"fused_gates=1", "GateOutput"},
                                         {"norm_in_attention=1", "NormBehindSplits"},
                                         {"norm_in_attention=1,dense_groups=1", "WithPlanes"},
                                         {"all=1", "WithPlanes"}}) {
    INFO(std::string(switches));
    Profile profile;
    CudaOptions options = with_switches(std::string("all=0,") + switches);
    options.profile = &profile;
    CHECK(largest_error(changes_alone(options, 1), plain) <= 1e-5);
    CHECK(profile.contains(kernel));
  }
}

TEST_CASE("converting bf16 by buckets, or in the optimiser, changes no bit") {
  for (const std::string others : {"all=0,", "all=1,"}) {
    INFO(others);
    const auto changes = [&](const char* switches) {
      return changes_alone(with_switches(others + switches, Precision::bf16), 2).values;
    };
    const std::vector<double> by_layer = changes("bucket_casts=0");
    CHECK(changes("bucket_casts=1,kept_bf16_weights=0") == by_layer);
    CHECK(changes("bucket_casts=1,kept_bf16_weights=1") == by_layer);
  }
  CHECK(launches_of("Drain", with_switches("bucket_casts=1", Precision::bf16)) == 2);
}

TEST_CASE("kept bf16 weights follow a shared layer, AdamW, and values that are loaded") {
  const auto outputs = [](const char* switches) {
    TestContext context(with_switches(switches, Precision::bf16));
    Conv2d conv({.in = 8, .out = 8});
    const Parameters parameters = initialize(context, conv);
    AdamW adam(context, parameters);
    const Tensor x = upload(context, random_array({1, 2, 2, 8}, 1), ElementType::bfloat16);
    std::vector<std::vector<float>> all;
    for (int step = 0; step < 4; ++step) {
      if (step == 2) reset_parameters(context, parameters, 7);
      TestTape tape(context);
      const Variable y = conv(tape, conv(tape, x));
      all.push_back(context.download(y.value()));
      adam.step(backpropagate(tape, {{y, context.clone(x, x.type())}}), 0.1F);
    }
    return all;
  };
  const auto by_layer = outputs("bucket_casts=0");
  CHECK(by_layer[1] != by_layer[0]);
  CHECK(outputs("bucket_casts=1,kept_bf16_weights=1") == by_layer);
}

TEST_CASE("a weight average takes the place of the weights, also of their kept bf16 copies") {
  TestContext context(with_switches("bucket_casts=1,kept_bf16_weights=1", Precision::bf16));
  Conv2d conv({.in = 8, .out = 8});
  const Parameters parameters = initialize(context, conv);
  const Tensor x = upload(context, random_array({1, 2, 2, 8}, 1), ElementType::bfloat16);
  const auto output = [&] {
    TestTape tape(context);
    return context.download(conv(tape, x).value());
  };
  const auto first_weight = [&] { return context.download(parameters[0].parameter.value())[0]; };
  const float before = first_weight();
  WeightAverage average(context, parameters, 0.75F);
  reset_parameters(context, parameters, 7);
  const float after = first_weight();
  average.update(1000);
  const std::vector<float> live = output();
  average.swap();
  CHECK(first_weight() == doctest::Approx(0.75 * before + 0.25 * after));
  CHECK(output() != live);
  average.swap();
  CHECK(output() == live);
}

TEST_CASE("a fused gate serves groups, any radix, frozen norms and a frozen first layer") {
  enum class Frozen : char { nothing, norms, convolution };
  struct Variant {
    Index radix;
    Index groups;
    Frozen frozen;
  };
  for (const Variant& variant :
       {Variant{1, 1, Frozen::nothing}, {3, 2, Frozen::norms}, {2, 2, Frozen::convolution}}) {
    const Index radix = variant.radix;
    const Index groups = variant.groups;
    const Frozen frozen = variant.frozen;
    INFO("radix ", radix, ", groups ", groups);
    const auto gradients = [&](const char* switches) {
      TestContext context(with_switches(switches));
      SplitAttentionConv2d<BatchNorm> layer({.in = 12, .out = 16, .groups = groups}, radix);
      layer.visit(Visitor([&](const std::string& name, Parameter& parameter) {
        parameter.freeze(frozen == Frozen::norms
                             ? parameter.role() == Role::norm
                             : frozen == Frozen::convolution && name == "conv.weight");
      }));
      const Parameters parameters = initialize(context, layer);
      TestTape tape(context);
      const Variable y = layer(tape, upload(context, random_array({5, 1, 2, 12}, 1)));
      const Gradients found =
          backpropagate(tape, {{y, upload(context, random_array(y.shape(), 2))}});
      Array all = download(context, y.value());
      for (const auto& entry : parameters) {
        const Tensor& value = entry.parameter.value();
        for (const float one : context.download(found.of(value) ? found.of(value) : value)) {
          all.values.push_back(one);
        }
      }
      all.shape = {.channels = std::ssize(all.values)};
      return all;
    };
    CHECK(largest_error(gradients("all=1"), gradients("all=0")) <= 1e-5);
  }
}

TEST_CASE("three ranks train as one does, with the switches on and off") {
  constexpr int steps = 5;  // enough to capture a graph and to replay it
  for (const char* const switches : {"all=1", "all=0,overlapped_buckets=1"}) {
    INFO(std::string(switches));
    CudaOptions options = with_switches(switches);
    options.cache_memory = true;
    std::vector<Array> results(3);
    on_ranks(
        3,
        [&](TestContext& context, CommunicatorRef world) {
          results.at(world.rank()) = WideTraining(context, world).changes_in(steps);
        },
        options);
    CHECK(largest_error(results[0], changes_alone(options, steps)) <= 1e-5);
    CHECK(results[1].values == results[0].values);
    CHECK(results[2].values == results[0].values);
  }
}

TEST_CASE("a switch that does not exist is refused") {
  for (const char* const wrong : {"gates=1", "fused_gates", "fused_gates=yes"}) {
    CHECK_THROWS_WITH_AS(detail::parse_switches(wrong), doctest::Contains(wrong), InputError);
  }
}

}  // namespace
}  // namespace encoding::testing
