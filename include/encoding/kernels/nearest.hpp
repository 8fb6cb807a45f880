#pragma once

#include "encoding/core/shape.hpp"
#include "encoding/core/view.hpp"

namespace encoding::detail {

/// PyTorch's `nearest` along one axis: the input at or before an output's own place.
struct NearestAxis {
  Index inputs;
  Index outputs;
  float step;

  static NearestAxis between(Index inputs, Index outputs) {
    return {inputs, outputs, static_cast<float>(inputs) / static_cast<float>(outputs)};
  }

  [[nodiscard]] ENCODING_KERNEL Index input_of(Index output) const {
    if (outputs == 2 * inputs) return output / 2;
    return min_of(static_cast<Index>(static_cast<float>(output) * step), inputs - 1);
  }
  /// The first output that reads the input or a later one; `outputs` if there is none.
  [[nodiscard]] ENCODING_KERNEL Index first_output(Index input) const {
    if (outputs == 2 * inputs) return 2 * input;
    if (input >= inputs) return outputs;
    const auto estimate = static_cast<Index>(static_cast<float>(input) / step);
    Index output = min_of(max_of<Index>(estimate - 1, 0), outputs);
    while (output < outputs && input_of(output) < input) ++output;
    return output;
  }
};

struct NearestGrid {
  NearestAxis vertical;
  NearestAxis horizontal;

  static NearestGrid between(Size input, Size output) {
    return {NearestAxis::between(input.height, output.height),
            NearestAxis::between(input.width, output.width)};
  }
};

struct ResizeNearest {
  Source x;
  Sink y;
  NearestGrid grid;

  template <int W>
  ENCODING_KERNEL void operator()(Site<W> at) const {
    const Index line = at.image * grid.vertical.inputs + grid.vertical.input_of(at.y);
    y.store(at, x.load(at, line * grid.horizontal.inputs + grid.horizontal.input_of(at.x)));
  }
};

/// Each input gathers from the outputs that read it, so no two calls write one place.
struct ResizeNearestBackward {
  Source dy;
  Sink dx;
  NearestGrid grid;

  template <int W>
  ENCODING_KERNEL void operator()(Site<W> at) const {
    const Index left = grid.horizontal.first_output(at.x);
    const Index right = grid.horizontal.first_output(at.x + 1);
    const Index bottom = grid.vertical.first_output(at.y + 1);
    Pack<W> sum = 0;
    for (Index y = grid.vertical.first_output(at.y); y < bottom; ++y) {
      const Index line = (at.image * grid.vertical.outputs + y) * grid.horizontal.outputs;
      for (Index x = left; x < right; ++x) sum += dy.load(at, line + x);
    }
    dx.store(at, sum);
  }
};

}  // namespace encoding::detail
