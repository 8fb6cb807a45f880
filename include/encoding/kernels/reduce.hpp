#pragma once

// Sums and maxima of a formula. A maximum also writes its position along the axis, for the
// gradient. The first of equal values wins, and a NaN makes the maximum NaN.

#include <cmath>

#include "encoding/core/axis.hpp"
#include "encoding/kernels/expression.hpp"
#include "encoding/kernels/row_team.hpp"

namespace encoding::detail {

template <Formula F>
struct SumOverPixels {
  BoundFormula<F> x;
  float factor;

  template <int W>
  ENCODING_KERNEL Terms<W, 1> operator()(Site<W> at) const {
    return {{x.load(at) * factor}};
  }
};

/// The result of a reduction along one axis.
struct Reduced {
  Sink values;
  Sink winners;  // present for a maximum
  float factor;  // of a sum
};

/// Each lane's position along an axis.
template <int W>
ENCODING_KERNEL Pack<W> position_of(Site<W> at, Axis axis) {
  const auto first = static_cast<float>(side_of({at.image, at.y, at.x, at.channel}, axis));
  if (axis != Axis::channels) return first;
  return first + Pack<W>::generate([](int lane) { return static_cast<float>(lane); });
}

/// Takes a value into a running maximum.
template <int W>
ENCODING_KERNEL void keep_greater(Pack<W> value, Pack<W> position, Pack<W>& best, Pack<W>& winner,
                                  Pack<W>& nans) {
  winner = where_greater(value, best, position, winner);
  best = max(value, best);
  nans += where_equal(value, value, 0, value);
}

/// Along the batch, the height or the width. The launch covers the result.
template <Formula F>
struct ReduceAxis {
  static constexpr bool many_values = true;

  BoundFormula<F> x;
  Reduced y;
  Axis axis;
  Index length;

  template <int W>
  ENCODING_KERNEL void operator()(Site<W> at) const {
    constexpr Index block = 64;  // Sums of short blocks keep the rounding error small.
    Pack<W> total = 0;
    Pack<W> best = -HUGE_VALF;
    Pack<W> winner = 0;
    for (Index first = 0; first < length; first += block) {
      Pack<W> part = 0;
      for (Index i = first; i < min_of(first + block, length); ++i) {
        const Pack<W> value =
            x.load(Site<W>{axis == Axis::batch ? i : at.image, axis == Axis::height ? i : at.y,
                           axis == Axis::width ? i : at.x, 0, at.channel});
        if (y.winners) {
          keep_greater<W>(value, static_cast<float>(i), best, winner, part);
        } else {
          part += value;
        }
      }
      total += part;
    }
    y.values.store(at, y.winners ? best + total : total * y.factor);
    if (y.winners) y.winners.store(at, winner);
  }
};

template <Formula F, int W>
struct ReduceRow {
  BoundFormula<F> x;
  Reduced y;
  Shape shape;

  template <class Team>
  ENCODING_KERNEL void operator()(Index row, Team team) const {
    const Index line = row / shape.width;
    const Site<1> pixel{line / shape.height, line % shape.height, row % shape.width, row, 0};
    RowTotal<W> total;
    RowTotal<W> best(-HUGE_VALF);
    RowTotal<W> winner;
    visit_row<W>(team, pixel, shape.channels, [&](auto at) {
      const auto value = x.load(at);
      if (y.winners) {
        keep_greater(value, position_of(at, Axis::channels), best.part(at), winner.part(at),
                     total.part(at));
      } else {
        total.part(at) += value;
      }
    });
    float result = total.sum(team) * y.factor;
    if (y.winners) {
      const float top = best.largest(team);
      // The least position is the largest negative one.
      winner.wide = where_equal(best.wide, top, -winner.wide, -HUGE_VALF);
      winner.narrow = where_equal(best.narrow, top, -winner.narrow, -HUGE_VALF);
      const float first = -winner.largest(team);
      if (team.member == 0) y.winners.store(pixel, Pack<1>(first));
      result += top;
    }
    if (team.member == 0) y.values.store(pixel, Pack<1>(result));
  }
};

/// Gives each maximum's gradient to its winner, and zeros to the others.
struct SpreadToWinners {
  Broadcast dy;
  Broadcast winners;
  Sink dx;
  Axis axis;

  template <int W>
  ENCODING_KERNEL void operator()(Site<W> at) const {
    dx.store(at, where_equal(winners.load(at), position_of(at, axis), dy.load(at), 0));
  }
};

}  // namespace encoding::detail
