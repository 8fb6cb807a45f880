#pragma once

// A 3x3 convolution of each channel by itself. Its weights are nine rows of channels, one for each
// tap.

#include "encoding/core/shape.hpp"
#include "encoding/core/view.hpp"

namespace encoding::detail {

struct DepthwiseGrid {
  Shape input;
  Shape output;
  int stride;
  int padding;
  int dilation;

  /// Calls `visit(tap, row)` for the inputs that an output reads.
  template <int W, class Visit>
  ENCODING_KERNEL void for_inputs(Site<W> at, Visit visit) const {
    ENCODING_UNROLL
    for (int ky = 0; ky < 3; ++ky) {
      const Index y = at.y * stride - padding + ky * dilation;
      if (y < 0 || y >= input.height) continue;
      ENCODING_UNROLL
      for (int kx = 0; kx < 3; ++kx) {
        const Index x = at.x * stride - padding + kx * dilation;
        if (x >= 0 && x < input.width) visit(3 * ky + kx, input.row(at.image, y, x));
      }
    }
  }

  /// The output that reads an input with its tap k, along one axis; negative if there is none.
  [[nodiscard]] ENCODING_KERNEL int reader(Index position, int k, Index outputs) const {
    const int start = static_cast<int>(position) + padding - k * dilation;
    const int own = stride == 1 ? start : start / stride;
    return own * stride == start && own < outputs ? own : -1;
  }
};

struct Depthwise {
  Source x;
  const float* taps;
  Sink y;
  DepthwiseGrid grid;

  [[nodiscard]] static int streams() { return 2; }
  template <int W>
  ENCODING_KERNEL void operator()(Site<W> at) const {
    Pack<W> sum = 0;
    grid.for_inputs(at, [&](int tap, Index row) {
      sum += x.load(at, row) * at.load(taps + tap * grid.input.channels);
    });
    y.store(at, sum);
  }
};

struct DepthwiseInputGradient {
  Source dy;
  const float* taps;
  Sink dx;
  DepthwiseGrid grid;

  [[nodiscard]] static int streams() { return 2; }
  template <int W>
  ENCODING_KERNEL void operator()(Site<W> at) const {
    Pack<W> sum = 0;
    ENCODING_UNROLL
    for (int ky = 0; ky < 3; ++ky) {
      const int y = grid.reader(at.y, ky, grid.output.height);
      if (y < 0) continue;
      ENCODING_UNROLL
      for (int kx = 0; kx < 3; ++kx) {
        const int x = grid.reader(at.x, kx, grid.output.width);
        if (x < 0) continue;
        sum += dy.load(at, grid.output.row(at.image, y, x)) *
               at.load(taps + (3 * ky + kx) * grid.input.channels);
      }
    }
    dx.store(at, sum);
  }
};

struct DepthwiseTapGradient {
  Source x;
  Source dy;
  DepthwiseGrid grid;

  [[nodiscard]] static int streams() { return 2; }
  template <int W>
  ENCODING_KERNEL Terms<W, 9> operator()(Site<W> at) const {
    const Pack<W> gradient = dy.load(at);
    Terms<W, 9> terms{{0, 0, 0, 0, 0, 0, 0, 0, 0}};
    grid.for_inputs(at,
                    [&](int tap, Index row) { terms.values[tap] = x.load(at, row) * gradient; });
    return terms;
  }
};

}  // namespace encoding::detail
