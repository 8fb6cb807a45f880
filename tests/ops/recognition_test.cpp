// The operations of the classifiers, and of the small layers around them.

#include <doctest/doctest.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "encoding/ops/drop_block.hpp"
#include "encoding/ops/encode_by_products.hpp"
#include "encoding/ops/gram.hpp"
#include "encoding/ops/pixel_shuffle.hpp"
#include "encoding/ops/soft_cross_entropy.hpp"
#include "encoding/ops/unit_length.hpp"
#include "support/operation.hpp"
#include "support/reference.hpp"

namespace encoding::testing {
namespace {

template <class Term>
double summed_to(Index count, Term term) {
  double sum = 0;
  for (Index i = 0; i < count; ++i) sum += term(i);
  return sum;
}

/// What DropBlock makes of ones.
Array block_factors(const TapeOptions& pass, Shape shape, const DropBlockOptions& options) {
  TestContext context;
  TestTape tape(context, pass);
  const Tensor ones = upload(context, random_array(shape, 0, 1, 0));
  return download(context, drop_block(tape, ones, options).value());
}

TEST_CASE("drop_block uses one mask for all images and both directions") {
  const Shape shape{2, 5, 6, 19};
  const Array factors = block_factors({}, shape, {0.3F});
  CHECK(std::ranges::count(factors.values, 0.0) > 0);
  check_operation(
      {{random_array(shape, 1)},
       [&](TestTape& tape, const Variables& v) { return drop_block(tape, v[0], {0.3F}); },
       [&](const Arrays& a) {
         return tabulate(shape, [&](Index n, Index y, Index x, Index c) {
           return a[0](n, y, x, c) * factors(0, y, x, c);
         });
       }});
}

TEST_CASE("drop_block drops whole squares, keeps the mean, and follows its ramp") {
  const Shape shape{1, 14, 14, 64};
  const Array factors = block_factors({}, shape, {0.1F});
  const auto share = [&](const Array& of) {
    return static_cast<double>(std::ranges::count(of.values, 0.0)) /
           static_cast<double>(shape.count());
  };
  // A seed has the chance 0.1 / 9 * (14 / 12)^2, and on average (40 / 14)^2 of them reach a pixel.
  CHECK(std::abs(share(factors) - 0.117) < 0.025);
  CHECK(summed_to(shape.count(), [&](Index i) { return factors[i]; }) ==
        doctest::Approx(shape.count()));
  const auto is_seed = [&](Index y, Index x, Index c) {
    return y >= 0 && y < 14 && x >= 0 && x < 14 &&
           summed_to(
               9,
               [&](Index i) {
                 return factors(0, std::clamp<Index>(y + i / 3 - 1, 0, 13),
                                std::clamp<Index>(x + i % 3 - 1, 0, 13), c);
               }) == 0;
  };
  Index strays = 0;
  for_elements(shape, [&](Index n, Index y, Index x, Index c) {
    if (factors(n, y, x, c) != 0) return;
    if (summed_to(9, [&](Index i) { return is_seed(y + i / 3 - 1, x + i % 3 - 1, c); }) == 0)
      ++strays;
  });
  CHECK(strays == 0);

  const DropBlockOptions ramp{.rate = 0.2F, .ramp_start = 10, .ramp_end = 30};
  CHECK(share(block_factors({.step = 10}, shape, ramp)) == 0);
  CHECK(block_factors({.step = 20}, shape, ramp).values ==
        block_factors({.step = 20}, shape, {0.1F}).values);
  CHECK(block_factors({.step = 20}, shape, {0.1F}).values != factors.values);
  CHECK(share(block_factors(inference, shape, {0.1F})) == 0);
  CHECK(std::isfinite(block_factors({}, {1, 1, 1, 1}, {0.99F})[0]));
  CHECK_THROWS_AS(block_factors({}, shape, {1}), InputError);
}

TEST_CASE("soft_cross_entropy matches its definition, on any number of ranks") {
  const Shape shape{3, 1, 1, 19};
  const Array logits = random_array(shape, 1, 100, 3);
  const Array targets = reference::softmax(random_array(shape, 2, 0, 2));
  const auto plain = [&](const Arrays& a) {
    const Array p = reference::softmax(a[0]);
    return Array{
        {}, {summed_to(shape.count(), [&](Index i) { return -targets[i] * std::log(p[i]) / 3; })}};
  };
  check_operation({{logits},
                   [&](TestTape& tape, const Variables& v) {
                     return soft_cross_entropy(tape, v[0], upload(tape.context(), targets));
                   },
                   plain});

  std::array<Array, 2> losses;
  std::array<Array, 2> slopes;
  on_ranks(2, [&](TestContext& context, CommunicatorRef world) {
    const Index rank = world.rank();
    TestTape tape(context, world);
    const Variable own = tape.watch(upload(context, images_of(logits, rank, rank + 1)));
    const Tensor wanted = upload(context, images_of(targets, rank, rank + 1));
    losses.at(rank) =
        download(context, tape.gradients(soft_cross_entropy(tape, own, wanted)).loss());
    slopes.at(rank) = download(context, tape.gradient_of(own));
  });
  const Array whole = plus(Array{shape}, plus(reference::softmax(logits), targets, -1), 1.0 / 3);
  for (const Index rank : {0, 1}) {
    CHECK(largest_error(losses.at(rank), plain({logits})) <= 1e-6);
    CHECK(largest_error(slopes.at(rank), images_of(whole, rank, rank + 1)) <= 1e-5);
  }
}

TEST_CASE("unit_length divides by the norm, and leaves zeros finite") {
  const Shape shape{2, 2, 3, 19};
  check_operation({{random_array(shape, 1)},
                   [](TestTape& tape, const Variables& v) { return unit_length(tape, v[0]); },
                   [&](const Arrays& a) {
                     return tabulate(shape, [&](Index n, Index y, Index x, Index c) {
                       return a[0](n, y, x, c) / std::sqrt(summed_to(19, [&](Index k) {
                                return std::pow(a[0](n, y, x, k), 2);
                              }));
                     });
                   }});
  TestContext context;
  TestTape tape(context);
  CHECK(download(context, unit_length(tape, context.zeros(shape)).value()).values ==
        Array{shape}.values);
}

TEST_CASE("pixel_shuffle has PyTorch's order") {
  check_operation({{random_array({2, 2, 3, 18}, 1)},
                   [](TestTape& tape, const Variables& v) { return pixel_shuffle(tape, v[0], 3); },
                   [](const Arrays& a) {
                     return tabulate({2, 6, 9, 2}, [&](Index n, Index y, Index x, Index c) {
                       return a[0](n, y / 3, x / 3, 9 * c + 3 * (y % 3) + x % 3);
                     });
                   }});
}

TEST_CASE("gram_matrix and times_matrix match their definitions") {
  const Shape shape{2, 2, 3, 5};
  check_operation({{random_array(shape, 1)},
                   [](TestTape& tape, const Variables& v) { return gram_matrix(tape, v[0]); },
                   [](const Arrays& a) {
                     return tabulate({2, 1, 5, 5}, [&](Index n, Index, Index j, Index k) {
                       return summed_to(6, [&](Index i) {
                         return a[0](n, i / 3, i % 3, j) * a[0](n, i / 3, i % 3, k) / 30;
                       });
                     });
                   }});
  for (const Index matrices : {1, 2}) {
    check_operation(
        {{random_array(shape, 1), random_array({matrices, 1, 5, 7}, 2)},
         [](TestTape& tape, const Variables& v) { return times_matrix(tape, v[0], v[1]); },
         [&](const Arrays& a) {
           return tabulate(shape.with_channels(7), [&](Index n, Index y, Index x, Index c) {
             return summed_to(
                 5, [&](Index k) { return a[0](n, y, x, k) * a[1](n % matrices, 0, k, c); });
           });
         }});
  }
}

TEST_CASE("encode_by_products sums the residuals by the softmax of the products") {
  check_operation(
      {{random_array({2, 2, 3, 5}, 1), random_array({3, 1, 1, 5}, 2)},
       [](TestTape& tape, const Variables& v) { return encode_by_products(tape, v[0], v[1]); },
       [](const Arrays& a) {
         const Array shares = reference::softmax(reference::conv2d(a[0], a[1]));
         return tabulate({2, 1, 3, 5}, [&](Index n, Index, Index k, Index c) {
           return summed_to(6, [&](Index i) {
             return shares(n, i / 3, i % 3, k) * (a[0](n, i / 3, i % 3, c) - a[1](k, 0, 0, c));
           });
         });
       }});
}

}  // namespace
}  // namespace encoding::testing
