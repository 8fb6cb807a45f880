#include <doctest/doctest.h>

#include <algorithm>
#include <cmath>
#include <memory>
#include <vector>

#include "encoding/ops/compute.hpp"
#include "encoding/ops/stochastic_depth.hpp"
#include "support/broadcast.hpp"
#include "support/launches.hpp"
#include "support/operation.hpp"

namespace encoding::testing {
namespace {

TEST_CASE("compute broadcasts along any axes, in both directions") {
  const Shape whole{2, 3, 2, 20};
  for (unsigned axes = 0; axes < 16; ++axes) {
    const Shape part = summed_over(Array{whole}, static_cast<Over>(axes)).shape;
    INFO("with ", part);
    check_operation({{random_array(whole, 1), random_array(part, 2)},
                     [](TestTape& tape, const Variables& v) {
                       return compute(tape, v[0] * sigmoid(v[1]) - v[1] / 2);
                     },
                     [](const Arrays& a) {
                       return elementwise(
                           [](double x, double g) { return x * sigmoid_of(g) - g / 2; }, a[0],
                           a[1]);
                     },
                     axes == 0 ? 2U : 1U});
  }
  check_operation({{random_array({2, 3, 1, 1}, 1), random_array({1, 1, 4, 9}, 2)},
                   [](TestTape& tape, const Variables& v) {
                     return compute(tape, v[0] * sigmoid(v[1]) - v[1] / 2);
                   },
                   [](const Arrays& a) {
                     return elementwise(
                         [](double x, double g) { return x * sigmoid_of(g) - g / 2; }, a[0], a[1]);
                   }});
}

TEST_CASE("every function of an expression has its value and its gradient") {
  check_operation({{random_array({2, 2, 3, 19}, 1)},
                   [](TestTape& tape, const Variables& v) {
                     const Variable& x = v[0];
                     return compute(tape, abs(x) + sqrt(square(x) + 1) * exp(-x / 4) +
                                              rsqrt(2 + sin(x)) + log(2 + cos(x)) + log1p(relu(x)) +
                                              tanh(x) * erf(x) + softplus(x) - silu(x) + gelu(x) +
                                              clamp(x, -0.5F, 0.75F));
                   },
                   [](const Arrays& a) {
                     return elementwise(
                         [](double x) {
                           return std::abs(x) + std::sqrt(x * x + 1) * std::exp(-x / 4) +
                                  1 / std::sqrt(2 + std::sin(x)) + std::log(2 + std::cos(x)) +
                                  std::log1p(std::max(x, 0.0)) + std::tanh(x) * std::erf(x) +
                                  std::log1p(std::exp(x)) - x * sigmoid_of(x) + gelu_of(x) +
                                  std::clamp(x, -0.5, 0.75);
                         },
                         a[0]);
                   },
                   1,
                   false});
  check_operation({{random_array({2, 2, 3, 19}, 1), random_array({2, 2, 3, 19}, 2)},
                   [](TestTape& tape, const Variables& v) {
                     const Variable& a = v[0];
                     const Variable& b = v[1];
                     return compute(tape, maximum(a, b) - 2 * minimum(a, 0.3) + pow(a, 3) / 4 +
                                              pow(square(a) + 1, b / 4) +
                                              where(a < b, a / (3 + square(b)), -b) + (a >= 1) * b +
                                              (a != b));
                   },
                   [](const Arrays& arrays) {
                     return elementwise(
                         [](double a, double b) {
                           return std::max(a, b) - 2 * std::min(a, 0.3) + a * a * a / 4 +
                                  std::pow(a * a + 1, b / 4) + (a < b ? a / (3 + b * b) : -b) +
                                  (a >= 1 ? b : 0) + 1;
                         },
                         arrays[0], arrays[1]);
                   },
                   2,
                   false});
}

TEST_CASE("a NaN in the branch that is not taken reaches no result and no gradient") {
  TestContext context;
  TestTape tape(context);
  const Variable x = tape.watch(context.upload({.channels = 3}, std::vector{-1.F, 0.F, 4.F}));
  const Variable y = compute(tape, where(x > 0, sqrt(x), x) + (x == 0) + (x <= -1));
  CHECK(context.download(y.value()) == std::vector{0.F, 1.F, 2.F});
  backpropagate(tape, {{y, context.upload(y.shape(), std::vector{1.F, 1.F, 1.F})}});
  CHECK(context.download(tape.gradient_of(x)) == std::vector{1.F, 1.F, 0.25F});
}

TEST_CASE("an expression is one kernel in each direction, and keeps only what its gradient reads") {
  CountingContext counting;
  TestContext& context = counting.context;
  const Shape shape{2, 8, 8, 32};
  for (const bool is_linear : {false, true}) {
    const Tensor dy = upload(context, random_array(shape, 3));
    TestTape tape(context);
    const Variable gate = tape.watch(upload(context, random_array(shape.with_size({1, 1}), 2)));
    Variable x = tape.watch(upload(context, random_array(shape, 1)));
    const std::weak_ptr storage = detail::TensorAccess::storage(x.value());
    counting.launches();
    const Variable y = is_linear ? compute(tape, x * 2 + gate) : compute(tape, x * sigmoid(gate));
    CHECK(counting.launches() == "Compute 1");
    x = {};
    CHECK(storage.expired() == is_linear);
    backpropagate(tape, {{y, dy}});
    // The copy and the fill are of the loss.
    CHECK(counting.launches() == "ComputeGradientSums 1, Copy 1, Fill 1");
  }
}

TEST_CASE("fp32 parameters leave a bf16 map in bf16") {
  TestContext context;
  TestTape tape(context);
  const Tensor map = upload(context, random_array({1, 2, 2, 8}, 1), ElementType::bfloat16);
  const Tensor gains = upload(context, random_array({.channels = 8}, 2));
  CHECK(compute(tape, gains * map).type() == ElementType::bfloat16);
  CHECK(compute(tape, map * context.clone(map, ElementType::float32)).type() ==
        ElementType::float32);
}

TEST_CASE("compute names both shapes that do not broadcast, and refuses what is no map") {
  TestContext context;
  TestTape tape(context);
  const Variable a = context.zeros({2, 3, 4, 5});
  const Variable b = context.zeros({2, 1, 3, 5});
  CHECK_THROWS_WITH_AS(compute(tape, a * b),
                       doctest::Contains("[N 2, H 3, W 4, C 5] and [N 2, H 1, W 3, C 5]"),
                       InputError);
  CHECK_THROWS_WITH_AS(compute(tape, a * Variable()), doctest::Contains("is empty"), InputError);
  CHECK_THROWS_WITH_AS(compute(tape, a * context.zeros({}, ElementType::int32)),
                       doctest::Contains("int32"), InputError);
}

TEST_CASE("stochastic depth drops whole images while training, and scales the others") {
  TestContext context;
  const Array x = random_array({64, 1, 2, 3}, 1);
  TestTape tape(context);
  const Array y = download(context, stochastic_depth(tape, upload(context, x), 0.75F).value());
  int kept = 0;
  for (Index image = 0; image < 64; ++image) {
    const double factor = y(image, 0, 0, 0) == 0 ? 0 : 4;
    kept += factor > 0 ? 1 : 0;
    CHECK(images_of(y, image, 1).values == images_of(plus(x, x, factor - 1), image, 1).values);
  }
  CHECK((kept > 6 && kept < 28));
  TestTape predicting(context, inference);
  CHECK(download(context, stochastic_depth(predicting, upload(context, x), 0.75F).value()).values ==
        x.values);
}

}  // namespace
}  // namespace encoding::testing
