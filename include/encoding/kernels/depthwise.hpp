#pragma once

// A convolution of each channel by itself. Its weights are a row of channels for each tap.
//
// One call takes a strip of outputs along a line, so that each input is loaded once for all the
// taps that read it. `K` and `S` are the kernel size and the stride, which lets those loops unroll
// into registers. A `K` of 0 serves any convolution, one output at a time.
//
// A CPU does not foresee loads and stores that are a pixel apart, so a strip prefetches the next.

#include <cstdint>

#include "encoding/core/shape.hpp"
#include "encoding/core/view.hpp"

namespace encoding::detail {

inline constexpr int largest_depthwise_kernel = 7;

struct DepthwiseGrid {
  Shape input;
  Shape output;
  int kernel;
  int stride;
  int padding;
  int dilation;

  /// The input that tap k of an output reads, along either axis.
  [[nodiscard]] ENCODING_KERNEL Index source(Index position, int k) const {
    return position * stride - padding + k * dilation;
  }
  /// The output that reads an input with its tap k, along one axis; negative if there is none.
  [[nodiscard]] ENCODING_KERNEL int reader(Index position, int k, Index outputs) const {
    const int start = static_cast<int>(position) + padding - k * dilation;
    const int own = stride == 1 ? start : start / stride;
    return own * stride == start && own < outputs ? own : -1;
  }
};

/// How a line is cut into strips. The outputs of a strip lie one dilation apart, so that they
/// share inputs. A stride above 1 has no dilation.
template <int K, int S>
struct Strips {
  static constexpr int outputs = K == 0 ? 1 : 8 / S;
  static constexpr int inputs = (outputs - 1) * S + K;

  static Index in_line(const DepthwiseGrid& grid) {
    if (K == 0) return grid.output.width;
    return ceil_div(grid.output.width, Index{outputs} * grid.dilation) * grid.dilation;
  }
  ENCODING_KERNEL static Index first_output(const DepthwiseGrid& grid, Index strip) {
    if (K == 0 || grid.dilation == 1) return strip * outputs;
    return strip / grid.dilation * grid.dilation * outputs + strip % grid.dilation;
  }
  /// Whether the strip's input j meets one of its outputs through tap k: output (j - k) / S.
  ENCODING_KERNEL static constexpr bool meets(int j, int k) {
    return j >= k && (j - k) % S == 0 && (j - k) / S < outputs;
  }
};

ENCODING_KERNEL bool is_within(Index position, Index length) {
  return static_cast<std::uint64_t>(position) < static_cast<std::uint64_t>(length);
}

/// One line of a tensor whose element type is known, from some channel on.
template <class Element>
struct Line {
  const Element* first;
  Index stride;

  ENCODING_KERNEL Line(const Source& rows, Index row, Index channel)
      : first(static_cast<const Element*>(rows.data) + row * rows.stride + channel),
        stride(rows.stride) {}

  ENCODING_KERNEL void prefetch(Index x) const {
    constexpr auto type = sizeof(Element) == 2 ? ElementType::bfloat16 : ElementType::float32;
    Source{first, stride, type}.prefetch(x, 0);
  }
  template <int W>
  [[nodiscard]] ENCODING_KERNEL Pack<W> load(Index x) const {
    if constexpr (sizeof(Element) == 2) {
      return Pack<W>::load_bfloat16(first + x * stride);
    } else {
      return Pack<W>::load(first + x * stride);
    }
  }
};

/// The launch has a pixel for each strip. At stride 1 it is the data gradient too, with the taps in
/// reverse.
template <int K, int S>
struct Depthwise {
  using Cut = Strips<K, S>;
  static constexpr bool many_values = true;

  Source x;
  const float* taps;
  const float* bias;  // optional
  Sink y;
  DepthwiseGrid grid;

  template <int W>
  ENCODING_KERNEL void operator()(Site<W> at) const {
    const Index first = Cut::first_output(grid, at.x);
    if constexpr (K == 0 || W == 1) {
      for (int i = 0; i < Cut::outputs; ++i) one_output(at, first + i * grid.dilation);
    } else if (x.type == ElementType::bfloat16) {
      strip<std::uint16_t>(at, first);
    } else {
      strip<float>(at, first);
    }
  }

 private:
  template <int W>
  ENCODING_KERNEL void one_output(Site<W> at, Index column) const {
    if (column >= grid.output.width) return;
    Pack<W> sum = bias != nullptr ? at.load(bias) : 0;
    for (int ky = 0; ky < grid.kernel; ++ky) {
      const Index line = grid.source(at.y, ky);
      for (int kx = 0; kx < grid.kernel && is_within(line, grid.input.height); ++kx) {
        const Index from = grid.source(column, kx);
        if (!is_within(from, grid.input.width)) continue;
        sum += x.load(at, grid.input.row(at.image, line, from)) *
               at.load(taps + (ky * grid.kernel + kx) * grid.input.channels);
      }
    }
    y.store(grid.output.row(at.image, at.y, column), at.channel, sum);
  }

  template <class Element, int W>
  ENCODING_KERNEL void strip(Site<W> at, Index first) const {
    Terms<W, Cut::outputs> sums;
    const Pack<W> start = bias != nullptr ? at.load(bias) : 0;
    ENCODING_UNROLL
    for (int i = 0; i < Cut::outputs; ++i) sums.values[i] = start;
    ENCODING_ROLLED
    for (int ky = 0; ky < K; ++ky) {
      const Index line = grid.source(at.y, ky);
      if (!is_within(line, grid.input.height)) continue;
      Terms<W, K> weights;
      ENCODING_UNROLL
      for (int k = 0; k < K; ++k) {
        weights.values[k] = at.load(taps + (ky * K + k) * grid.input.channels).in_register();
      }
      const Line<Element> inputs(x, grid.input.row(at.image, line, 0), at.channel);
      ENCODING_UNROLL
      for (int j = 0; j < Cut::inputs; ++j) {
        const Index from = grid.source(first, j);
        if (!is_within(from, grid.input.width)) continue;
        const Pack<W> value = inputs.template load<W>(from).in_register();
        // The other lines and columns are those that earlier strips have read.
        if (ky >= K - S && j >= K - S) inputs.prefetch(from + Cut::outputs * S);
        ENCODING_UNROLL
        for (int k = 0; k < K; ++k) {
          if (Cut::meets(j, k)) sums.values[(j - k) / S] += value * weights.values[k];
        }
      }
    }
    ENCODING_UNROLL
    for (int i = 0; i < Cut::outputs; ++i) {
      const Index column = first + i * grid.dilation;
      if (column >= grid.output.width) break;
      const Index row = grid.output.row(at.image, at.y, column);
      y.store(row, at.channel, sums.values[i]);
      y.source().prefetch(row + Cut::outputs, at.channel);
    }
  }
};

/// The data gradient at a stride above 1. With a `K`, the stride is 2, and the launch has a pixel
/// for each strip of eight inputs. Strips start where tap 0 of an output does.
template <int K>
struct DepthwiseInputGradient {
  static constexpr int inputs = K == 0 ? 1 : 8;
  static constexpr bool many_values = true;

  Source dy;
  const float* taps;
  Sink dx;
  DepthwiseGrid grid;

  static Index strips_in_line(const DepthwiseGrid& grid) {
    return K == 0 ? grid.input.width : ceil_div(grid.input.width + grid.padding % 2, inputs);
  }

  template <int W>
  ENCODING_KERNEL void operator()(Site<W> at) const {
    const Index first = K == 0 ? at.x : at.x * inputs - grid.padding % 2;
    Terms<W, inputs> sums;
    ENCODING_UNROLL
    for (int i = 0; i < inputs; ++i) sums.values[i] = 0;
    ENCODING_ROLLED
    for (int ky = 0; ky < grid.kernel; ++ky) {
      const int line = reader(at.y, ky);
      if (line >= 0) add_line(at, first, ky, grid.output.row(at.image, line, 0), sums);
    }
    ENCODING_UNROLL
    for (int i = 0; i < inputs; ++i) {
      if (!is_within(first + i, grid.input.width)) continue;
      const Index row = grid.input.row(at.image, at.y, first + i);
      dx.store(row, at.channel, sums.values[i]);
      dx.source().prefetch(row + inputs, at.channel);
    }
  }

 private:
  [[nodiscard]] ENCODING_KERNEL int reader(Index line, int ky) const {
    if (K == 0) return grid.reader(line, ky, grid.output.height);
    const int start = static_cast<int>(line) + grid.padding - ky;
    return start % 2 == 0 && start / 2 < grid.output.height ? start / 2 : -1;
  }

  template <int W>
  ENCODING_KERNEL void add_line(Site<W> at, Index first, int ky, Index row,
                                Terms<W, inputs>& sums) const {
    const float* const own = taps + ky * grid.kernel * grid.input.channels;
    if constexpr (K == 0) {
      for (int k = 0; k < grid.kernel; ++k) {
        const int column = grid.reader(first, k, grid.output.width);
        if (column < 0) continue;
        sums.values[0] += dy.load(at, row + column) * at.load(own + k * grid.input.channels);
      }
    } else {
      ENCODING_UNROLL
      for (int j = -(K - 1) / 2; j < inputs / 2; ++j) {
        const Index column = (first + grid.padding) / 2 + j;
        if (!is_within(column, grid.output.width)) continue;
        const Pack<W> gradient = dy.load(at, row + column);
        ENCODING_UNROLL
        for (int k = 0; k < K; ++k) {
          if (2 * j + k < 0 || 2 * j + k >= inputs) continue;
          sums.values[2 * j + k] += gradient * at.load(own + k * grid.input.channels);
        }
      }
    }
  }
};

/// The launch has a pixel for each strip, and `pitch` channels for each line of the kernel, so that
/// one pass over the tensors gives all taps. The terms are the taps of that line.
template <int K, int S>
struct DepthwiseTapGradient {
  using Cut = Strips<K, S>;
  static constexpr int count = K == 0 ? largest_depthwise_kernel : K;
  static constexpr bool many_values = true;

  Source x;
  Source dy;
  DepthwiseGrid grid;
  int pitch;  // the channels, padded to whole packs

  template <int W>
  ENCODING_KERNEL Terms<W, count> operator()(Site<W> at) const {
    const int ky = static_cast<int>(at.channel) / pitch;
    at.channel -= ky * pitch;
    Terms<W, count> sums;
    ENCODING_UNROLL
    for (int k = 0; k < count; ++k) sums.values[k] = 0;
    const Index line = grid.source(at.y, ky);
    if (!is_within(line, grid.input.height)) return sums;
    const Index first = Cut::first_output(grid, at.x);
    const Rows rows{grid.input.row(at.image, line, 0), grid.output.row(at.image, at.y, 0)};
    if constexpr (K != 0 && W != 1) {
      if (at.channel + W <= grid.input.channels) {
        if (x.type == ElementType::bfloat16) {
          add_strip<std::uint16_t>(rows, first, at.channel, sums);
        } else {
          add_strip<float>(rows, first, at.channel, sums);
        }
        return sums;
      }
    }
    ENCODING_ROLLED
    for (int i = 0; i < Cut::outputs; ++i) {
      add_output(rows, first + i * grid.dilation, at.channel, sums);
    }
    return sums;
  }

 private:
  struct Rows {
    Index input;
    Index output;
  };

  /// The last pack of a row may be cut short.
  template <int W>
  [[nodiscard]] ENCODING_KERNEL Pack<W> load(const Source& from, Index row, Index channel) const {
    if (channel + W <= grid.input.channels) return from.load<W>(row, channel);
    float lanes[W] = {};  // NOLINT(modernize-avoid-c-arrays): std::array's are host functions
    ENCODING_ROLLED
    for (Index i = 0; channel + i < grid.input.channels; ++i) {
      lanes[i] = from.load<1>(row, channel + i)[0];
    }
    return Pack<W>::generate([&](int i) { return lanes[i]; });
  }

  template <int W>
  ENCODING_KERNEL void add_output(Rows rows, Index column, Index channel,
                                  Terms<W, count>& sums) const {
    if (column >= grid.output.width) return;
    const Pack<W> gradient = load<W>(dy, rows.output + column, channel);
    ENCODING_UNROLL
    for (int k = 0; k < count; ++k) {
      const Index from = grid.source(column, k);
      if (k >= grid.kernel || !is_within(from, grid.input.width)) continue;
      sums.values[k] += load<W>(x, rows.input + from, channel) * gradient;
    }
  }

  template <class Element, int W>
  ENCODING_KERNEL void add_strip(Rows rows, Index first, Index channel,
                                 Terms<W, count>& sums) const {
    const Line<Element> outputs(dy, rows.output, channel);
    Terms<W, Cut::outputs> gradients;
    ENCODING_UNROLL
    for (int i = 0; i < Cut::outputs; ++i) {
      const Index column = first + i * grid.dilation;
      gradients.values[i] = column < grid.output.width ? outputs.template load<W>(column) : 0;
      outputs.prefetch(column + Cut::outputs);
    }
    const Line<Element> inputs(x, rows.input, channel);
    ENCODING_UNROLL
    for (int j = 0; j < Cut::inputs; ++j) {
      const Index from = grid.source(first, j);
      if (!is_within(from, grid.input.width)) continue;
      const Pack<W> value = inputs.template load<W>(from).in_register();
      if (j >= K - S) inputs.prefetch(from + Cut::outputs * S);
      ENCODING_UNROLL
      for (int k = 0; k < K; ++k) {
        if (Cut::meets(j, k)) sums.values[k] += value * gradients.values[(j - k) / S];
      }
    }
  }
};

/// Turns weights {C, K, K, 1} into a row for each tap. The launch covers those rows.
struct DepthwiseTaps {
  const float* weights;
  Sink taps;
  Index count;
  bool reversed;

  template <int W>
  ENCODING_KERNEL void operator()(Site<W> at) const {
    const float* const first =
        weights + at.channel * count + (reversed ? count - 1 - at.row : at.row);
    taps.store(at, Pack<W>::generate([&](int i) { return first[i * count]; }));
  }
};

/// Hands the sums of `DepthwiseTapGradient` to the gradient of the weights.
struct DepthwiseWeightGradient {
  const float* sums;
  Sink weights;
  int kernel;
  int pitch;

  ENCODING_KERNEL void operator()(Index index) const {
    const auto own = static_cast<int>(index);
    const int line = own / kernel;
    weights.store<1>(index, 0,
                     sums[(own % kernel * kernel + line % kernel) * pitch + line / kernel]);
  }
};

}  // namespace encoding::detail
