#pragma once

// The kernels that run a formula, and its gradient, over tensors that broadcast.

#include "encoding/core/shape.hpp"
#include "encoding/kernels/formula.hpp"

namespace encoding::detail {

/// A tensor that repeats along each of its sides of length 1. An absent one reads as zeros.
struct Broadcast {
  Source source{};
  Index image_rows = 0;  // from one image to the next, and likewise below
  Index line_rows = 0;
  Index pixel_rows = 0;
  bool has_channels = false;

  static Broadcast of(Source source, const Shape& shape) {
    return {source, shape.batch == 1 ? 0 : shape.size().area(), shape.height == 1 ? 0 : shape.width,
            shape.width == 1 ? 0 : 1, shape.channels != 1};
  }

  template <int W>
  [[nodiscard]] ENCODING_KERNEL Pack<W> load(Site<W> at) const {
    const Index row = at.image * image_rows + at.y * line_rows + at.x * pixel_rows;
    if (!source) return 0;
    return has_channels ? source.load<W>(row, at.channel) : Pack<W>(source.load<1>(row, 0)[0]);
  }
};

// NOLINTBEGIN(modernize-avoid-c-arrays): std::array's members are host functions
/// A formula with its inputs.
template <Formula F>
struct BoundFormula {
  F formula;
  Broadcast inputs[F::inputs]{};

  template <int W>
  [[nodiscard]] ENCODING_KERNEL auto forward(Site<W> at) const {
    Terms<W, F::inputs> in;
    ENCODING_UNROLL
    for (int i = 0; i < F::inputs; ++i) in.values[i] = inputs[i].load(at);
    return formula.forward(in.values);
  }
  template <int W>
  [[nodiscard]] ENCODING_KERNEL Pack<W> load(Site<W> at) const {
    return forward(at).value;
  }
};

template <Formula F>
struct Compute {
  BoundFormula<F> x;
  Sink y;

  template <int W>
  ENCODING_KERNEL void operator()(Site<W> at) const {
    y.store(at, x.load(at));
  }
};

/// Stores the gradient of each input that has a sink, and returns all of them, so that `sum_rows`
/// adds up those of the inputs that repeat over the pixels.
template <Formula F>
struct ComputeGradientSums {
  static constexpr bool many_values = F::inputs > 4;

  BoundFormula<F> x;
  Broadcast dy;
  float factor;
  Sink dx[F::inputs]{};

  template <int W>
  ENCODING_KERNEL Terms<W, F::inputs> operator()(Site<W> at) const {
    Terms<W, F::inputs> gradients;
    x.formula.backward(x.forward(at), dy.load(at) * factor, gradients.values);
    ENCODING_UNROLL
    for (int i = 0; i < F::inputs; ++i) {
      if (dx[i]) dx[i].store(at, gradients.values[i]);
    }
    return gradients;
  }
};
// NOLINTEND(modernize-avoid-c-arrays)

/// The same where nothing is summed.
template <Formula F>
struct ComputeGradient {
  static constexpr bool many_values = ComputeGradientSums<F>::many_values;

  ComputeGradientSums<F> gradients;

  template <int W>
  ENCODING_KERNEL void operator()(Site<W> at) const {
    gradients(at);
  }
};

}  // namespace encoding::detail
