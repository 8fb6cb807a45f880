#include "encoding/nn/gradcheck.hpp"

#include <doctest/doctest.h>

#include <functional>
#include <limits>
#include <string>
#include <vector>

#include "encoding/nn/dropout.hpp"
#include "encoding/nn/pool.hpp"
#include "encoding/nn/residual.hpp"
#include "encoding/nn/sequential.hpp"
#include "encoding/nn/state.hpp"
#include "encoding/ops/cross_entropy.hpp"
#include "support/noise.hpp"
#include "support/refusals.hpp"

namespace encoding::testing {
namespace {

using Damage = std::function<void(std::vector<float>&)>;

/// The identity, with a backward pass that damages the gradient.
Variable damaged(TestTape& tape, const Variable& x, const Damage& damage) {
  return tape.record(x.value(), [slot = tape.slot(x), damage](TestTape& pass, const Tensor& dy) {
    std::vector<float> values = pass.context().download(dy);
    damage(values);
    pass.give(slot, pass.context().upload(dy.shape(), values));
  });
}

Damage times(float factor) {
  return [factor](std::vector<float>& values) {
    for (float& value : values) value *= factor;
  };
}

/// It has kinks of ReLUs and of a maximum, a bias with no effect, and dropout.
auto kinked_net() {
  const Conv2dOptions conv{.in = 3, .out = 3, .kernel = 3, .bias = true};
  return Sequential{Conv2d(conv),
                    BatchNorm(3),
                    Relu{},
                    Residual(Sequential{Conv2d(conv), BatchNorm(3)}),
                    MaxPool2d{{.kernel = 2, .stride = 2}},
                    Dropout{0.25F}};
}

TEST_CASE("gradcheck: right code passes, with kinks and batch norm, and keeps its values") {
  TestContext context;
  for (std::uint64_t seed = 1; seed <= 4; ++seed) {
    auto net = kinked_net();
    const Parameters all = initialize(context, net, seed);
    // With a last scale of 0, half of the block's sums lie exactly on its ReLU's kink.
    if (seed % 2 == 0) context.upload(all[8].parameter.value(), std::vector(3, 0.F));
    const StateDict before = state_dict(context, all);
    const Tensor x = normal_noise(context, {2, 4, 4, 3}, seed, seed > 2 ? 100 : 1);
    const GradientCheck check = gradcheck(context, net, {x}, {.seed = seed});
    CHECK_MESSAGE(check, check);
    CHECK(check.tensors.size() == 9);
    CHECK(check.tensors[0].confirmed > 90);

    const Labels labels(context, {2, 4, 4, 1}, std::vector<std::int32_t>(32, 1), 3);
    const auto loss = [&](TestTape& tape) {
      return cross_entropy(tape, Logits{net(tape, x), {4, 4}}, labels);
    };
    const GradientCheck of_loss = gradcheck(context, loss, {.parameters = all, .seed = seed});
    CHECK_MESSAGE(of_loss, of_loss);
    const StateDict after = state_dict(context, all);
    for (std::size_t i = 0; i < all.size(); ++i) CHECK(after[i].values == before[i].values);
  }
}

TEST_CASE("gradcheck: a wrong factor is found behind kinks, in the tensors that it reaches") {
  TestContext context;
  Conv2d first({.in = 3, .out = 3});
  auto rest = kinked_net();
  const Parameters own = initialize(context, first);
  initialize(context, rest);
  const auto function = [&](TestTape& tape, const Variable& x, const Variable& y) {
    return rest(tape, add(tape, damaged(tape, first(tape, x), times(1.05F)), y));
  };
  const GradientCheck check =
      gradcheck(context, function,
                {normal_noise(context, {2, 4, 4, 3}), normal_noise(context, {2, 4, 4, 3}, 2)},
                {.parameters = own});
  CHECK(!check);
  CHECK(check.culprits() == std::vector<std::string>{"input 0", "weight"});
  const GradientMismatch wrong = check.tensors[0].mismatches.at(0);
  CHECK(wrong.analytic / wrong.numerical == doctest::Approx(1.05).epsilon(0.005));
  check_mentions(detail::text(check), {"gradcheck failed", "weight [N 3, H 1, W 1, C 3]: WRONG"});
}

TEST_CASE("gradcheck: one wrong element among thousands is found") {
  TestContext context;
  const Shape shape{2, 16, 16, 8};
  const Tensor x = normal_noise(context, shape);
  for (const float error : {0.5F, std::numeric_limits<float>::quiet_NaN()}) {
    const auto function = [&](TestTape& tape, const Variable& input) {
      return relu(tape, damaged(tape, input, [&](std::vector<float>& values) {
                    values[shape.row(1, 9, 4) * 8 + 5] += error;
                  }));
    };
    const TensorCheck found = gradcheck(context, function, {x}).tensors.at(0);
    REQUIRE(found.mismatches.size() == 1);
    CHECK(found.mismatches[0].position == std::array<Index, 4>{1, 9, 4, 5});
    CHECK(found.confirmed > 4000);
  }
}

TEST_CASE("gradcheck: a forgotten gradient fails, and what cannot be checked is refused") {
  TestContext context;
  const Tensor x = normal_noise(context, {1, 1, 2, 3});
  const auto detached = [](TestTape& /*tape*/, const Variable& in) { return Variable(in.value()); };
  CHECK(gradcheck(context, detached, {x}).culprits().size() == 1);

  float factor = 1;
  const auto drifts = [&](TestTape& tape, const Variable& in) { return scale(tape, in, ++factor); };
  check_mentions(refusal([&] { return gradcheck(context, drifts, {x}); }), {"different outputs"});
  factor = std::numeric_limits<float>::infinity();
  check_mentions(refusal([&] { return gradcheck(context, drifts, {x}); }), {"not finite"});
  const Tensor narrow = context.clone(x, ElementType::bfloat16);
  check_mentions(refusal([&] { return gradcheck(context, Relu{}, {narrow}); }), {"no fp32"});
}

}  // namespace
}  // namespace encoding::testing
