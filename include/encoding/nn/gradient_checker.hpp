#pragma once

// The search for wrong gradients, on the host. `gradcheck` connects it to a back end.

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <functional>
#include <limits>
#include <ostream>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "encoding/autograd/finite_differences.hpp"
#include "encoding/core/error.hpp"
#include "encoding/core/random.hpp"
#include "encoding/core/shape.hpp"

namespace encoding {

/// An element whose gradient is wrong.
struct GradientMismatch {
  std::array<Index, 4> position{};  ///< In the order of its tensor's `Shape`.
  double analytic = 0;              ///< From the backward pass.
  double numerical = 0;             ///< From finite differences.
};

/// What `gradcheck` found for one input or parameter.
struct TensorCheck {
  std::string name{};  ///< "input 0", or a parameter's name.
  Shape shape{};
  Index confirmed = 0;                         ///< How many elements are right.
  Index undecided = 0;                         ///< For how many fp32 could not tell, as at a kink.
  std::vector<GradientMismatch> mismatches{};  ///< The first few; the search ends there.
};

/// What `gradcheck` found. It converts to true if no gradient is wrong and some are confirmed, and
/// prints as a line for each tensor.
struct GradientCheck {
  std::vector<TensorCheck> tensors{};

  /// The names of the tensors with a wrong gradient.
  [[nodiscard]] std::vector<std::string> culprits() const {
    std::vector<std::string> names;
    for (const TensorCheck& tensor : tensors) {
      if (!tensor.mismatches.empty()) names.push_back(tensor.name);
    }
    return names;
  }
  explicit operator bool() const {
    return culprits().empty() &&
           std::ranges::any_of(tensors, [](const TensorCheck& one) { return one.confirmed > 0; });
  }
};

/// The verdict, a line for each tensor, and one for each wrong element.
inline std::ostream& operator<<(std::ostream& stream, const GradientCheck& check) {
  stream << "gradcheck " << (check ? "passed" : "failed");
  if (!check && check.culprits().empty()) stream << ": fp32 could confirm no gradient";
  for (const TensorCheck& tensor : check.tensors) {
    stream << "\n  " << tensor.name << ' ' << tensor.shape << ": "
           << (tensor.mismatches.empty() ? "" : "WRONG; ") << tensor.confirmed << " right";
    if (tensor.undecided > 0) stream << ", " << tensor.undecided << " undecided";
    for (const auto& [at, analytic, numerical] : tensor.mismatches) {
      stream << "\n    at [" << at[0] << ", " << at[1] << ", " << at[2] << ", " << at[3]
             << "] the backward pass gives " << analytic << ", and differences " << numerical;
      if (numerical != 0) stream << " (ratio " << analytic / numerical << ')';
    }
  }
  return stream;
}

namespace detail {

/// A function of some tensors, wherever it runs.
struct CheckedFunction {
  using Values = std::vector<float>;

  std::function<void(std::size_t tensor, const Values&)> set;
  std::function<Values()> output;
  /// Each tensor's gradient of the weighted sum of the outputs.
  std::function<std::vector<Values>(const Values& weights)> gradients;
};

/// Compares a function's gradients with finite differences of a random weighted sum of its outputs.
class GradientChecker {
 public:
  using Values = CheckedFunction::Values;

  /// The function's tensors must hold `values`.
  GradientChecker(CheckedFunction function, std::vector<Values> values, double tolerance,
                  RandomKey key)
      : function_(std::move(function)), tolerance_(tolerance), key_(key) {
    given_.values = std::move(values);
    given_.output = function_.output();
    require(std::ranges::all_of(given_.output, [](float y) { return std::isfinite(y); }),
            "gradcheck: the output is not finite; choose inputs for which it is");
    require(function_.output() == given_.output,
            "gradcheck: two passes gave different outputs; take random numbers from the tape, and "
            "change no state in the function");
    // Weights of 1 would hide errors, since the sum of a softmax or a norm is constant.
    Random random(key_.fork("weights"));
    weights_.resize(given_.output.size());
    for (float& weight : weights_) {
      weight = static_cast<float>(random.uniform(0.5, 1.5) * (random.chance(0.5) ? 1 : -1));
    }
    given_.gradients = function_.gradients(weights_);
    for (const Values& gradient : given_.gradients) {
      largest_typical_ = std::max(largest_typical_, root_mean_square(gradient));
    }
  }

  /// Moves every element once: alone, or with others if there are more than `probes`.
  void check(std::size_t tensor, Index probes, TensorCheck& result) {
    const Index count = std::ssize(given_.values[tensor]);
    for (Index first = 0; first < std::min(count, probes); ++first) {
      std::vector<Index> elements;
      for (Index i = first; i < count; i += probes) elements.push_back(i);
      search(tensor, elements, result);
    }
  }

 private:
  using Kind = SlopeVerdict::Kind;
  static constexpr std::size_t most_mismatches = 4;

  struct Point {
    std::vector<Values> values;
    Values output;
    std::vector<Values> gradients;
  };

  /// Of the finite values.
  static double root_mean_square(const Values& values) {
    double squares = 0;
    for (const double value : values) squares += std::isfinite(value) ? value * value : 0;
    return values.empty() ? 0 : std::sqrt(squares / static_cast<double>(values.size()));
  }
  static double magnitude_of(const Values& values) {
    const double magnitude = root_mean_square(values);
    return magnitude > 0 ? magnitude : 1;
  }

  /// Halves a group that is wrong until single elements are.
  void search(std::size_t tensor, std::span<const Index> elements, TensorCheck& result) {
    if (result.mismatches.size() == most_mismatches) return;
    const auto is_finite = [&](Index i) { return std::isfinite(given_.gradients[tensor][i]); };
    SlopeVerdict verdict = judge(given_, tensor, elements);
    if (!std::ranges::all_of(elements, is_finite)) {
      verdict.kind = Kind::wrong;
    } else if (verdict.kind != Kind::right) {
      // A kink at the given point is none at a point nearby, while a wrong formula stays wrong.
      const Kind nearby = judge_nearby(tensor, elements);
      const bool is_suspect = verdict.kind == Kind::wrong || nearby == Kind::wrong;
      if (is_suspect && elements.size() > 1) {
        verdict.kind = Kind::wrong;  // Its elements will decide.
      } else if (nearby == Kind::right || nearby == Kind::undecided) {
        verdict.kind = nearby;
      }
    }

    if (verdict.kind != Kind::wrong) {
      (verdict.kind == Kind::right ? result.confirmed : result.undecided) += std::ssize(elements);
    } else if (elements.size() > 1) {
      search(tensor, elements.first(elements.size() / 2), result);
      search(tensor, elements.subspan(elements.size() / 2), result);
    } else {
      const Index i = elements.front();
      const Shape& shape = result.shape;
      const Index row = i / shape.channels;
      result.mismatches.push_back({{row / shape.size().area(), row / shape.width % shape.height,
                                    row % shape.width, i % shape.channels},
                                   given_.gradients[tensor][i],
                                   verdict.numerical * direction(i)});
    }
  }

  Kind judge_nearby(std::size_t tensor, std::span<const Index> elements) {
    const bool is_new = nearby_.values.empty();
    if (is_new) {
      nearby_.values = given_.values;
      Random random(key_.fork("nearby"));
      for (Values& values : nearby_.values) {
        const double reach = magnitude_of(values) / 64;
        for (float& value : values) value += static_cast<float>(random.uniform(-reach, reach));
      }
    }
    move_to(nearby_);
    if (is_new) {
      nearby_.output = function_.output();
      nearby_.gradients = function_.gradients(weights_);
    }
    const Kind kind = judge(nearby_, tensor, elements).kind;
    move_to(given_);
    return kind;
  }
  void move_to(const Point& point) const {
    for (std::size_t i = 0; i < point.values.size(); ++i) function_.set(i, point.values[i]);
  }

  /// Random signs keep the errors of a group's elements from cancelling.
  [[nodiscard]] double direction(Index element) const {
    return key_.uniform(element) < 0.5F ? -1 : 1;
  }

  /// Judges the derivative along the direction in which those elements move together.
  [[nodiscard]] SlopeVerdict judge(const Point& point, std::size_t tensor,
                                   std::span<const Index> elements) const {
    double analytic = 0;
    for (const Index i : elements) analytic += direction(i) * point.gradients[tensor][i];
    const double typical = root_mean_square(point.gradients[tensor]);
    // A gradient that should be 0, as that of a bias before a norm, is the others' rounding.
    const double rounding = 1e-5 * largest_typical_;
    const double size = std::max(std::abs(analytic), typical);
    const SlopeLimits limits{
        .tolerance = tolerance_ * std::max(std::abs(analytic), typical / 10) +
                     (typical < rounding ? rounding : 0),
        .resolution = (size < rounding ? largest_typical_ : size) * 5 * tolerance_};

    const auto output_at = [&](double step) {
      Values moved = point.values[tensor];
      for (const Index i : elements) moved[i] += static_cast<float>(direction(i) * step);
      function_.set(tensor, moved);
      return function_.output();
    };
    const SlopeVerdict verdict = judge_slope(
        analytic, difference_steps(magnitude_of(point.values[tensor])), limits, [&](double step) {
          const Values above = output_at(step);
          return difference(output_at(-step), point.output, above, step);
        });
    function_.set(tensor, point.values[tensor]);
    return verdict;
  }

  /// Subtracts before it sums, so that outputs which did not change add no noise.
  [[nodiscard]] Difference difference(const Values& below, const Values& centre,
                                      const Values& above, double step) const {
    require(below.size() == weights_.size() && centre.size() == weights_.size() &&
                above.size() == weights_.size(),
            "gradcheck: the output's shape changes with the values; choose other inputs");
    double rise = 0;
    double bends = 0;
    double squares = 0;
    for (std::size_t i = 0; i < weights_.size(); ++i) {
      const double up = static_cast<double>(above[i]) - centre[i];
      const double down = static_cast<double>(below[i]) - centre[i];
      rise += weights_[i] * (up - down);
      bends += (up + down) * (up + down);
      squares += static_cast<double>(centre[i]) * centre[i];
    }
    return {rise / (2 * step),
            std::sqrt(bends) + std::numeric_limits<float>::epsilon() * std::sqrt(squares)};
  }

  CheckedFunction function_;
  double tolerance_;
  RandomKey key_;
  Values weights_;
  Point given_;
  Point nearby_;
  double largest_typical_ = 0;  // The largest of the tensors' root mean square gradients.
};

}  // namespace detail

}  // namespace encoding
