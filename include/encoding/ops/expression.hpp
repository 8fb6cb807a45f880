#pragma once

// Operators and functions on variables. They build a type and run nothing: `compute`, `sum`, `mean`
// and `max` run it.

#include <array>
#include <concepts>
#include <cstddef>
#include <type_traits>

#include "encoding/autograd/variable.hpp"
#include "encoding/kernels/formula.hpp"

namespace encoding {

/// Arithmetic on variables that has not run yet. It holds its variables, so it may be kept in an
/// `auto` and used again; each use computes it anew.
///
///     const Variable y = compute(tape, x * sigmoid(gate));
template <detail::Formula F>
struct [[nodiscard]] Expression {
  static_assert(F::inputs <= 32, "an expression has at most 32 variables; compute a part first");

  F formula;
  std::array<Variable, F::inputs> inputs;
};

namespace detail {

template <class T>
inline constexpr bool is_expression = false;
template <Formula F>
inline constexpr bool is_expression<Expression<F>> = true;

}  // namespace detail

/// A `Variable`, a `Parameter`, a `Tensor` or an `Expression`.
template <class T>
concept TensorLike = detail::is_expression<T> || std::convertible_to<const T&, Variable>;

/// Operands of an expression: tensors and plain numbers, with at least one tensor.
template <class... Ts>
concept Operands = (TensorLike<Ts> || ...) && ((std::is_arithmetic_v<Ts> || TensorLike<Ts>) && ...);

namespace detail {

template <class T>
auto expression_of(const T& operand) {
  if constexpr (is_expression<T>) {
    return operand;
  } else if constexpr (std::is_arithmetic_v<T>) {
    return Expression<formula::Number>{{static_cast<float>(operand)}, {}};
  } else {
    const Variable& variable = operand;
    return Expression<formula::Input>{{}, {variable}};
  }
}

/// The formula over the inputs of all parts, in order.
template <Formula F, Formula... Parts>
Expression<F> join_inputs(const F& whole, const Expression<Parts>&... parts) {
  Expression<F> result{whole, {}};
  std::size_t next = 0;
  const auto append = [&](const auto& inputs) {
    for (const Variable& input : inputs) result.inputs[next++] = input;
  };
  (append(parts.inputs), ...);
  return result;
}

template <class Function, class A>
auto unary(const Function& function, const A& operand) {
  const auto a = expression_of(operand);
  return join_inputs(formula::Unary<Function, decltype(a.formula)>{function, a.formula}, a);
}

template <class Function, class A, class B>
auto binary(const A& first, const B& second) {
  const auto a = expression_of(first);
  const auto b = expression_of(second);
  using Node = formula::Binary<Function, decltype(a.formula), decltype(b.formula)>;
  return join_inputs(Node{a.formula, b.formula}, a, b);
}

}  // namespace detail

/// The sum, element by element.
template <class A, class B>
  requires Operands<A, B>
auto operator+(const A& a, const B& b) {
  return detail::binary<detail::functions::Add>(a, b);
}
/// The difference, element by element.
template <class A, class B>
  requires Operands<A, B>
auto operator-(const A& a, const B& b) {
  return detail::binary<detail::functions::Subtract>(a, b);
}
/// The product, element by element.
template <class A, class B>
  requires Operands<A, B>
auto operator*(const A& a, const B& b) {
  return detail::binary<detail::functions::Multiply>(a, b);
}
/// The quotient, element by element.
template <class A, class B>
  requires Operands<A, B>
auto operator/(const A& a, const B& b) {
  return detail::binary<detail::functions::Divide>(a, b);
}
template <TensorLike A>
auto operator-(const A& a) {
  return a * -1;
}

/// 1 or 0, with no gradient. The product of comparisons is their "and", and `maximum` their "or".
template <class A, class B>
  requires Operands<A, B>
auto operator>(const A& a, const B& b) {
  return detail::binary<detail::functions::Greater>(a, b);
}
/// 1 or 0, with no gradient.
template <class A, class B>
  requires Operands<A, B>
auto operator<(const A& a, const B& b) {
  return b > a;
}
/// 1 or 0, with no gradient.
template <class A, class B>
  requires Operands<A, B>
auto operator>=(const A& a, const B& b) {
  return detail::binary<detail::functions::AtLeast>(a, b);
}
/// 1 or 0, with no gradient.
template <class A, class B>
  requires Operands<A, B>
auto operator<=(const A& a, const B& b) {
  return b >= a;
}
/// 1 or 0, with no gradient.
template <class A, class B>
  requires Operands<A, B>
auto operator==(const A& a, const B& b) {
  return detail::binary<detail::functions::Equal>(a, b);
}
/// 1 or 0, with no gradient.
template <class A, class B>
  requires Operands<A, B>
auto operator!=(const A& a, const B& b) {
  return 1 - detail::binary<detail::functions::Equal>(a, b);
}

/// `yes` where the condition is not 0, else `no`. A NaN in the branch that is not taken reaches
/// neither the result nor a gradient.
template <TensorLike C, class Yes, class No>
  requires Operands<C, Yes, No>
auto where(const C& condition, const Yes& yes, const No& no) {
  const auto c = detail::expression_of(condition);
  const auto y = detail::expression_of(yes);
  const auto n = detail::expression_of(no);
  using Node =
      detail::formula::Select<decltype(c.formula), decltype(y.formula), decltype(n.formula)>;
  return detail::join_inputs(Node{c.formula, y.formula, n.formula}, c, y, n);
}

/// The greater of two, element by element.
template <class A, class B>
  requires Operands<A, B>
auto maximum(const A& a, const B& b) {
  return detail::binary<detail::functions::Maximum>(a, b);
}
/// The lesser of two, element by element.
template <class A, class B>
  requires Operands<A, B>
auto minimum(const A& a, const B& b) {
  return detail::binary<detail::functions::Minimum>(a, b);
}
/// `base` to the power of `exponent`. `square` is faster.
template <class A, class B>
  requires Operands<A, B>
auto pow(const A& base, const B& exponent) {
  return detail::binary<detail::functions::Power>(base, exponent);
}
/// x, but at least `low` and at most `high`.
template <TensorLike X>
auto clamp(const X& x, float low, float high) {
  detail::require(low <= high, "clamp: the low end ", low, " is above the high end ", high);
  return detail::unary(detail::functions::Clamp{low, high}, x);
}

/// |x|
template <TensorLike X>
auto abs(const X& x) {
  return detail::unary(detail::functions::Abs{}, x);
}
/// x times x.
template <TensorLike X>
auto square(const X& x) {
  return detail::unary(detail::functions::Square{}, x);
}
/// The square root.
template <TensorLike X>
auto sqrt(const X& x) {
  return detail::unary(detail::functions::Sqrt{}, x);
}
/// One over the square root.
template <TensorLike X>
auto rsqrt(const X& x) {
  return detail::unary(detail::functions::Rsqrt{}, x);
}
/// e to the power of x.
template <TensorLike X>
auto exp(const X& x) {
  return detail::unary(detail::functions::Exp{}, x);
}
/// The natural logarithm.
template <TensorLike X>
auto log(const X& x) {
  return detail::unary(detail::functions::Log{}, x);
}
/// log(1 + x), also for a tiny x.
template <TensorLike X>
auto log1p(const X& x) {
  return detail::unary(detail::functions::Log1p{}, x);
}
/// The sine.
template <TensorLike X>
auto sin(const X& x) {
  return detail::unary(detail::functions::Sin{}, x);
}
/// The cosine.
template <TensorLike X>
auto cos(const X& x) {
  return detail::unary(detail::functions::Cos{}, x);
}
/// The hyperbolic tangent.
template <TensorLike X>
auto tanh(const X& x) {
  return detail::unary(detail::functions::Tanh{}, x);
}
/// The error function.
template <TensorLike X>
auto erf(const X& x) {
  return detail::unary(detail::functions::Erf{}, x);
}
/// 1 / (1 + exp(-x))
template <TensorLike X>
auto sigmoid(const X& x) {
  return detail::unary(detail::functions::Sigmoid{}, x);
}
/// max(x, 0)
template <TensorLike X>
auto relu(const X& x) {
  return detail::unary(detail::functions::Relu{}, x);
}
/// log(1 + exp(x)), without overflow.
template <TensorLike X>
auto softplus(const X& x) {
  return detail::unary(detail::functions::Softplus{}, x);
}
/// x * sigmoid(x)
template <TensorLike X>
auto silu(const X& x) {
  return detail::unary(detail::functions::Silu{}, x);
}
/// GELU in its exact form, by the error function, as PyTorch's default is.
template <TensorLike X>
auto gelu(const X& x) {
  return detail::unary(detail::functions::Gelu{}, x);
}

}  // namespace encoding
