#include <doctest/doctest.h>

#include <array>
#include <cstddef>

#include "encoding/ops/concatenate.hpp"
#include "encoding/ops/reshape.hpp"
#include "encoding/ops/slice.hpp"
#include "support/operation.hpp"

namespace encoding::testing {
namespace {

using Places = std::array<Index, 4>;

/// `count` places from `first` of one axis, with `fill` beyond its ends.
Array plain_narrow(const Array& x, Axis axis, Index first, Index count, double fill = 0) {
  return tabulate(detail::with_side(x.shape, axis, count), [&](Index n, Index y, Index w, Index c) {
    Places at{n, y, w, c};
    const Index place = at[static_cast<std::size_t>(axis)] += first;
    return place < 0 || place >= detail::side_of(x.shape, axis) ? fill
                                                                : x(at[0], at[1], at[2], at[3]);
  });
}

TEST_CASE("slice, pad and concatenate match their references along each axis") {
  const Array x = random_array({3, 3, 3, 19}, 1);
  for (const Axis axis : detail::all_axes) {
    INFO("axis ", static_cast<int>(axis));
    const Index side = detail::side_of(x.shape, axis);
    check_operation(
        {{x},
         [&](TestTape& tape, const Variables& v) { return slice(tape, v[0], axis, 1, side - 2); },
         [&](const Arrays& a) { return plain_narrow(a[0], axis, 1, side - 2); }});
    check_operation(
        {{x},
         [&](TestTape& tape, const Variables& v) { return pad(tape, v[0], axis, 2, 3, 0.5F); },
         [&](const Arrays& a) { return plain_narrow(a[0], axis, -2, side + 5, 0.5); }});
    check_operation(
        {{x, random_array(detail::with_side(x.shape, axis, 1), 2)},
         [&](TestTape& tape, const Variables& v) { return concatenate(tape, {v[1], v[0]}, axis); },
         [&](const Arrays& a) {
           return plus(plain_narrow(a[1], axis, 0, side + 1),
                       plain_narrow(a[0], axis, -1, side + 1));
         },
         2});
  }
}

TEST_CASE("pad adds margins to the height and the width") {
  check_operation({{random_array({2, 2, 3, 9}, 1)},
                   [](TestTape& tape, const Variables& v) {
                     return pad(tape, v[0], {.top = 1, .left = 2, .right = 1}, -1);
                   },
                   [](const Arrays& a) {
                     return plain_narrow(plain_narrow(a[0], Axis::height, -1, 3, -1), Axis::width,
                                         -2, 6, -1);
                   }});
}

TEST_CASE("a slice shares memory where its rows are evenly spaced") {
  TestContext context;
  TestTape tape(context);
  const Tensor x = context.zeros({2, 1, 5, 4});
  CHECK(slice(tape, x, Axis::channels, 1, 2).value().data() == x.data() + 1);
  const Variable second = slice(tape, x, Axis::batch, 1, 1);
  CHECK(second.value().data() == x.data() + 20);
  CHECK(slice(tape, second, Axis::width, 1, 3).value().data() == x.data() + 24);
}

TEST_CASE("permute matches its reference") {
  using enum Axis;
  for (const auto& order :
       {std::array{batch, width, height, channels}, std::array{channels, batch, height, width},
        std::array{width, channels, batch, height}}) {
    const auto plain = [&](const Arrays& a) {
      const auto side = [&](std::size_t i) { return detail::side_of(a[0].shape, order[i]); };
      return tabulate({side(0), side(1), side(2), side(3)}, [&](auto... places) {
        Places at{};
        std::size_t i = 0;
        ((at[static_cast<std::size_t>(order[i++])] = places), ...);
        return a[0](at[0], at[1], at[2], at[3]);
      });
    };
    check_operation({{random_array({2, 3, 8, 12}, 1)},
                     [&](TestTape& tape, const Variables& v) { return permute(tape, v[0], order); },
                     plain});
  }
}

TEST_CASE("operations along an axis take an empty batch, and refuse places that do not exist") {
  TestContext context;
  TestTape tape(context);
  const Variable none = tape.watch(context.zeros({0, 2, 3, 4}));
  const Variable joined =
      concatenate(tape, {pad(tape, none, Axis::width, 1, 0), slice(tape, none, Axis::width, 1, 2)},
                  Axis::width);
  const Variable y =
      permute(tape, joined, {Axis::width, Axis::batch, Axis::height, Axis::channels});
  CHECK(y.shape() == Shape{6, 0, 2, 4});
  backpropagate(tape, {{y, context.zeros(y.shape())}});
  CHECK(tape.gradient_of(none).shape() == none.shape());

  const Tensor x = context.zeros({1, 2, 3, 4});
  CHECK_THROWS_WITH_AS(slice(tape, x, Axis::width, 2, 2), doctest::Contains("within the width of"),
                       InputError);
  CHECK_THROWS_WITH_AS(pad(tape, x, Axis::height, -1, 0), doctest::Contains("use slice"),
                       InputError);
  CHECK_THROWS_AS(pad(tape, x, {.left = -1}), InputError);
  CHECK_THROWS_AS(permute(tape, x, {Axis::batch, Axis::batch, Axis::width, Axis::channels}),
                  InputError);
  CHECK_THROWS_WITH_AS(concatenate(tape, {x, context.zeros({1, 1, 3, 4})}, Axis::width),
                       doctest::Contains("may differ only in their width"), InputError);
}

}  // namespace
}  // namespace encoding::testing
