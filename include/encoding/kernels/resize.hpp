#pragma once

#include <cmath>

#include "encoding/core/shape.hpp"
#include "encoding/core/view.hpp"

namespace encoding::detail {

/// The two inputs that an output blends, and the second one's weight.
struct Blend {
  Index low;
  Index high;
  float fraction;

  [[nodiscard]] ENCODING_KERNEL float weight_of(Index input) const {
    return (input == low ? 1 - fraction : 0) + (input == high ? fraction : 0);
  }
};

/// Linear interpolation along one axis.
struct LinearAxis {
  Index inputs;
  Index outputs;
  float step;
  float origin;

  static LinearAxis between(Index inputs, Index outputs, bool align_corners) {
    const auto in = static_cast<float>(inputs);
    const auto out = static_cast<float>(outputs);
    if (align_corners) return {inputs, outputs, outputs > 1 ? (in - 1) / (out - 1) : 0, 0};
    return {inputs, outputs, in / out, 0.5F * in / out - 0.5F};
  }

  [[nodiscard]] ENCODING_KERNEL Blend blend(Index output) const {
    // An explicit fma rounds alike in every kernel, so that they agree on `low`.
    const float position = max_of(fmaf(step, static_cast<float>(output), origin), 0.0F);
    const Index low = min_of(static_cast<Index>(position), inputs - 1);
    return {low, min_of(low + 1, inputs - 1), position - static_cast<float>(low)};
  }

  /// The first output whose `low` is the input or a later one; `outputs` if there is none.
  [[nodiscard]] ENCODING_KERNEL Index first_output(Index input) const {
    if (input <= 0) return 0;
    if (input >= inputs || step == 0) return outputs;
    const auto estimate = static_cast<Index>((static_cast<float>(input) - origin) / step);
    Index output = min_of(max_of<Index>(estimate - 1, 0), outputs);
    while (output < outputs && blend(output).low < input) ++output;
    return output;
  }
};

template <int W>
ENCODING_KERNEL Pack<W> lerp(Pack<W> low, Pack<W> high, float fraction) {
  return low * (1 - fraction) + high * fraction;
}

/// The four input rows around an output pixel.
struct Corners {
  Index top;
  Index bottom;
  Blend horizontal;
  float fraction;
  bool is_one_pixel;  // nothing is resized, and `top` is the pixel's own row

  template <int W>
  [[nodiscard]] ENCODING_KERNEL Pack<W> sample(const Source& x, Index channel) const {
    if (is_one_pixel) return x.load<W>(top, channel);
    return lerp(along<W>(x, top, channel), along<W>(x, bottom, channel), fraction);
  }

 private:
  template <int W>
  [[nodiscard]] ENCODING_KERNEL Pack<W> along(const Source& x, Index line, Index channel) const {
    return lerp(x.load<W>(line + horizontal.low, channel),
                x.load<W>(line + horizontal.high, channel), horizontal.fraction);
  }
};

/// Bilinear interpolation from one map size to another.
struct Bilinear {
  LinearAxis vertical;
  LinearAxis horizontal;

  static Bilinear between(Size input, Size output, bool align_corners) {
    return {LinearAxis::between(input.height, output.height, align_corners),
            LinearAxis::between(input.width, output.width, align_corners)};
  }
  [[nodiscard]] ENCODING_KERNEL bool keeps_size() const {
    return vertical.inputs == vertical.outputs && horizontal.inputs == horizontal.outputs;
  }
  [[nodiscard]] ENCODING_KERNEL Index input_row(Index image, Index y, Index x) const {
    return (image * vertical.inputs + y) * horizontal.inputs + x;
  }
  [[nodiscard]] ENCODING_KERNEL Index output_row(Index image, Index y, Index x) const {
    return (image * vertical.outputs + y) * horizontal.outputs + x;
  }
  [[nodiscard]] ENCODING_KERNEL Corners corners(Index image, Index y, Index x) const {
    if (keeps_size()) return {input_row(image, y, x), 0, {0, 0, 0}, 0, true};
    const Blend rows = vertical.blend(y);
    return {input_row(image, rows.low, 0), input_row(image, rows.high, 0), horizontal.blend(x),
            rows.fraction, false};
  }
};

struct Resize {
  Source x;
  Sink y;
  Bilinear grid;

  template <int W>
  ENCODING_KERNEL void operator()(Site<W> at) const {
    y.store(at, grid.corners(at.image, at.y, at.x).template sample<W>(x, at.channel));
  }
};

/// Each input gathers from the outputs that blend it, so no two calls write one place.
struct ResizeBackward {
  Source dy;
  Sink dx;
  Bilinear grid;

  template <int W>
  ENCODING_KERNEL void operator()(Site<W> at) const {
    const Index left = grid.horizontal.first_output(at.x - 1);
    const Index right = grid.horizontal.first_output(at.x + 1);
    const Index bottom = grid.vertical.first_output(at.y + 1);
    Pack<W> sum = 0;
    for (Index y = grid.vertical.first_output(at.y - 1); y < bottom; ++y) {
      Pack<W> line = 0;
      for (Index x = left; x < right; ++x) {
        line +=
            dy.load(at, grid.output_row(at.image, y, x)) * grid.horizontal.blend(x).weight_of(at.x);
      }
      sum += line * grid.vertical.blend(y).weight_of(at.y);
    }
    dx.store(at, sum);
  }
};

}  // namespace encoding::detail
