#pragma once

#include <concepts>
#include <type_traits>

#include "encoding/core/pack.hpp"
#include "encoding/core/portable.hpp"

namespace encoding {

/// A function of one number that can run in the kernel before it. `backward(x, gradient)` gives the
/// gradient of its input x. `Activate` makes one from an expression.
template <class A>
concept ActivationFunction =
    std::is_trivially_copyable_v<A> && requires(const A activation, Pack<1> x) {
      { activation(x) } -> std::same_as<Pack<1>>;
      { activation.backward(x, x) } -> std::same_as<Pack<1>>;
    };

/// The identity, ReLU and leaky ReLU as one `ActivationFunction`: x above zero, `slope` * x below.
/// cuDNN and oneDNN can run it too, and its gradient needs only its output.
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

namespace detail {

/// Any activation but a slope. Its gradient needs its input.
template <class A>
concept Curve = ActivationFunction<A> && !std::same_as<A, Activation>;

template <ActivationFunction A>
ENCODING_KERNEL constexpr bool is_identity([[maybe_unused]] const A& activation) {
  if constexpr (Curve<A>) {
    return false;
  } else {
    return activation.is_identity();
  }
}

/// A curve on the host, behind a pointer, so that the CPU's convolutions compile once for all.
struct RowActivation {
  const void* function = nullptr;
  void (*apply)(const void* function, float* values, Index count) = nullptr;

  /// The activation must outlive the result. Rows are whole packs of W.
  template <int W, ActivationFunction A>
  static RowActivation of(const A& activation) {
    return {&activation, [](const void* self, float* values, Index count) {
              const A own = *static_cast<const A*>(self);
              for (Index i = 0; i < count; i += W) own(Pack<W>::load(values + i)).store(values + i);
            }};
  }
  explicit operator bool() const { return apply != nullptr; }
  void operator()(float* values, Index count) const { apply(function, values, count); }
};

}  // namespace detail
}  // namespace encoding
