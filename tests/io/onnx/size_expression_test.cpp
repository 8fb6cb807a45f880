#include "encoding/io/onnx/size_expression.hpp"

#include <doctest/doctest.h>

#include "encoding/core/random.hpp"

namespace encoding::testing::size_expressions {

using detail::onnx::SizeExpression;

TEST_CASE("equal sizes have one expression") {
  const SizeExpression height = SizeExpression::side(Axis::height);
  const SizeExpression width = SizeExpression::side(Axis::width);
  const auto strided = [](const SizeExpression& side) { return (side + 2 - 3) / 2 + 1; };
  CHECK(strided(strided(height)) == (height + 3) / 4);
  CHECK(strided(height) != height / 2);
  CHECK(((height / 2 - 1) * 2 + 2) / 2 ==
        height / 2);  // there and back by a transposed convolution
  CHECK(height / 16 * 4 / 8 == height / 32);
  const SizeExpression tokens = height / 14 * (width / 14) + 1;
  CHECK((tokens - 1) / (width / 14) == height / 14);
  CHECK((tokens - tokens).constant() == 0);
  CHECK_FALSE(tokens.constant());
  CHECK(tokens.at({1, 30, 45, 3}) == 7);
}

TEST_CASE("simplifying a size keeps its value") {
  const RandomKey key(1);
  Index draws = 0;
  const auto below = [&](int end) {
    return static_cast<Index>(key.uniform(draws++) * static_cast<float>(end));
  };
  for (int chain = 0; chain < 100; ++chain) {
    const Shape images{1, 1 + below(300), 1 + below(300), 3};
    SizeExpression length = SizeExpression::side(Axis::height);
    Index value = images.height;
    for (int step = 0; step < 4; ++step) {
      const Index factor = 1 + below(4);
      const Index widths = below(2);
      const Index offset = below(9);
      const Index divisor = 1 + below(6);
      length = (length * factor + SizeExpression::side(Axis::width) * widths + offset) / divisor;
      value = (value * factor + images.width * widths + offset) / divisor;
    }
    CHECK(length.at(images) == value);
    CHECK(((1000 - length) / 7).at(images) * 7 + ((1000 - value) % 7 + 7) % 7 == 1000 - value);
  }
}

}  // namespace encoding::testing::size_expressions
