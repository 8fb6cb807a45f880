#include <doctest/doctest.h>

#include <utility>
#include <vector>

#include "encoding/ops/matmul.hpp"
#include "support/operation.hpp"

namespace encoding::testing {
namespace {

Array plain_matmul(const Array& a, const Array& b, MatmulOptions options) {
  const auto element = [](const Array& of, bool transposed, Index n, Index y, Index i, Index j) {
    return of(n % of.shape.batch, y % of.shape.height, transposed ? j : i, transposed ? i : j);
  };
  const Shape shape{max_of(a.shape.batch, b.shape.batch), max_of(a.shape.height, b.shape.height),
                    options.transpose_a ? a.shape.channels : a.shape.width,
                    options.transpose_b ? b.shape.width : b.shape.channels};
  return tabulate(shape, [&](Index n, Index y, Index row, Index column) {
    double sum = 0;
    for (Index k = 0; k < (options.transpose_a ? a.shape.width : a.shape.channels); ++k) {
      sum += element(a, options.transpose_a, n, y, row, k) *
             element(b, options.transpose_b, n, y, k, column);
    }
    return sum;
  });
}

/// The shapes are those of the operands after any transposition.
void check_matmul(Shape a, Shape b, MatmulOptions options) {
  if (options.transpose_a) std::swap(a.width, a.channels);
  if (options.transpose_b) std::swap(b.width, b.channels);
  INFO(a, " times ", b, ", transposed: ", options.transpose_a, ", ", options.transpose_b);
  check_operation(
      {{random_array(a, 1), random_array(b, 2)},
       [&](TestTape& tape, const Variables& v) { return matmul(tape, v[0], v[1], options); },
       [&](const Arrays& in) { return plain_matmul(in[0], in[1], options); },
       2});
}

TEST_CASE("matmul matches its reference, transposed and broadcast") {
  check_matmul({2, 2, 7, 5}, {2, 2, 5, 9}, {});
  check_matmul({2, 2, 7, 5}, {1, 1, 5, 9}, {.transpose_b = true});
  check_matmul({2, 2, 3, 5}, {2, 1, 5, 4}, {});
  check_matmul({2, 1, 7, 5}, {1, 2, 5, 9}, {.transpose_a = true});
  check_matmul({1, 1, 6, 5}, {2, 2, 5, 1}, {true, true});
}

TEST_CASE("matmul matches its reference over several blocks of each side") {
  check_matmul({1, 1, 67, 3}, {1, 1, 3, 18}, {});
  check_matmul({1, 1, 2, 291}, {1, 1, 291, 5}, {true, true});
}

TEST_CASE("matmul of a variable with itself adds both gradients") {
  check_operation({{random_array({2, 1, 3, 5}, 1)},
                   [](TestTape& tape, const Variables& v) {
                     return matmul(tape, v[0], v[0], {.transpose_b = true});
                   },
                   [](const Arrays& a) { return plain_matmul(a[0], a[0], {false, true}); }});
}

TEST_CASE("matmul sums nothing to zeros, and refuses sides that do not fit") {
  TestContext context;
  TestTape tape(context);
  const Variable none = matmul(tape, context.zeros({1, 1, 2, 0}), context.zeros({1, 1, 0, 3}));
  CHECK(context.download(none.value()) == std::vector<float>(6));
  CHECK_THROWS_WITH_AS(matmul(tape, context.zeros({1, 1, 2, 3}), context.zeros({1, 1, 2, 3})),
                       doctest::Contains("has 3 columns, but [N 1, H 1, W 2, C 3] has 2 rows"),
                       InputError);
  CHECK_THROWS_WITH_AS(matmul(tape, context.zeros({2, 1, 3, 3}), context.zeros({3, 1, 3, 3})),
                       doctest::Contains("must be equal or 1"), InputError);

  for (const bool transposed : {false, true}) {
    TestTape pass(context);
    const Variable images = pass.watch(context.zeros({0, 2, 3, 3}));
    const Variable weights = pass.watch(upload(context, random_array({1, 1, 3, 2}, 1)));
    const Variable y = matmul(pass, images, weights, {.transpose_a = transposed});
    CHECK(y.shape() == Shape{0, 2, 3, 2});
    backpropagate(pass, {{y, context.zeros(y.shape())}});
    CHECK(context.download(pass.gradient_of(weights)) == std::vector<float>(6));
  }
}

}  // namespace
}  // namespace encoding::testing
