#pragma once

// The functions that expressions are made of: each with its value, its derivative and its ONNX
// nodes. `backward` takes the function's inputs and the gradient of its output.

#include "encoding/core/onnx_nodes.hpp"
#include "encoding/core/pack_math.hpp"
#include "encoding/core/view.hpp"

namespace encoding::detail {

/// Which of a function's two inputs a derivative depends on. Others need not be kept for it.
enum class Reads : unsigned { nothing = 0, first = 1, second = 2, both = 3 };

namespace functions {

// A function of one input `x`, by its value, its derivative and its nodes.
// NOLINTBEGIN(bugprone-macro-parentheses): the first argument is a type
#define ENCODING_FUNCTION(Type, value, slope, nodes)                                \
  struct Type {                                                                     \
    template <int W>                                                                \
    ENCODING_KERNEL Pack<W> operator()(Pack<W> x) const {                           \
      return value;                                                                 \
    }                                                                               \
    template <int W>                                                                \
    [[nodiscard]] ENCODING_KERNEL Pack<W> backward(Pack<W> x, Pack<W> seed) const { \
      [[maybe_unused]] const Pack<W> y = (*this)(x);                                \
      return seed * (slope);                                                        \
    }                                                                               \
    static OnnxValue to_onnx(OnnxNodes& node, OnnxValue x) { return nodes; }        \
  }
// NOLINTEND(bugprone-macro-parentheses)

ENCODING_FUNCTION(Abs, magnitude(x), where_greater(x, 0, 1, where_greater(0, x, -1, 0)),
                  node("Abs", {x}));
ENCODING_FUNCTION(Square, (x * x), 2 * x, node("Mul", {x, x}));
ENCODING_FUNCTION(Sqrt, sqrt(x), 0.5F / y, node("Sqrt", {x}));
ENCODING_FUNCTION(Rsqrt, 1 / sqrt(x), -0.5F * y * y * y,
                  node("Div", {node.real(1), node("Sqrt", {x})}));
ENCODING_FUNCTION(Exp, exp(x), y, node("Exp", {x}));
ENCODING_FUNCTION(Log, x.logarithm(), 1 / x, node("Log", {x}));
ENCODING_FUNCTION(Log1p, log_of_one_plus(x), 1 / (1 + x),
                  node("Log", {node("Add", {x, node.real(1)})}));
ENCODING_FUNCTION(Sin, sinusoid<false>(x), sinusoid<true>(x), node("Sin", {x}));
ENCODING_FUNCTION(Cos, sinusoid<true>(x), -sinusoid<false>(x), node("Cos", {x}));
ENCODING_FUNCTION(Tanh, hyperbolic_tangent(x), 1 - y * y, node("Tanh", {x}));
ENCODING_FUNCTION(Erf, error_function(x), 2.82842712F * Normal<W>{x * 1.41421356F}.density(),
                  node("Erf", {x}));
ENCODING_FUNCTION(Sigmoid, logistic(x), (1 - y) * y, node("Sigmoid", {x}));
ENCODING_FUNCTION(Relu, where_greater(0, x, 0, x), where_greater(x, 0, 1, 0), node("Relu", {x}));
ENCODING_FUNCTION(Softplus, where_greater(0, x, 0, x) + log_of_one_plus(exp(-magnitude(x))),
                  logistic(x), node("Softplus", {x}));
ENCODING_FUNCTION(Silu, logistic(x) * x, logistic(x) + y * (1 - logistic(x)),
                  node("Mul", {x, node("Sigmoid", {x})}));

/// The nodes are in the order in which ONNX Runtime recognises a GELU.
inline OnnxValue gelu_nodes(OnnxNodes& node, OnnxValue x) {
  const OnnxValue curve = node("Erf", {node("Div", {x, node.real(1.41421356F)})});
  return node("Mul", {node("Mul", {x, node("Add", {curve, node.real(1)})}), node.real(0.5F)});
}
ENCODING_FUNCTION(Gelu, Normal<W>{x}.gelu(), Normal<W>{x}.gelu_slope(), gelu_nodes(node, x));

#undef ENCODING_FUNCTION

struct Clamp {
  float low;
  float high;

  template <int W>
  ENCODING_KERNEL Pack<W> operator()(Pack<W> x) const {
    return where_greater(x, high, high, where_greater(low, x, low, x));
  }
  template <int W>
  [[nodiscard]] ENCODING_KERNEL Pack<W> backward(Pack<W> x, Pack<W> seed) const {
    return where_equal((*this)(x), x, seed, 0);
  }
  [[nodiscard]] OnnxValue to_onnx(OnnxNodes& node, OnnxValue x) const {
    return node("Clip", {x, node.real(low), node.real(high)});
  }
};

// A function of two inputs `a` and `b`, by its value, its node, and each input's gradient with what
// that reads.
// NOLINTBEGIN(bugprone-macro-parentheses): the first argument is a type
#define ENCODING_FUNCTION(Type, value, onnx_type, of_a, a_reads, of_b, b_reads)       \
  struct Type {                                                                       \
    static constexpr Reads first_reads = Reads::a_reads;                              \
    static constexpr Reads second_reads = Reads::b_reads;                             \
    template <int W>                                                                  \
    ENCODING_KERNEL static Pack<W> of(Pack<W> a, Pack<W> b) {                         \
      return value;                                                                   \
    }                                                                                 \
    template <int W>                                                                  \
    ENCODING_KERNEL static Terms<W, 2> backward(Pack<W> a, Pack<W> b, Pack<W> seed) { \
      [[maybe_unused]] const Pack<W> y = of(a, b);                                    \
      return {{of_a, of_b}};                                                          \
    }                                                                                 \
    static OnnxValue to_onnx(OnnxNodes& node, OnnxValue a, OnnxValue b) {             \
      return node(onnx_type, {a, b});                                                 \
    }                                                                                 \
  }
// NOLINTEND(bugprone-macro-parentheses)

/// The share of a maximum's gradient that `a` gets. Equal inputs get half each, as in PyTorch.
template <int W>
ENCODING_KERNEL Pack<W> share_of_greater(Pack<W> a, Pack<W> b, Pack<W> seed) {
  return where_equal(a, b, seed * 0.5F, where_greater(a, b, seed, 0));
}

ENCODING_FUNCTION(Add, a + b, "Add", seed, nothing, seed, nothing);
ENCODING_FUNCTION(Subtract, a - b, "Sub", seed, nothing, -seed, nothing);
ENCODING_FUNCTION(Multiply, (a * b), "Mul", (seed * b), second, (seed * a), first);
ENCODING_FUNCTION(Divide, a / b, "Div", seed / b, second, -seed / b * y, both);
// A NaN in either input comes through.
ENCODING_FUNCTION(Maximum, where_equal(a, a, max(a, b), a), "Max", share_of_greater(a, b, seed),
                  both, share_of_greater(b, a, seed), both);
ENCODING_FUNCTION(Minimum, where_equal(a, a, where_greater(b, a, a, b), a), "Min",
                  share_of_greater(b, a, seed), both, share_of_greater(a, b, seed), both);
ENCODING_FUNCTION(Power, power(a, b), "Pow", where_equal(b, 0, 0, power(a, b - 1) * b * seed), both,
                  where_equal(a, 0, 0, a.logarithm() * y * seed), both);

#undef ENCODING_FUNCTION

// Comparisons give 1 or 0, and no gradient.

inline OnnxValue as_number(OnnxNodes& node, OnnxValue condition) {
  return node("Cast", {condition}, {{"to", static_cast<Index>(onnx::DataType::float32)}});
}

struct Greater {
  template <int W>
  ENCODING_KERNEL static Pack<W> of(Pack<W> a, Pack<W> b) {
    return where_greater(a, b, 1, 0);
  }
  static OnnxValue to_onnx(OnnxNodes& node, OnnxValue a, OnnxValue b) {
    return as_number(node, node("Greater", {a, b}));
  }
};

struct AtLeast {
  template <int W>
  ENCODING_KERNEL static Pack<W> of(Pack<W> a, Pack<W> b) {
    return where_equal(a, b, 1, where_greater(a, b, 1, 0));
  }
  static OnnxValue to_onnx(OnnxNodes& node, OnnxValue a, OnnxValue b) {
    return as_number(node, node("GreaterOrEqual", {a, b}));
  }
};

struct Equal {
  template <int W>
  ENCODING_KERNEL static Pack<W> of(Pack<W> a, Pack<W> b) {
    return where_equal(a, b, 1, 0);
  }
  static OnnxValue to_onnx(OnnxNodes& node, OnnxValue a, OnnxValue b) {
    return as_number(node, node("Equal", {a, b}));
  }
};

}  // namespace functions
}  // namespace encoding::detail
