#pragma once

// References for expressions, in double precision.

#include <algorithm>
#include <cmath>

#include "encoding/core/axis.hpp"
#include "support/array.hpp"

namespace encoding::testing {

/// `function` of the arrays' elements, where sides of length 1 repeat.
template <class F, class... Operands>
Array elementwise(F function, const Operands&... arrays) {
  const Shape shape{std::max({arrays.shape.batch...}), std::max({arrays.shape.height...}),
                    std::max({arrays.shape.width...}), std::max({arrays.shape.channels...})};
  return tabulate(shape, [&](Index n, Index y, Index x, Index c) {
    return function(arrays(n % arrays.shape.batch, y % arrays.shape.height, x % arrays.shape.width,
                           c % arrays.shape.channels)...);
  });
}

/// Folds the elements along the axes with `join`, from `start` on.
template <class Join>
Array folded_over(const Array& array, Over axes, double start, Join join) {
  Shape shape = array.shape;
  for (const Axis axis : detail::all_axes) {
    if (detail::covers(axes, axis)) shape = detail::with_side(shape, axis, 1);
  }
  Array result = tabulate(shape, [&](auto...) { return start; });
  for_elements(array.shape, [&](Index n, Index y, Index x, Index c) {
    double& own = result(n % shape.batch, y % shape.height, x % shape.width, c % shape.channels);
    own = join(own, array(n, y, x, c));
  });
  return result;
}

inline Array summed_over(const Array& array, Over axes) {
  return folded_over(array, axes, 0, [](double a, double b) { return a + b; });
}
inline Array averaged_over(const Array& array, Over axes) {
  const Array sums = summed_over(array, axes);
  const double terms = static_cast<double>(array.shape.count()) / sums.shape.count();
  return elementwise([&](double sum) { return sum / terms; }, sums);
}
inline Array largest_over(const Array& array, Over axes) {
  return folded_over(array, axes, -HUGE_VAL, [](double a, double b) { return std::max(a, b); });
}

inline double sigmoid_of(double x) { return 1 / (1 + std::exp(-x)); }
inline double gelu_of(double x) { return x * std::erfc(-x / std::sqrt(2.0)) / 2; }

}  // namespace encoding::testing
