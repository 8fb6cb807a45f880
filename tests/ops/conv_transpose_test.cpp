#include <doctest/doctest.h>

#include <utility>

#include "encoding/ops/conv_transpose.hpp"
#include "support/operation.hpp"
#include "support/reference.hpp"

namespace encoding::testing {
namespace {

/// Each input pixel adds its filter to the output.
Array plain_conv_transpose(const Array& x, const Array& weights,
                           const ConvTransposeOptions& options) {
  const Index kernel = weights.shape.height;
  const Index outputs = weights.shape.channels;
  const auto side = [&](Index in) {
    return (in - 1) * options.stride - 2 * options.padding + options.dilation * (kernel - 1) +
           options.output_padding + 1;
  };
  Array y{{x.shape.batch, side(x.shape.height), side(x.shape.width), outputs * options.groups}};
  for_elements(x.shape, [&](Index n, Index row, Index column, Index c) {
    const Index first = c / (x.shape.channels / options.groups) * outputs;
    for_elements({1, kernel, kernel, outputs}, [&](Index, Index i, Index j, Index out) {
      const Index down = row * options.stride - options.padding + i * options.dilation;
      const Index across = column * options.stride - options.padding + j * options.dilation;
      if (down < 0 || down >= y.shape.height || across < 0 || across >= y.shape.width) return;
      y(n, down, across, first + out) += x(n, row, column, c) * weights(c, i, j, out);
    });
  });
  return y;
}

TEST_CASE("conv_transpose2d matches its reference") {
  for (const auto& pair : {std::pair<Index, ConvTransposeOptions>{2, {.stride = 2}},
                           {3, {.stride = 2, .padding = 1, .output_padding = 1}},
                           {3, {.padding = 1, .dilation = 2, .groups = 2}}}) {
    const Index kernel = pair.first;
    const ConvTransposeOptions options = pair.second;
    INFO("kernel ", kernel, ", stride ", options.stride);
    check_operation(
        {{random_array({2, 3, 4, 16}, 1), random_array({16, kernel, kernel, 8 / options.groups}, 2),
          random_array({.channels = 8}, 3)},
         [&](TestTape& tape, const Variables& v) {
           return conv_transpose2d(tape, v[0], v[1], v[2], options);
         },
         [&](const Arrays& a) {
           return reference::add_bias(plain_conv_transpose(a[0], a[1], options), a[2]);
         },
         1,
         /*bfloat16=*/false});
  }
}

TEST_CASE("conv_transpose2d refuses an input of other channels, and too much output padding") {
  TestContext context;
  TestTape tape(context);
  const Tensor weights = context.zeros({4, 2, 2, 3});
  CHECK_THROWS_WITH_AS(conv_transpose2d(tape, context.zeros({1, 2, 2, 3}), weights, {}),
                       doctest::Contains("must have 4 channels"), InputError);
  CHECK_THROWS_WITH_AS(
      conv_transpose2d(tape, context.zeros({1, 2, 2, 4}), weights, {}, {.output_padding = 1}),
      doctest::Contains("below the stride"), InputError);
}

}  // namespace
}  // namespace encoding::testing
