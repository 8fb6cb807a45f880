#include <doctest/doctest.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "encoding/ops/resize_bicubic.hpp"
#include "support/operation.hpp"

namespace encoding::testing {
namespace {

/// The weight of each input for each output along one axis, as {1, 1, outputs, inputs}.
Array cubic_weights(Index inputs, Index outputs, bool align_corners) {
  Array weights{{1, 1, outputs, inputs}};
  for (Index output = 0; output < outputs; ++output) {
    const double position = align_corners ? output * (inputs - 1.0) / std::max(outputs - 1.0, 1.0)
                                          : (output + 0.5) * inputs / outputs - 0.5;
    for (Index input = -3; input < inputs + 3; ++input) {
      const double d = std::abs(position - input);
      if (d >= 2) continue;
      weights(0, 0, output, std::clamp<Index>(input, 0, inputs - 1)) +=
          d < 1 ? 1.25 * d * d * d - 2.25 * d * d + 1 : -0.75 * (d - 1) * (d - 2) * (d - 2);
    }
  }
  return weights;
}

Array plain_bicubic(const Array& x, Size size, bool align_corners) {
  const Array down = cubic_weights(x.shape.height, size.height, align_corners);
  const Array across = cubic_weights(x.shape.width, size.width, align_corners);
  return tabulate(x.shape.with_size(size), [&](Index n, Index y, Index w, Index c) {
    double sum = 0;
    for (Index i = 0; i < x.shape.height; ++i) {
      for (Index j = 0; j < x.shape.width; ++j) {
        sum += down(0, 0, y, i) * across(0, 0, w, j) * x(n, i, j, c);
      }
    }
    return sum;
  });
}

TEST_CASE("resize_bicubic matches its reference") {
  for (const auto& [from, to] : {std::pair{Size{2, 7}, Size{7, 2}}, {{1, 6}, {2, 1}}}) {
    for (const bool corners : {false, true}) {
      INFO("corners ", corners);
      check_operation(
          {{random_array(Shape{2, 0, 0, corners ? 3 : 35}.with_size(from), 1)},
           [&, size = to](TestTape& tape, const Variables& v) {
             return resize_bicubic(tape, v[0], size, {corners});
           },
           [&, size = to](const Arrays& a) { return plain_bicubic(a[0], size, corners); }});
    }
  }
}

TEST_CASE("resize_bicubic gives PyTorch's numbers, in the input's element type") {
  TestContext context;
  TestTape tape(context);
  const Tensor x = upload(context, {{1, 3, 4, 1}, {0, 1, 4, 2, 2, 4, 1, 0, 1, 4, 2, 2}});
  const Variable y = resize_bicubic(tape, x, {2, 5});
  CHECK(y.type() == ElementType::float32);
  CHECK(largest_error(download(context, y.value()),
                      {{1, 2, 5, 1},
                       {0.4159033, 1.1702822, 2.7636719, 2.9575615, 1.3666904, 1.1262529, 3.5906055,
                        3.1679688, 1.3458320, 1.4649346}}) <= 1e-6);
  CHECK(resize_bicubic(tape, context.zeros({0, 3, 4, 1}), {2, 5}).shape() == Shape{0, 2, 5, 1});
  CHECK_THROWS_WITH_AS(resize_bicubic(tape, x, {0, 5}), doctest::Contains("from 4x3 to 5x0"),
                       InputError);
}

}  // namespace
}  // namespace encoding::testing
