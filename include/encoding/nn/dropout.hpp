#pragma once

#include "encoding/nn/concepts.hpp"
#include "encoding/ops/dropout.hpp"
#include "encoding/ops/stochastic_depth.hpp"

namespace encoding {

/// Drops single elements.
struct Dropout {
  float rate = 0.5F;

  template <Backend B>
  Variable operator()(Tape<B>& tape, const Variable& x) const {
    return dropout(tape, x, {.rate = rate});
  }
  static void visit(const Visitor& /*visitor*/) {}
};

/// Drops whole channels of an image.
struct Dropout2d {
  float rate = 0.5F;

  template <Backend B>
  Variable operator()(Tape<B>& tape, const Variable& x) const {
    return dropout(tape, x, {.rate = rate, .whole_channels = true});
  }
  static void visit(const Visitor& /*visitor*/) {}
};

/// Drops whole images of a residual branch.
struct StochasticDepth {
  float rate = 0.1F;

  template <Backend B>
  Variable operator()(Tape<B>& tape, const Variable& x) const {
    return stochastic_depth(tape, x, rate);
  }
  static void visit(const Visitor& /*visitor*/) {}
};

}  // namespace encoding
