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

template <int W>
ENCODING_KERNEL Pack<W> logistic(Pack<W> x) {
  return 1 / (1 + exp(-x));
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

/// e^(-x^2 / 2). Its far tails are 0, since subnormal numbers slow the products that follow.
template <int W>
ENCODING_KERNEL Pack<W> bell(Pack<W> x) {
  const Pack<W> exponent = x * x * -0.5F;
  return where_greater(-40, exponent, 0, exp(exponent));
}

/// The chance that a standard normal number is below x, to within 4e-7. This is formula 7.1.26 of
/// Abramowitz and Stegun.
template <int W>
ENCODING_KERNEL Pack<W> normal_distribution(Pack<W> x) {
  const Pack<W> t = 1 / (1 + magnitude(x) * (0.3275911F * 0.70710678F));
  const Pack<W> tail = polynomial(t, 0.254829592F / 2, -0.284496736F / 2, 1.421413741F / 2,
                                  -1.453152027F / 2, 1.061405429F / 2) *
                       t * bell(x);
  return where_greater(x, 0, 1 - tail, tail);
}

template <int W>
ENCODING_KERNEL Pack<W> error_function(Pack<W> x) {
  const Pack<W> series =
      1.12837917F * x * polynomial(x * x, 1, -1.F / 3, 1.F / 10, -1.F / 42, 1.F / 216, -1.F / 1320);
  return where_greater(0.5F, magnitude(x), series, 2 * normal_distribution(x * 1.41421356F) - 1);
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
