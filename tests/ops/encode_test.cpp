#include <doctest/doctest.h>

#include <cmath>

#include "encoding/ops/encode.hpp"
#include "encoding/ops/excite.hpp"
#include "encoding/ops/reshape.hpp"
#include "support/operation.hpp"
#include "support/reference.hpp"

namespace encoding::testing {
namespace {

Array plain_encoding(const Arrays& inputs) {
  const Array& x = inputs[0];
  const Array& codewords = inputs[1];
  const Index count = codewords.shape.batch;
  const Array shares = reference::softmax(
      tabulate(x.shape.with_channels(count), [&](Index n, Index i, Index j, Index k) {
        double distance = 0;
        for (Index c = 0; c < x.shape.channels; ++c) {
          distance += std::pow(x(n, i, j, c) - codewords(k, 0, 0, c), 2);
        }
        return inputs[2][k] * distance;
      }));
  return tabulate(
      {x.shape.batch, 1, count, x.shape.channels}, [&](Index n, Index, Index k, Index c) {
        double sum = 0;
        for_elements({1, x.shape.height, x.shape.width, 1}, [&](Index, Index i, Index j, Index) {
          sum += shares(n, i, j, k) * (x(n, i, j, c) - codewords(k, 0, 0, c));
        });
        return sum;
      });
}

TEST_CASE("encode matches its reference") {
  for (const Index count : {1, 3, 19}) {
    INFO(count, " codewords");
    Array scale = random_array({.channels = count}, 3, -0.2F, 0.05F);
    scale[0] = 0;
    check_operation(
        {{random_array({2, 3, 5, 21}, 1, 0.3F, 0.5F), random_array({count, 1, 1, 21}, 2, 0, 0.5F),
          scale},
         [](TestTape& tape, const Variables& v) { return encode(tape, v[0], v[1], v[2]); },
         plain_encoding});
  }
}

TEST_CASE("encode needs far less memory than its residuals would") {
  constexpr Shape shape{1, 32, 32, 256};
  constexpr Index count = 32;
  TestContext context;
  TestTape tape(context);
  const Variable y = encode(tape, tape.watch(context.zeros(shape)),
                            tape.watch(context.zeros({count, 1, 1, shape.channels})),
                            tape.watch(context.zeros({.channels = count})));
  backpropagate(tape, {{y, context.zeros(y.shape())}});
  CHECK(context.backend().allocator()->peak_bytes_in_use() <
        shape.count() * count * sizeof(float) / 4);
}

TEST_CASE("excite matches its reference") {
  check_operation({{random_array({2, 3, 5, 21}, 1), random_array({2, 1, 1, 21}, 2)},
                   [](TestTape& tape, const Variables& v) { return excite(tape, v[0], v[1]); },
                   [](const Arrays& a) {
                     return reference::activate(
                         tabulate(a[0].shape, [&](Index n, Index y, Index x, Index c) {
                           return a[0](n, y, x, c) * (1 + 1 / (1 + std::exp(-a[1](n, 0, 0, c))));
                         }));
                   }});
}

TEST_CASE("reshape and transpose move elements and their gradients") {
  check_operation({{random_array({2, 3, 5, 7}, 1)},
                   [](TestTape& tape, const Variables& v) {
                     return transpose(tape, reshape(tape, v[0], {3, 2, 7, 5}));
                   },
                   [](const Arrays& a) {
                     const Array same{{3, 2, 7, 5}, a[0].values};
                     return tabulate({3, 2, 5, 7}, [&](Index n, Index y, Index x, Index c) {
                       return same(n, y, c, x);
                     });
                   }});
}

}  // namespace
}  // namespace encoding::testing
