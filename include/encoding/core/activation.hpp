#pragma once

#include "encoding/core/pack.hpp"
#include "encoding/core/portable.hpp"

namespace encoding {

/// A function that fuses into the kernel before it: x above zero, `slope` * x below.
struct Activation {
  float slope = 1;

  static constexpr Activation relu() { return {0}; }
  static constexpr Activation leaky_relu(float negative_slope = 0.01F) { return {negative_slope}; }

  [[nodiscard]] ENCODING_KERNEL constexpr bool is_identity() const { return slope == 1; }

  template <int W>
  ENCODING_KERNEL Pack<W> operator()(Pack<W> x) const {
    return where_greater(x, 0, x, x * slope);
  }
  /// The gradient of the activation's input. `sign` may be the input or the output, as they have
  /// the same sign.
  template <int W>
  [[nodiscard]] ENCODING_KERNEL Pack<W> backward(Pack<W> sign, Pack<W> gradient) const {
    return where_greater(sign, 0, gradient, gradient * slope);
  }
};

}  // namespace encoding
