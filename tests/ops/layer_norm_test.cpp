#include <doctest/doctest.h>

#include <cmath>

#include "encoding/ops/layer_norm.hpp"
#include "support/broadcast.hpp"
#include "support/operation.hpp"

namespace encoding::testing {
namespace {

Array layer_normalized(const Arrays& a) {
  const Array centred = elementwise([](double x, double centre) { return x - centre; }, a[0],
                                    averaged_over(a[0], Over::channels));
  const Array variance =
      averaged_over(elementwise([](double x) { return x * x; }, centred), Over::channels);
  return elementwise(
      [](double x, double v, double w, double b) { return x / std::sqrt(v + 1e-3) * w + b; },
      centred, variance, a[1], a[2]);
}

TEST_CASE("layer_norm matches its reference, also with an activation") {
  for (const Index channels : {5, 24, 147}) {
    INFO(channels, " channels");
    const Arrays inputs{random_array({2, 2, 3, channels}, 1, 3),
                        random_array({.channels = channels}, 2),
                        random_array({.channels = channels}, 3)};
    check_operation({inputs,
                     [](TestTape& tape, const Variables& v) {
                       return layer_norm(tape, v[0], v[1], v[2], {1e-3F});
                     },
                     layer_normalized});
    check_operation({inputs,
                     [](TestTape& tape, const Variables& v) {
                       return layer_norm(tape, v[0], v[1], v[2], {1e-3F},
                                         EpilogueWith<detail::functions::Gelu>{});
                     },
                     [](const Arrays& a) { return elementwise(gelu_of, layer_normalized(a)); }});
  }
}

TEST_CASE("layer_norm refuses an input of another width") {
  TestContext context;
  TestTape tape(context);
  const Tensor vector = context.zeros({.channels = 4});
  CHECK_THROWS_WITH_AS(layer_norm(tape, context.zeros({.channels = 5}), vector, vector),
                       doctest::Contains("must have 4 channels"), InputError);
}

}  // namespace
}  // namespace encoding::testing
