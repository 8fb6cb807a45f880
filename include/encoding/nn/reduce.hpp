#pragma once

#include <cstdint>

#include "encoding/nn/concepts.hpp"
#include "encoding/ops/reduce.hpp"

namespace encoding {

/// A dimension of an NHWC map.
enum class Dimension : std::uint8_t { height, width, channels };

namespace detail {

constexpr Over axis_of(Dimension dimension) {
  if (dimension == Dimension::height) return Over::height;
  return dimension == Dimension::width ? Over::width : Over::channels;
}

}  // namespace detail

/// The mean along a dimension, which stays with the length 1.
struct MeanOver {
  Dimension dimension = Dimension::channels;

  template <Backend B>
  Variable operator()(Tape<B>& tape, const Variable& x) const {
    return mean(tape, x, detail::axis_of(dimension));
  }
  static void visit(const Visitor& /*visitor*/) {}
};

/// Sums a map over one of its dimensions, as `MeanOver` averages it.
struct SumOver {
  Dimension dimension = Dimension::channels;

  template <Backend B>
  Variable operator()(Tape<B>& tape, const Variable& x) const {
    return sum(tape, x, detail::axis_of(dimension));
  }
  static void visit(const Visitor& /*visitor*/) {}
};

}  // namespace encoding
