#pragma once

// Bicubic interpolation, one axis at a time. A row's weights serve all its channels.

#include <cmath>

#include "encoding/kernels/resize.hpp"

namespace encoding::detail {

/// The four inputs that an output blends, by Keys' kernel with A = -0.75. Those beyond an edge are
/// the edge's.
class CubicTaps {
 public:
  static constexpr int count = 4;

  ENCODING_KERNEL CubicTaps(const LinearAxis& axis, Index output) : last_(axis.inputs - 1) {
    // An explicit fma rounds alike in both directions.
    const float position = fmaf(axis.step, static_cast<float>(output), axis.origin);
    const float below = floorf(position);
    first_ = static_cast<Index>(below) - 1;
    fraction_ = position - below;
  }

  [[nodiscard]] ENCODING_KERNEL Index input(int tap) const {
    return min_of(max_of<Index>(first_ + tap, 0), last_);
  }
  [[nodiscard]] ENCODING_KERNEL float weight(int tap) const {
    constexpr float a = -0.75F;
    const float d = fabsf(fraction_ - static_cast<float>(tap - 1));
    if (tap == 1 || tap == 2) return ((a + 2) * d - (a + 3)) * d * d + 1;
    return ((a * d - 5 * a) * d + 8 * a) * d - 4 * a;
  }
  [[nodiscard]] ENCODING_KERNEL float weight_of(Index wanted) const {
    float sum = 0;
    for (int tap = 0; tap < count; ++tap) sum += input(tap) == wanted ? weight(tap) : 0;
    return sum;
  }

 private:
  Index last_;
  Index first_;
  float fraction_;
};

/// The axis that is resized, and the rows from one of its places to the next.
struct CubicPass {
  LinearAxis axis;
  Index pitch;
  Index channels;

  /// A row's place on the axis, if that has `side` places.
  [[nodiscard]] ENCODING_KERNEL Index place(Index row, Index side) const {
    return row / pitch % side;
  }
  /// The row at place 0 of the same line, in the tensor whose axis has `other` places.
  [[nodiscard]] ENCODING_KERNEL Index line(Index row, Index side, Index other) const {
    return row / pitch / side * other * pitch + row % pitch;
  }
};

/// Calls `visit(site)` for a member's packs of a row, and for its single channels beyond them.
template <int W, class Team, class Visit>
ENCODING_KERNEL void visit_row(Index row, Index channels, Team team, const Visit& visit) {
  const Index packed = channels / W * W;
  for (Index c = team.member * W; c < packed; c += Team::size * W) visit(Site<W>{0, 0, 0, row, c});
  for (Index c = packed + team.member; c < channels; c += Team::size) {
    visit(Site<1>{0, 0, 0, row, c});
  }
}

template <int W>
struct CubicResize {
  Source x;
  Sink y;
  CubicPass pass;

  template <class Team>
  ENCODING_KERNEL void operator()(Index row, Team team) const {
    const CubicTaps taps(pass.axis, pass.place(row, pass.axis.outputs));
    const Index line = pass.line(row, pass.axis.outputs, pass.axis.inputs);
    Blend blend{x, y, {}, {}};
    ENCODING_UNROLL
    for (int tap = 0; tap < CubicTaps::count; ++tap) {
      blend.rows[tap] = line + taps.input(tap) * pass.pitch;
      blend.weights[tap] = taps.weight(tap);
    }
    visit_row<W>(row, pass.channels, team, blend);
  }

 private:
  struct Blend {
    Source x;
    Sink y;
    // NOLINTBEGIN(modernize-avoid-c-arrays): std::array's members are host functions
    Index rows[CubicTaps::count];
    float weights[CubicTaps::count];
    // NOLINTEND(modernize-avoid-c-arrays)

    template <int V>
    ENCODING_KERNEL void operator()(Site<V> at) const {
      Pack<V> sum = 0;
      ENCODING_UNROLL
      for (int tap = 0; tap < CubicTaps::count; ++tap) sum += x.load(at, rows[tap]) * weights[tap];
      y.store(at, sum);
    }
  };
};

/// Each input gathers from the outputs that blend it, so no two calls write one place. It adds to
/// `dx`, which is fp32.
template <int W>
struct CubicResizeBackward {
  Source dy;
  Sink dx;
  CubicPass pass;

  template <class Team>
  ENCODING_KERNEL void operator()(Index row, Team team) const {
    const LinearAxis& axis = pass.axis;
    const Index input = pass.place(row, axis.inputs);
    const Index line = pass.line(row, axis.inputs, axis.outputs);
    const Index begin = axis.step == 0 ? 0 : max_of<Index>(output_at(input - 2) - 1, 0);
    const Index end =
        axis.step == 0 ? axis.outputs : min_of(output_at(input + 2) + 2, axis.outputs);
    for (Index output = begin; output < end; ++output) {
      const float weight = CubicTaps(axis, output).weight_of(input);
      if (weight == 0) continue;
      visit_row<W>(row, pass.channels, team, AddRow{dy, dx, line + output * pass.pitch, weight});
    }
  }

 private:
  struct AddRow {
    Source dy;
    Sink dx;
    Index row;
    float weight;

    template <int V>
    ENCODING_KERNEL void operator()(Site<V> at) const {
      dx.store(at, dy.load(at, row) * weight);
    }
  };

  /// About which output lies on an input.
  [[nodiscard]] ENCODING_KERNEL Index output_at(Index input) const {
    return static_cast<Index>((static_cast<float>(input) - pass.axis.origin) / pass.axis.step);
  }
};

}  // namespace encoding::detail
