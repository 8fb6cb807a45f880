#include <doctest/doctest.h>

#include <cmath>
#include <cstddef>
#include <string>
#include <vector>

#include "encoding/nn/group_norm.hpp"
#include "encoding/nn/initialize.hpp"
#include "encoding/nn/layer_norm.hpp"
#include "encoding/nn/linear.hpp"
#include "encoding/nn/residual.hpp"
#include "encoding/nn/sequential.hpp"
#include "support/broadcast.hpp"
#include "support/launches.hpp"
#include "support/operation.hpp"

namespace encoding::testing {
namespace {

auto mish() {
  return Activate([](const auto& x) { return x * tanh(softplus(x)); });
}

/// Hides from the fusion rules that a layer is an activation.
template <Module M>
struct Unfused {
  M inner;

  template <Backend B>
  Variable operator()(Tape<B>& tape, const Variable& x) {
    return inner(tape, x);
  }
  static void visit(const Visitor& /*visitor*/) {}
};

/// The output and all gradients of a training pass, and then the output of inference.
template <Module M>
Arrays results_of(CountingContext& counting, M& module, std::vector<std::string>& launches) {
  TestContext& context = counting.context;
  const Parameters parameters = initialize(context, module);
  const Tensor input = upload(context, random_array({2, 12, 12, 32}, 1));
  TestTape tape(context);
  const Variable x = tape.watch(input);
  counting.launches();
  const Variable y = module(tape, x);
  launches.push_back(counting.launches());
  const Gradients gradients =
      backpropagate(tape, {{y, upload(context, random_array(y.shape(), 2))}});
  Arrays results{download(context, y.value()), download(context, tape.gradient_of(x))};
  for (const auto& [name, parameter] : parameters) {
    if (parameter.trainable())
      results.push_back(download(context, gradients.of(parameter.value())));
  }
  TestTape predicting(context, inference);
  module(predicting, input);
  counting.launches();
  const Variable predicted = module(predicting, input);
  launches.push_back(counting.launches());
  results.push_back(download(context, predicted.value()));
  return results;
}

/// The launches of `fused` in training and in inference, once it has given the results of `plain`.
template <Module Fused, Module Plain>
std::vector<std::string> launches_if_equal(Fused fused, Plain plain) {
  CountingContext counting;
  std::vector<std::string> launches;
  const Arrays got = results_of(counting, fused, launches);
  const Arrays wanted = results_of(counting, plain, launches);
  for (std::size_t i = 0; i < wanted.size(); ++i)
    CHECK(largest_error(got.at(i), wanted[i]) <= 2e-5);
  return {launches[0], launches[1]};
}

TEST_CASE("Activate gives its expression's value and gradient") {
  check_operation({{random_array({2, 2, 3, 19}, 1)},
                   [](TestTape& tape, const Variables& v) { return mish()(tape, v[0]); },
                   [](const Arrays& a) {
                     return elementwise(
                         [](double x) { return x * std::tanh(std::log1p(std::exp(x))); }, a[0]);
                   }});
  TestContext context;
  const Variable gain = context.zeros({});
  CHECK_THROWS_WITH_AS(Activate([&](const auto& x) { return x * gain; }),
                       doctest::Contains("holds a variable"), InputError);
}

TEST_CASE("any activation fuses into a batch norm, and for inference into its convolution") {
  for (const Index kernel : {1, 3}) {
    const Conv2dOptions conv{.in = 32, .out = 32, .kernel = kernel};
    const std::string forward = detail::text("Convolution ", kernel, 'x', kernel, " forward 1");
    CHECK(launches_if_equal(
              Sequential{Conv2d(conv), BatchNorm(32), mish()},
              Sequential{Conv2d(conv), BatchNorm(32), Unfused<decltype(mish())>{mish()}}) ==
          std::vector{forward + ", NormAddActivate 1, NormFromMoments 1, NormMoments 1", forward});
  }
  const Conv2dOptions narrow{.in = 32, .out = 3};  // which oneDNN runs
  CHECK(launches_if_equal(
            Sequential{Conv2d(narrow), BatchNorm(3), mish()},
            Sequential{Conv2d(narrow), BatchNorm(3), Unfused<decltype(mish())>{mish()}})[1] ==
        "ActivateInPlace 1, Convolution 1x1 forward 1");
}

template <Norm N>
std::string residual_launches() {
  const Sequential body{Conv2d({.in = 32, .out = 32}), N(32)};
  return launches_if_equal(
      Residual(body, Identity{}, Silu{}),
      Sequential{Residual(body, Identity{}, Identity{}), Unfused<Silu>{}}.named({"", ""}))[0];
}

TEST_CASE("any activation fuses into a norm after a residual sum") {
  CHECK(residual_launches<BatchNorm>() ==
        "Convolution 1x1 forward 1, NormAddActivate 1, NormFromMoments 1, NormMoments 1");
  CHECK(residual_launches<GroupNorm>() ==
        "Convolution 1x1 forward 1, GroupMoments 1, GroupNormAddActivate 1, GroupStatistics 1");
}

TEST_CASE("GELU fuses into a layer norm, and for inference into a linear layer") {
  CHECK(launches_if_equal(
            Sequential{LayerNorm(32), Gelu{}, Linear(32, 64), Gelu{}},
            Sequential{LayerNorm(32), Unfused<Gelu>{}, Linear(32, 64), Unfused<Gelu>{}}) ==
        std::vector<std::string>{"Compute 1, Convolution 1x1 forward 1, LayerNormForward 1",
                                 "Convolution 1x1 forward 1, LayerNormForward 1"});
}

}  // namespace
}  // namespace encoding::testing
