#include <doctest/doctest.h>

#include <algorithm>
#include <array>
#include <cstddef>

#include "encoding/ops/dropout.hpp"
#include "support/operation.hpp"

namespace encoding::testing {
namespace {

/// What dropout makes of ones.
Array dropout_factors(TestTape& tape, Shape shape, const DropoutOptions& options) {
  const Tensor ones = upload(tape.context(), random_array(shape, 0, 1, 0));
  return download(tape.context(), dropout(tape, ones, options).value());
}

Array dropout_factors(const TapeOptions& pass, Shape shape, const DropoutOptions& options) {
  TestContext context;
  TestTape tape(context, pass);
  return dropout_factors(tape, shape, options);
}

TEST_CASE("dropout uses one mask in both directions") {
  const Shape shape{2, 3, 5, 19};
  for (const bool whole_channels : {false, true}) {
    const DropoutOptions options{0.5F, whole_channels};
    const Array factors = dropout_factors({}, shape, options);
    check_operation(
        {{random_array(shape, 1)},
         [&](TestTape& tape, const Variables& v) { return dropout(tape, v[0], options); },
         [&](const Arrays& a) {
           return tabulate(shape, [&](Index n, Index y, Index x, Index c) {
             return a[0](n, y, x, c) * (whole_channels ? factors(n, 0, 0, c) : factors(n, y, x, c));
           });
         }});
  }
}

TEST_CASE("dropout drops its share, anew for each step, seed, layer and image") {
  const Shape shape{2, 10, 10, 50};
  const Array factors = dropout_factors({}, shape, {0.2F});
  const auto dropped = std::ranges::count(factors.values, 0.0);
  CHECK(dropped > 1850);
  CHECK(dropped < 2150);
  CHECK(std::ranges::count(factors.values, 1.25) == shape.count() - dropped);
  CHECK(images_of(factors, 0, 1).values != images_of(factors, 1, 1).values);
  CHECK(dropout_factors({.step = 1}, shape, {0.2F}).values != factors.values);
  CHECK(dropout_factors({.seed = 2}, shape, {0.2F}).values != factors.values);
  TestContext context;
  TestTape tape(context);
  CHECK(dropout_factors(tape, shape, {0.2F}).values == factors.values);
  CHECK(dropout_factors(tape, shape, {0.2F}).values != factors.values);
  CHECK(std::ranges::count(dropout_factors(inference, shape, {0.2F}).values, 1.0) == shape.count());
  CHECK_THROWS_AS(dropout_factors(tape, shape, {1}), InputError);
}

TEST_CASE("dropout does not depend on the ranks") {
  for (const bool whole_channels : {false, true}) {
    const Array whole = dropout_factors({.step = 7}, {6, 3, 3, 19}, {0.5F, whole_channels});
    std::array<Array, 3> shares;
    on_ranks(3, [&](TestContext& context, CommunicatorRef world) {
      TestTape tape(context, world, {.step = 7});
      shares.at(static_cast<std::size_t>(world.rank())) =
          dropout_factors(tape, {2, 3, 3, 19}, {0.5F, whole_channels});
    });
    for (Index rank = 0; rank < 3; ++rank) {
      CHECK(shares.at(static_cast<std::size_t>(rank)).values ==
            images_of(whole, 2 * rank, 2).values);
    }
  }
}

}  // namespace
}  // namespace encoding::testing
