#pragma once

// The usual functions of a pack, written in its own arithmetic so that they vectorise. Each is
// within a few units of the last place, unless it says otherwise.

#include <cmath>

#include "encoding/core/pack.hpp"

namespace encoding::detail {

template <int W>
ENCODING_KERNEL Pack<W> magnitude(Pack<W> x) {
  return max(x, -x);
}

// A NaN comes through these two.
template <int W>
ENCODING_KERNEL Pack<W> at_least(Pack<W> x, float low) {
  return where_greater(low, x, low, x);
}
template <int W>
ENCODING_KERNEL Pack<W> at_most(Pack<W> x, float high) {
  return where_greater(x, high, high, x);
}

/// The nearest integer, for |x| below 2^22: the sum has no bits left for a fraction.
template <int W>
ENCODING_KERNEL Pack<W> nearest_integer(Pack<W> x) {
  return (x + 0x1.8p23F) - 0x1.8p23F;
}

/// 1 for an even integer, and -1 for an odd one.
template <int W>
ENCODING_KERNEL Pack<W> parity_sign(Pack<W> integer) {
  return where_equal(nearest_integer(integer * 0.5F) * 2, integer, 1, -1);
}

/// first + x * (second + x * (...))
template <int W, class... Rest>
ENCODING_KERNEL Pack<W> polynomial([[maybe_unused]] Pack<W> x, float first, Rest... rest) {
  if constexpr (sizeof...(rest) == 0) {
    return first;
  } else {
    return polynomial(x, rest...) * x + first;
  }
}

/// 1 / (1 + e^-x). It stays above 1e-30, clear of the subnormal numbers.
template <int W>
ENCODING_KERNEL Pack<W> logistic(Pack<W> x) {
  return 1 / (1 + at_most(at_least(x * -1.44269504F, -99), 99).power_of_two());
}

/// The quotient makes up for what 1 + x loses in rounding.
template <int W>
ENCODING_KERNEL Pack<W> log_of_one_plus(Pack<W> x) {
  const Pack<W> sum = 1 + x;
  const Pack<W> correction = where_equal(sum - 1, x, 1, x / (sum - 1));
  return where_equal(sum, 1, x, sum.logarithm() * correction);
}

template <int W>
ENCODING_KERNEL Pack<W> hyperbolic_tangent(Pack<W> x) {
  const Pack<W> series =
      x * polynomial(x * x, 1, -1.F / 3, 2.F / 15, -17.F / 315, 62.F / 2835, -1382.F / 155925);
  return where_greater(0.3F, magnitude(x), series, 1 - 2 / (exp(2 * x) + 1));
}

/// The standard normal distribution at x. It is taken to end 6.5 deviations out, where its tails
/// are 4e-11: further out they would become subnormal numbers, which slow the products that follow.
template <int W>
struct Normal {
  Pack<W> x;
  Pack<W> distance = at_most(magnitude(x), 6.5F);

  /// The chance of a number beyond x, to within 3e-7, by a minimax fit of its logarithm.
  [[nodiscard]] ENCODING_KERNEL Pack<W> tail() const {
    const Pack<W> square = distance * distance;
    const Pack<W> high = polynomial(distance, -6.89342505e-4F, 2.38617978e-5F) * square +
                         polynomial(distance, -5.3027666e-2F, 7.82350621e-3F);
    const Pack<W> low = polynomial(distance, -1, -1.15112185F, -0.459041517F);
    return (high * (square * distance) + low).power_of_two();
  }
  [[nodiscard]] ENCODING_KERNEL Pack<W> density() const {
    return (distance * distance * -0.721347520F - 1.32574806F).power_of_two();
  }
  /// The distribution function.
  [[nodiscard]] ENCODING_KERNEL Pack<W> chance_below() const { return mirrored(tail()); }
  [[nodiscard]] ENCODING_KERNEL Pack<W> gelu() const { return at_least(x, 0) - distance * tail(); }
  [[nodiscard]] ENCODING_KERNEL Pack<W> gelu_slope() const {
    return mirrored(tail() - distance * density());
  }

 private:
  [[nodiscard]] ENCODING_KERNEL Pack<W> mirrored(Pack<W> at_negative) const {
    return where_greater(x, 0, 1 - at_negative, at_negative);
  }
};

template <int W>
ENCODING_KERNEL Pack<W> error_function(Pack<W> x) {
  const Pack<W> series =
      1.12837917F * x * polynomial(x * x, 1, -1.F / 3, 1.F / 10, -1.F / 42, 1.F / 216, -1.F / 1320);
  return where_greater(0.5F, magnitude(x), series,
                       2 * Normal<W>{x * 1.41421356F}.chance_below() - 1);
}

/// The sine of x, or with `Cosine` its cosine, to within 3e-7.
template <bool Cosine, int W>
ENCODING_KERNEL Pack<W> sinusoid(Pack<W> x) {
  if (magnitude(x).largest() > 1e4F) {  // Three floats of pi are too few for so many turns.
    return Pack<W>::generate([&](int i) { return Cosine ? cosf(x[i]) : sinf(x[i]); });
  }
  constexpr float shift = Cosine ? 0.5F : 0;
  const Pack<W> whole = nearest_integer(x * 0.318309886F + shift);
  const Pack<W> turns = whole - shift;
  const Pack<W> rest = x - turns * 3.140625F - turns * 9.67502594e-4F - turns * 1.50995799e-7F;
  return parity_sign(whole) * rest *
         polynomial(rest * rest, 1, -1.F / 6, 1.F / 120, -1.F / 5040, 1.F / 362880, -1.F / 39916800,
                    1.6059044e-10F);
}

/// As `pow`: a negative base has only whole powers. The error grows with the result's logarithm.
template <int W>
ENCODING_KERNEL Pack<W> power(Pack<W> base, Pack<W> exponent) {
  const Pack<W> size = exp(exponent * magnitude(base).logarithm());
  const Pack<W> sign = where_equal(nearest_integer(exponent), exponent, parity_sign(exponent), NAN);
  return where_equal(exponent, 0, 1, where_greater(0, base, sign * size, size));
}

}  // namespace encoding::detail
