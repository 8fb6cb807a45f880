#pragma once

#include <cmath>

#include "encoding/core/activation.hpp"
#include "encoding/kernels/row_team.hpp"

namespace encoding::detail {

/// The input with mean 0 and variance 1 in each row.
struct StandardRows {
  Source x;
  float* statistics;  // each row's mean and inverse deviation

  [[nodiscard]] ENCODING_KERNEL float inverse_deviation(Index row) const {
    return statistics[2 * row + 1];
  }
  template <int W>
  [[nodiscard]] ENCODING_KERNEL Pack<W> load(Site<W> at) const {
    return (x.load(at) - statistics[2 * at.row]) * inverse_deviation(at.row);
  }
};

template <int W, ActivationFunction A>
struct LayerNormForward {
  StandardRows rows;
  const float* weight;
  const float* bias;
  Sink y;
  Index channels;
  float epsilon;
  A activation;

  [[nodiscard]] static int streams() { return 2; }
  template <class Team>
  ENCODING_KERNEL void operator()(Index row, Team team) const {
    const Site<1> pixel{.row = row};
    const float share = 1 / static_cast<float>(channels);
    const float mean =
        share * sum_of_row<W>(team, pixel, channels, [&](auto at) { return rows.x.load(at); });
    const float squares = sum_of_row<W>(team, pixel, channels, [&](auto at) {
      const auto distance = rows.x.load(at) - mean;
      return distance * distance;
    });
    const float inverse = 1 / sqrtf(share * squares + epsilon);
    if (team.member == 0) {
      rows.statistics[2 * row] = mean;
      rows.statistics[2 * row + 1] = inverse;
    }
    visit_row<W>(team, pixel, channels, [&](auto at) {
      y.store(at, activation((rows.x.load(at) - mean) * inverse * at.load(weight) + at.load(bias)));
    });
  }
};

/// Takes the gradient back through the activation, in place, and sums it and its product with x.
template <ActivationFunction A>
struct LayerNormGradientSums {
  StandardRows rows;
  const float* weight;
  const float* bias;
  Sink gradient;
  A activation;
  bool activates;

  [[nodiscard]] static int streams() { return 2; }
  template <int W>
  ENCODING_KERNEL Terms<W, 2> operator()(Site<W> at) const {
    const Pack<W> standard = rows.load(at);
    Pack<W> value = gradient.source().load(at);
    if (activates) {
      value = activation.backward(standard * at.load(weight) + at.load(bias), value);
      gradient.store(at, value);
    }
    return {{value, value * standard}};
  }
};

template <int W>
struct LayerNormInputGradient {
  StandardRows rows;
  const float* weight;
  Source dy;
  Sink dx;
  Index channels;

  [[nodiscard]] static int streams() { return 3; }
  template <class Team>
  ENCODING_KERNEL void operator()(Index row, Team team) const {
    const Site<1> pixel{.row = row};
    RowTotal<W> plain;
    RowTotal<W> along;
    visit_row<W>(team, pixel, channels, [&](auto at) {
      const auto gradient = dy.load(at) * at.load(weight);
      plain.part(at) += gradient;
      along.part(at) += gradient * rows.load(at);
    });
    const float through_mean = plain.sum(team) / static_cast<float>(channels);
    const float through_variance = along.sum(team) / static_cast<float>(channels);
    const float inverse = rows.inverse_deviation(row);
    visit_row<W>(team, pixel, channels, [&](auto at) {
      const auto through_statistics = through_mean + rows.load(at) * through_variance;
      dx.store(at, (dy.load(at) * at.load(weight) - through_statistics) * inverse);
    });
  }
};

}  // namespace encoding::detail
