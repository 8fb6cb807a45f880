#pragma once

// Judges one derivative by finite differences of a function that computes in fp32.
//
// No one step suits fp32: a large one crosses kinks, and a small one drowns in rounding. So several
// are tried, each with an estimate of its own error. That is the second difference
// f(x + h) - 2 f(x) + f(x - h) over 2h, which for one kink is exactly the error of the central
// difference, and which rounding inflates as much as it does the central difference.

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <limits>
#include <vector>

namespace encoding::detail {

/// What the function's values at a step to each side say.
struct Difference {
  double slope = 0;  ///< The central difference.
  double bend = 0;   ///< The size of the second difference, plus that of the values' rounding.
};

struct SlopeVerdict {
  enum class Kind : std::uint8_t { right, wrong, undecided, not_finite };

  Kind kind = Kind::not_finite;
  double numerical = 0;
};

/// How closely a derivative is judged.
struct SlopeLimits {
  double tolerance = 0;   ///< A smaller error is none.
  double resolution = 0;  ///< An estimate that is less exact cannot confirm the derivative.
};

/// Powers of four in rising order, for values of that magnitude. They reach 1/16 even for tiny
/// values, whose effect may be tiny too.
inline std::vector<double> difference_steps(double magnitude) {
  const double unit = std::exp2(std::round(std::log2(magnitude)));
  std::vector<double> steps{unit / 16384};
  while (steps.back() < std::max(unit, 1.0) / 16 && steps.size() < 18) {
    steps.push_back(4 * steps.back());
  }
  return steps;
}

/// `steps` are from `difference_steps`. Most right derivatives take one call of `difference_at`.
inline SlopeVerdict judge_slope(double analytic, const std::vector<double>& steps,
                                const SlopeLimits& limits,
                                const std::function<Difference(double)>& difference_at) {
  using Kind = SlopeVerdict::Kind;
  std::vector<std::size_t> order{3, 2, 4, 1, 5, 0};  // The likeliest to agree come first.
  while (order.size() < steps.size()) order.push_back(order.size());
  std::vector<Difference> differences(steps.size());
  for (const std::size_t k : order) {
    differences[k] = difference_at(steps[k]);
    if (std::abs(differences[k].slope - analytic) <= limits.tolerance) {
      return {Kind::right, differences[k].slope};
    }
  }

  // Takes the most exact estimate. A step that contradicts smaller ones has left the neighbourhood
  // in which the function is nearly linear, however smooth it looks.
  constexpr double safety = 5;
  constexpr double infinity = std::numeric_limits<double>::infinity();
  double low = -infinity;
  double high = infinity;
  double bend = 0;
  double least_error = infinity;
  double best = 0;
  for (std::size_t k = 0; k < steps.size(); ++k) {
    const double slope = differences[k].slope;
    if (!std::isfinite(slope)) break;
    bend = std::max(bend, differences[k].bend);  // One alone may be small by chance.
    double error = safety * bend / (2 * steps[k]);
    if (k > 0) error += std::abs(slope - differences[k - 1].slope);
    low = std::max(low, slope - error);
    high = std::min(high, slope + error);
    if (low > high && k > 1) break;
    if (k > 0 && error < least_error) {
      least_error = error;
      best = slope;
    }
  }
  if (least_error == infinity) return {};
  if (std::abs(best - analytic) > limits.tolerance + least_error) return {Kind::wrong, best};
  return {least_error <= limits.resolution ? Kind::right : Kind::undecided, best};
}

}  // namespace encoding::detail
