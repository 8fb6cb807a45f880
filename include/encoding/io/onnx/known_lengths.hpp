#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdlib>
#include <utility>
#include <vector>

#include "encoding/autograd/onnx_builder.hpp"
#include "encoding/io/onnx/size_expression.hpp"

namespace encoding::detail::onnx {

/// What one length was in each trial pass.
using SeenLengths = std::vector<Index>;

/// The sides of a model's maps so far. Operations are given sizes as plain numbers, and this tells
/// which expressions such a number can stand for.
class KnownLengths {
 public:
  struct Side {
    SizeExpression length;
    SeenLengths seen;
    OnnxValue map;  // the first that had it
    Axis axis;
  };

  /// `images` has the input's shape in each pass.
  explicit KnownLengths(std::vector<Shape> images) : images_(std::move(images)) {}

  [[nodiscard]] SeenLengths evaluate(const SizeExpression& length) const {
    SeenLengths seen;
    for (const Shape& shape : images_) seen.push_back(length.at(shape));
    return seen;
  }

  void add(const SizeExpression& length, OnnxValue map, Axis axis) {
    if (length.constant() || find(length) != nullptr) return;
    sides_.push_back({length, evaluate(length), map, axis});
  }

  [[nodiscard]] const Side* find(const SizeExpression& length) const {
    const auto found = std::ranges::find(sides_, length, &Side::length);
    return found == sides_.end() ? nullptr : &*found;
  }

  static bool is_constant(const SeenLengths& seen) {
    return std::ranges::count(seen, seen[0]) == std::ssize(seen);
  }

  /// All that fit the numbers, the plainest first: a constant, a map's side, and what callers
  /// compute from sides.
  [[nodiscard]] std::vector<SizeExpression> explanations(const SeenLengths& wanted) const {
    std::vector<SizeExpression> found;
    if (is_constant(wanted)) found.emplace_back(wanted[0]);
    for (const Side& side : sides_) {
      if (side.seen == wanted) found.push_back(side.length);
    }
    if (is_constant(wanted)) return found;
    for (const Side& side : sides_) add_computed(found, wanted, side.length, side.seen);
    for (std::size_t i = 0; i < sides_.size(); ++i) {
      for (std::size_t j = 0; j < i; ++j) add_combined(found, wanted, sides_[j], sides_[i]);
    }
    return found;
  }

 private:
  static constexpr Index largest_constant = 64;
  static constexpr Index largest_stride = 4;

  /// `formula` works on numbers and on expressions alike.
  template <class Formula>
  static void add_if_fits(std::vector<SizeExpression>& found, const SeenLengths& wanted,
                          const SizeExpression& length, const SeenLengths& seen,
                          const Formula& formula) {
    for (std::size_t i = 0; i < wanted.size(); ++i) {
      if (formula(seen[i]) != wanted[i]) return;
    }
    SizeExpression result = formula(length);
    if (std::ranges::find(found, result) == found.end()) found.push_back(std::move(result));
  }

  /// Multiples, offsets, quotients, and rounding to a multiple.
  static void add_computed(std::vector<SizeExpression>& found, const SeenLengths& wanted,
                           const SizeExpression& length, const SeenLengths& seen) {
    const auto consider = [&](const auto& formula) {
      add_if_fits(found, wanted, length, seen, formula);
    };
    const Index factor = wanted[0] / max_of<Index>(seen[0], 1);
    consider([&](const auto& side) { return side * factor; });
    const Index offset = wanted[0] - seen[0];
    if (std::abs(offset) <= largest_constant) {
      consider([&](const auto& side) { return side + offset; });
    }
    for (Index k = 2; k <= largest_constant; ++k) {
      consider([&](const auto& side) { return side / k; });
      consider([&](const auto& side) { return (side + (k - 1)) / k; });
      consider([&](const auto& side) { return side / k * k; });
      consider([&](const auto& side) { return (side + (k - 1)) / k * k; });
      consider([&](const auto& side) { return (side + (k - 1)) / k * k - side; });
    }
    // TensorFlow's "same" padding makes a side a multiple of the stride, plus the windows' overlap.
    for (Index k = 2; k <= largest_stride; ++k) {
      const Index overlap = wanted[0] - ceil_div(seen[0], k) * k;
      if (overlap <= 0 || overlap > largest_constant) continue;
      consider([&](const auto& side) { return (side + (k - 1)) / k * k + overlap; });
    }
  }

  /// Products, as for tokens, and differences with their halves, as for padding or cropping.
  static void add_combined(std::vector<SizeExpression>& found, const SeenLengths& wanted,
                           const Side& a, const Side& b) {
    const auto consider = [&](const auto& formula) {
      for (std::size_t i = 0; i < wanted.size(); ++i) {
        if (formula(a.seen[i], b.seen[i]) != wanted[i]) return;
      }
      found.push_back(formula(a.length, b.length));
    };
    const Index product = max_of<Index>(a.seen[0] * b.seen[0], 1);
    const Index factor = wanted[0] / product;
    consider([&](const auto& x, const auto& y) { return x * y * factor; });
    const Index offset = wanted[0] - product;
    if (offset != 0 && std::abs(offset) <= largest_constant) {
      consider([&](const auto& x, const auto& y) { return x * y + offset; });
    }
    consider([](const auto& x, const auto& y) { return x + y; });
    for (const Index sign : {1, -1}) {
      if (!std::ranges::equal(a.seen, b.seen,
                              [&](Index x, Index y) { return (x - y) * sign >= 0; }))
        continue;
      consider([&](const auto& x, const auto& y) { return (x - y) * sign; });
      consider([&](const auto& x, const auto& y) { return (x - y) * sign / 2; });
      consider([&](const auto& x, const auto& y) { return ((x - y) * sign + 1) / 2; });
    }
  }

  std::vector<Shape> images_;
  std::vector<Side> sides_;
};

}  // namespace encoding::detail::onnx
