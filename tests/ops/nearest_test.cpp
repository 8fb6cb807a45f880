#include <doctest/doctest.h>

#include <utility>
#include <vector>

#include "encoding/ops/nearest.hpp"
#include "support/operation.hpp"

namespace encoding::testing {
namespace {

Array plain_nearest(const Array& x, Size size) {
  return tabulate(x.shape.with_size(size), [&](Index n, Index y, Index column, Index c) {
    return x(n, y * x.shape.height / size.height, column * x.shape.width / size.width, c);
  });
}

TEST_CASE("resize_nearest matches its reference") {
  const std::vector<std::pair<Size, Size>> sizes{
      {{3, 4}, {6, 8}}, {{3, 4}, {5, 7}}, {{9, 7}, {2, 3}}, {{1, 1}, {3, 2}}, {{2, 3}, {7, 3}}};
  for (const auto& pair : sizes) {
    INFO(pair.first, " to ", pair.second);
    check_operation({{random_array(Shape{2, 0, 0, 17}.with_size(pair.first), 1)},
                     [&](TestTape& tape, const Variables& v) {
                       return resize_nearest(tape, v[0], pair.second);
                     },
                     [&](const Arrays& a) { return plain_nearest(a[0], pair.second); }});
  }
}

TEST_CASE("upsample_and_concatenate puts the upsampled channels first") {
  check_operation({{random_array({2, 2, 3, 9}, 1), random_array({2, 3, 6, 11}, 2)},
                   [](TestTape& tape, const Variables& v) {
                     return upsample_and_concatenate(tape, v[0], v[1]);
                   },
                   [](const Arrays& a) {
                     const Array up = plain_nearest(a[0], {3, 6});
                     return tabulate({2, 3, 6, 20}, [&](Index n, Index y, Index x, Index c) {
                       return c < 9 ? up(n, y, x, c) : a[1](n, y, x, c - 9);
                     });
                   },
                   2});
}

}  // namespace
}  // namespace encoding::testing
