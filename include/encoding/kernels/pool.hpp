#pragma once

#include <cmath>

#include "encoding/core/shape.hpp"
#include "encoding/core/view.hpp"

namespace encoding::detail {

/// Positions [begin, end) on one axis.
struct Range {
  int begin;
  int end;

  [[nodiscard]] ENCODING_KERNEL int length() const { return end - begin; }
};

/// The windows of a pool along one axis.
struct PoolAxis {
  int inputs;
  int outputs;
  int kernel;
  int stride;
  int padding;
  bool count_padding;

  [[nodiscard]] ENCODING_KERNEL int start(int output) const { return output * stride - padding; }
  [[nodiscard]] ENCODING_KERNEL Range window(int output) const {
    return {max_of(start(output), 0), min_of(start(output) + kernel, inputs)};
  }
  /// The outputs whose windows hold the input.
  [[nodiscard]] ENCODING_KERNEL Range readers(int input) const {
    const int padded = input + padding;
    return {padded < kernel ? 0 : (padded - kernel) / stride + 1,
            min_of(padded / stride + 1, outputs)};
  }
  [[nodiscard]] ENCODING_KERNEL int divisor(int output) const {
    return count_padding ? min_of(kernel, inputs + padding - start(output))
                         : window(output).length();
  }
};

/// Windows that cover an axis evenly, and overlap where the outputs do not divide the inputs.
struct AdaptiveAxis {
  int inputs;
  int outputs;

  [[nodiscard]] ENCODING_KERNEL Range window(int output) const {
    return cover(output, inputs, outputs);
  }
  [[nodiscard]] ENCODING_KERNEL Range readers(int input) const {
    return cover(input, outputs, inputs);
  }
  [[nodiscard]] ENCODING_KERNEL int divisor(int output) const { return window(output).length(); }

 private:
  /// Those of `positions` that one of `cells` overlaps.
  ENCODING_KERNEL static Range cover(int cell, int positions, int cells) {
    if (positions == cells) return {cell, cell + 1};
    return {cell * positions / cells, ((cell + 1) * positions + cells - 1) / cells};
  }
};

/// Calls `visit(row, y, x)` for each pixel of a rectangle in one image of `shape`.
template <class F>
ENCODING_KERNEL void for_pixels(const Shape& shape, Index image, Range ys, Range xs, F visit) {
  for (int y = ys.begin; y < ys.end; ++y) {
    for (int x = xs.begin; x < xs.end; ++x) visit(shape.row(image, y, x), y, x);
  }
}

/// `Axis` has `window`, `readers` and `divisor`, as PoolAxis does.
template <class Axis>
struct AveragePool {
  Source x;
  Sink y;
  Shape input;
  Axis vertical;
  Axis horizontal;

  template <int W>
  ENCODING_KERNEL void operator()(Site<W> at) const {
    const int oy = static_cast<int>(at.y);
    const int ox = static_cast<int>(at.x);
    Pack<W> sum = 0;
    for_pixels(input, at.image, vertical.window(oy), horizontal.window(ox),
               [&](Index row, int, int) { sum += x.load(at, row); });
    y.store(at, sum * (1 / static_cast<float>(vertical.divisor(oy) * horizontal.divisor(ox))));
  }
};

template <class Axis>
struct AveragePoolBackward {
  Source dy;
  Sink dx;
  Shape output;
  Axis vertical;
  Axis horizontal;

  template <int W>
  ENCODING_KERNEL void operator()(Site<W> at) const {
    Pack<W> sum = 0;
    for_pixels(output, at.image, vertical.readers(static_cast<int>(at.y)),
               horizontal.readers(static_cast<int>(at.x)), [&](Index row, int oy, int ox) {
                 const auto area =
                     static_cast<float>(vertical.divisor(oy) * horizontal.divisor(ox));
                 sum += dy.load(at, row) * (1 / area);
               });
    dx.store(at, sum);
  }
};

/// The number of an input within the window of an output.
ENCODING_KERNEL float window_tap(const PoolAxis& vertical, const PoolAxis& horizontal, int oy,
                                 int ox, int iy, int ix) {
  return static_cast<float>((iy - vertical.start(oy)) * horizontal.kernel + ix -
                            horizontal.start(ox));
}

/// Max pooling. The first of equal values wins, and NaN spreads, as in PyTorch.
struct MaxPool {
  Source x;
  Sink y;
  Sink winners;  // optional
  Shape input;
  PoolAxis vertical;
  PoolAxis horizontal;

  template <int W>
  ENCODING_KERNEL void operator()(Site<W> at) const {
    const int oy = static_cast<int>(at.y);
    const int ox = static_cast<int>(at.x);
    const Range ys = vertical.window(oy);
    const Range xs = horizontal.window(ox);
    Pack<W> best = -HUGE_VALF;
    Pack<W> winner = window_tap(vertical, horizontal, oy, ox, ys.begin, xs.begin);
    for_pixels(input, at.image, ys, xs, [&](Index row, int iy, int ix) {
      const Pack<W> value = x.load(at, row);
      winner = where_greater(value, best, window_tap(vertical, horizontal, oy, ox, iy, ix), winner);
      best = where_equal(value, value, max(value, best), value);
    });
    y.store(at, best);
    if (winners) winners.store(at, winner);
  }
};

struct MaxPoolBackward {
  Source dy;
  Source winners;
  Sink dx;
  Shape output;
  PoolAxis vertical;
  PoolAxis horizontal;

  template <int W>
  ENCODING_KERNEL void operator()(Site<W> at) const {
    const int iy = static_cast<int>(at.y);
    const int ix = static_cast<int>(at.x);
    Pack<W> sum = 0;
    for_pixels(output, at.image, vertical.readers(iy), horizontal.readers(ix),
               [&](Index row, int oy, int ox) {
                 const float tap = window_tap(vertical, horizontal, oy, ox, iy, ix);
                 sum += where_equal(winners.load(at, row), tap, dy.load(at, row), 0);
               });
    dx.store(at, sum);
  }
};

}  // namespace encoding::detail
