#pragma once

#include <cmath>

#include "encoding/kernels/row_team.hpp"

namespace encoding::detail {

/// The softmax of each row, or its logarithm.
template <int W>
struct Softmax {
  Source x;
  Sink y;
  Index channels;
  bool is_log;

  [[nodiscard]] static int streams() { return 2; }
  template <class Team>
  ENCODING_KERNEL void operator()(Index row, Team team) const {
    const Site<1> pixel{.row = row};
    RowTotal<W> tops(-HUGE_VALF);
    visit_row<W>(team, pixel, channels,
                 [&](auto at) { tops.part(at) = max(x.load(at), tops.part(at)); });
    const float top = tops.largest(team);
    const float total =
        sum_of_row<W>(team, pixel, channels, [&](auto at) { return exp(x.load(at) - top); });
    const float change = is_log ? logf(total) : 1 / total;
    visit_row<W>(team, pixel, channels, [&](auto at) {
      const auto below = x.load(at) - top;
      y.store(at, is_log ? below - change : exp(below) * change);
    });
  }
};

template <int W>
struct SoftmaxGradient {
  Source y;
  Source dy;
  Sink dx;
  Index channels;
  bool is_log;

  [[nodiscard]] static int streams() { return 3; }
  template <class Team>
  ENCODING_KERNEL void operator()(Index row, Team team) const {
    const Site<1> pixel{.row = row};
    const float total = sum_of_row<W>(team, pixel, channels, [&](auto at) {
      return is_log ? dy.load(at) : dy.load(at) * y.load(at);
    });
    visit_row<W>(team, pixel, channels, [&](auto at) {
      dx.store(at,
               is_log ? dy.load(at) - exp(y.load(at)) * total : y.load(at) * (dy.load(at) - total));
    });
  }
};

}  // namespace encoding::detail
