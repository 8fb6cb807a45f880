#pragma once

#include <any>

#include "encoding/core/activation.hpp"
#include "encoding/core/shape.hpp"
#include "encoding/core/view.hpp"

namespace encoding {

/// A two-dimensional convolution, as a back end is asked for it.
struct Convolution {
  Shape input{};
  Index out_channels = 0;
  Index kernel = 1;
  Index stride = 1;
  Index padding = 0;
  Index dilation = 1;
  Index groups = 1;

  [[nodiscard]] constexpr Index span() const { return dilation * (kernel - 1) + 1; }
  [[nodiscard]] constexpr Shape output() const {
    return {input.batch, (input.height + 2 * padding - span()) / stride + 1,
            (input.width + 2 * padding - span()) / stride + 1, out_channels};
  }
  [[nodiscard]] constexpr Shape weights() const {
    return {out_channels, kernel, kernel, input.channels / groups};
  }
  /// The floating-point operations of one pass, by the definition.
  [[nodiscard]] constexpr double flop() const {
    return 2.0 * static_cast<double>(output().rows()) * static_cast<double>(weights().count());
  }
  friend constexpr bool operator==(const Convolution&, const Convolution&) = default;
};

/// Where a back end may keep its own form of weights that do not change between calls.
/// The owner empties it when they do.
using PackedWeights = std::any;

/// What a forward convolution does to its result before it stores it, in this order.
struct ConvolutionTail {
  const float* bias = nullptr;
  Source residual{};
  Activation activation{};
  detail::RowActivation curve{};  ///< only where the back end's `runs_curves` says so
};

}  // namespace encoding
