#pragma once

#include <algorithm>
#include <concepts>
#include <type_traits>
#include <utility>

#include "encoding/nn/concepts.hpp"
#include "encoding/ops/elementwise.hpp"

namespace encoding {

/// A module that is just an `ActivationFunction`, and so can fuse into the layer before it.
template <class A>
concept ActivationModule = Module<A> && requires(const A& module) {
  { module.activation() } -> ActivationFunction;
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

/// A layer of any expression of one input. It fuses into the norm or the convolution before it, as
/// `Relu` does.
///
///     const Activate mish([](auto x) { return x * tanh(softplus(x)); });
template <detail::Curve A>
class Activate {
 public:
  Activate()
    requires std::is_empty_v<A>
  = default;
  /// `make` is called once, with a placeholder. Its expression may hold numbers, but no variable.
  template <std::invocable<Variable> Make>
  explicit Activate(const Make& make) {
    const auto expression = detail::expression_of(make(Variable()));
    detail::require(std::ranges::none_of(expression.inputs, &Variable::operator bool),
                    "Activate: the expression holds a variable besides its input; write a module "
                    "that calls `compute` instead");
    function_ = {expression.formula};
  }

  [[nodiscard]] A activation() const { return function_; }
  template <Backend B>
  Variable operator()(Tape<B>& tape, const Variable& x) const {
    return compute(tape, detail::unary(function_, x));
  }
  static void visit(const Visitor& /*visitor*/) {}

 private:
  A function_{};
};

template <std::invocable<Variable> Make>
Activate(Make) -> Activate<detail::formula::OfOneInput<
    decltype(detail::expression_of(std::declval<Make>()(Variable())).formula)>>;

/// GELU in its exact form, by the error function.
struct Gelu : Activate<detail::functions::Gelu> {};
/// x * sigmoid(x), also known as swish.
struct Silu : Activate<detail::functions::Silu> {};
/// The layer 1 / (1 + exp(-x)).
struct Sigmoid : Activate<detail::functions::Sigmoid> {};
/// The hyperbolic tangent as a layer.
struct Tanh : Activate<detail::functions::Tanh> {};

}  // namespace encoding
