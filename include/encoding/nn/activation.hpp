#pragma once

#include <concepts>

#include "encoding/nn/concepts.hpp"
#include "encoding/ops/elementwise.hpp"

namespace encoding {

/// A module that is just an `Activation`, and so can fuse into the layer before it.
template <class A>
concept ActivationModule = Module<A> && requires(const A& module) {
  { module.activation() } -> std::same_as<Activation>;
};

/// x above zero, and `slope` * x below. The slope must not be negative.
struct LeakyRelu {
  float slope = 0.01F;

  [[nodiscard]] Activation activation() const { return Activation::leaky_relu(slope); }
  template <Backend B>
  Variable operator()(Tape<B>& tape, const Variable& x) const {
    return apply_epilogue(tape, x, {.activation = activation()});
  }
  static void visit(const Visitor& /*visitor*/) {}
};

/// The activation max(x, 0). After a norm or a convolution, it fuses into that kernel.
struct Relu {
  [[nodiscard]] static Activation activation() { return Activation::relu(); }
  template <Backend B>
  Variable operator()(Tape<B>& tape, const Variable& x) const {
    return relu(tape, x);
  }
  static void visit(const Visitor& /*visitor*/) {}
};

/// A layer that returns its input.
struct Identity {
  [[nodiscard]] static Activation activation() { return {}; }
  template <Backend B>
  Variable operator()(Tape<B>& /*tape*/, const Variable& x) const {
    return x;
  }
  static void visit(const Visitor& /*visitor*/) {}
};

}  // namespace encoding
