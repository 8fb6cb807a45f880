#pragma once

#include "encoding/core/view.hpp"

namespace encoding::detail {

/// A convolution's windows along one axis.
struct TapAxis {
  int inputs;
  int stride;
  int padding;
  int dilation;
  int span;

  /// The taps inside the image. As in PyTorch-Encoding, one more is counted in some windows that
  /// both borders clip: trained weights expect it.
  [[nodiscard]] ENCODING_KERNEL int taps(Index output) const {
    const int start = static_cast<int>(output) * stride - padding;
    const int length = min_of(start + span, inputs) - max_of(start, 0);
    return max_of(length - 1, 0) / dilation + 1;
  }
};

/// Rescales the outputs whose windows reach into the padding, for a rectified convolution, forward
/// and backward.
struct RectifyBorders {
  Source from;
  Sink to;
  TapAxis vertical;
  TapAxis horizontal;
  float numerator;

  [[nodiscard]] static int streams() { return 2; }
  template <int W>
  ENCODING_KERNEL void operator()(Site<W> at) const {
    const auto taps = static_cast<float>(vertical.taps(at.y) * horizontal.taps(at.x));
    to.store(at, from.load(at) * (numerator / taps));
  }
};

}  // namespace encoding::detail
