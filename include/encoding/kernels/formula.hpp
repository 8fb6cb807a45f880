#pragma once

// An expression's arithmetic as a type. Its inputs are numbered from left to right, once for each
// time that they occur. Every node has:
//
//   inputs                          how many it has
//   forward(in)                     its value, with those of the nodes below it
//   backward(values, seed, out)     writes each input's gradient, by the chain rule
//   reads(wanted)                   the inputs that the gradients of the `wanted` ones depend on
//   to_onnx(node, in)               its ONNX nodes

#include <concepts>
#include <cstdint>
#include <type_traits>
#include <vector>

#include "encoding/kernels/functions.hpp"

namespace encoding::detail {

/// A bit for each input.
using InputSet = std::uint64_t;

template <class F>
concept Formula = std::is_trivially_copyable_v<F> && requires(InputSet wanted) {
  { F::inputs } -> std::convertible_to<int>;
  { F::reads(wanted) } -> std::same_as<InputSet>;
};

template <Formula F>
inline constexpr InputSet all_inputs = (InputSet{1} << unsigned{F::inputs}) - 1;

namespace formula {

template <int W>
struct Leaf {
  Pack<W> value;
};

struct Input {
  static constexpr int inputs = 1;
  template <int W>
  using Values = Leaf<W>;

  template <int W>
  ENCODING_KERNEL Leaf<W> forward(const Pack<W>* in) const {
    return {in[0]};
  }
  template <int W>
  ENCODING_KERNEL void backward(const Leaf<W>& /*values*/, Pack<W> seed, Pack<W>* out) const {
    out[0] = seed;
  }
  static constexpr InputSet reads(InputSet /*wanted*/) { return 0; }
  static OnnxValue to_onnx(OnnxNodes& /*node*/, const OnnxValue* in) { return in[0]; }
};

struct Number {
  static constexpr int inputs = 0;
  template <int W>
  using Values = Leaf<W>;

  float value;

  template <int W>
  ENCODING_KERNEL Leaf<W> forward(const Pack<W>* /*in*/) const {
    return {value};
  }
  template <int W>
  ENCODING_KERNEL void backward(const Leaf<W>& /*values*/, Pack<W> /*seed*/,
                                Pack<W>* /*out*/) const {}
  static constexpr InputSet reads(InputSet /*wanted*/) { return 0; }
  OnnxValue to_onnx(OnnxNodes& node, const OnnxValue* /*in*/) const { return node.real(value); }
};

template <class Function, Formula A>
struct Unary {
  static constexpr int inputs = A::inputs;
  template <int W>
  struct Values {
    Pack<W> value;
    typename A::template Values<W> a;
  };

  Function function;
  A a;

  template <int W>
  ENCODING_KERNEL Values<W> forward(const Pack<W>* in) const {
    const auto below = a.forward(in);
    return {function(below.value), below};
  }
  template <int W>
  ENCODING_KERNEL void backward(const Values<W>& values, Pack<W> seed, Pack<W>* out) const {
    a.backward(values.a, function.backward(values.a.value, seed), out);
  }
  static constexpr InputSet reads(InputSet wanted) { return wanted != 0 ? all_inputs<A> : 0; }
  /// No value for a user's activation that has no ONNX form.
  OnnxValue to_onnx([[maybe_unused]] OnnxNodes& node, [[maybe_unused]] const OnnxValue* in) const {
    if constexpr (requires { &Function::to_onnx; }) {
      return function.to_onnx(node, a.to_onnx(node, in));
    } else {
      return {};
    }
  }
};

template <int Count, int W>
ENCODING_KERNEL void clear(Pack<W>* gradients) {
  for (int i = 0; i != Count; ++i) gradients[i] = 0;
}

template <class Function, Formula A, Formula B>
struct Binary {
  static constexpr int inputs = A::inputs + B::inputs;
  static constexpr bool has_gradient = requires { Function::first_reads; };
  template <int W>
  struct Values {
    Pack<W> value;
    typename A::template Values<W> a;
    typename B::template Values<W> b;
  };

  A a;
  B b;

  template <int W>
  ENCODING_KERNEL Values<W> forward(const Pack<W>* in) const {
    const auto left = a.forward(in);
    const auto right = b.forward(in + A::inputs);
    return {Function::of(left.value, right.value), left, right};
  }
  template <int W>
  ENCODING_KERNEL void backward([[maybe_unused]] const Values<W>& values,
                                [[maybe_unused]] Pack<W> seed, Pack<W>* out) const {
    if constexpr (has_gradient) {
      const Terms<W, 2> seeds = Function::backward(values.a.value, values.b.value, seed);
      a.backward(values.a, seeds.values[0], out);
      b.backward(values.b, seeds.values[1], out + A::inputs);
    } else {
      clear<inputs>(out);
    }
  }
  static constexpr InputSet reads([[maybe_unused]] InputSet wanted) {
    if constexpr (has_gradient) {
      const InputSet left = wanted & all_inputs<A>;
      const InputSet right = wanted >> shift;
      return (left != 0 ? A::reads(left) | operands(Function::first_reads) : 0) |
             (right != 0 ? B::reads(right) << shift | operands(Function::second_reads) : 0);
    } else {
      return 0;
    }
  }
  OnnxValue to_onnx(OnnxNodes& node, const OnnxValue* in) const {
    const OnnxValue left = a.to_onnx(node, in);
    return Function::to_onnx(node, left, b.to_onnx(node, in + A::inputs));
  }

 private:
  static constexpr unsigned shift = A::inputs;

  static constexpr InputSet operands(Reads which) {
    const bool first = which == Reads::first || which == Reads::both;
    const bool second = which == Reads::second || which == Reads::both;
    return (first ? all_inputs<A> : 0) | (second ? all_inputs<B> << shift : 0);
  }
};

/// `yes` where the condition is not 0, else `no`.
template <Formula Condition, Formula Yes, Formula No>
struct Select {
  static constexpr int first_yes = Condition::inputs;
  static constexpr int first_no = first_yes + Yes::inputs;
  static constexpr int inputs = first_no + No::inputs;
  template <int W>
  struct Values {
    Pack<W> value;
    Pack<W> condition;
    typename Yes::template Values<W> yes;
    typename No::template Values<W> no;
  };

  Condition condition;
  Yes yes;
  No no;

  template <int W>
  ENCODING_KERNEL Values<W> forward(const Pack<W>* in) const {
    const Pack<W> test = condition.forward(in).value;
    const auto one = yes.forward(in + first_yes);
    const auto other = no.forward(in + first_no);
    return {where_equal(test, 0, other.value, one.value), test, one, other};
  }
  /// The gradients are masked, and not the seed: zero times a NaN of the other branch would be NaN.
  template <int W>
  ENCODING_KERNEL void backward(const Values<W>& values, Pack<W> seed, Pack<W>* out) const {
    clear<first_yes>(out);
    yes.backward(values.yes, seed, out + first_yes);
    no.backward(values.no, seed, out + first_no);
    ENCODING_UNROLL
    for (int i = first_yes; i != inputs; ++i) {
      out[i] = i < first_no ? where_equal(values.condition, 0, 0, out[i])
                            : where_equal(values.condition, 0, out[i], 0);
    }
  }
  static constexpr InputSet reads(InputSet wanted) {
    constexpr unsigned to_yes = first_yes;
    constexpr unsigned to_no = first_no;
    if (wanted >> to_yes == 0) return 0;
    return all_inputs<Condition> | Yes::reads(wanted >> to_yes & all_inputs<Yes>) << to_yes |
           No::reads(wanted >> to_no) << to_no;
  }
  OnnxValue to_onnx(OnnxNodes& node, const OnnxValue* in) const {
    const OnnxValue is_zero = node("Equal", {condition.to_onnx(node, in), node.real(0)});
    return node("Where",
                {is_zero, no.to_onnx(node, in + first_no), yes.to_onnx(node, in + first_yes)});
  }
};

/// A formula whose inputs are all the same number, as a function of that number.
template <Formula F>
struct OfOneInput {
  F formula;

  template <int W>
  ENCODING_KERNEL Pack<W> operator()(Pack<W> x) const {
    return at(x).value;
  }
  template <int W>
  [[nodiscard]] ENCODING_KERNEL Pack<W> backward(Pack<W> x, Pack<W> seed) const {
    Terms<W, F::inputs> parts;
    formula.backward(at(x), seed, parts.values);
    ENCODING_UNROLL
    for (int i = 1; i != F::inputs; ++i) parts.values[0] += parts.values[i];
    return parts.values[0];
  }
  [[nodiscard]] OnnxValue to_onnx(OnnxNodes& node, OnnxValue x) const {
    const std::vector<OnnxValue> in(F::inputs, x);
    return formula.to_onnx(node, in.data());
  }

 private:
  template <int W>
  [[nodiscard]] ENCODING_KERNEL auto at(Pack<W> x) const {
    Terms<W, F::inputs> in;
    ENCODING_UNROLL
    for (int i = 0; i < F::inputs; ++i) in.values[i] = x;
    return formula.forward(in.values);
  }
};

}  // namespace formula
}  // namespace encoding::detail
