#pragma once

// How the threads of a `for_each_row` launch share the channels of their row.

#include <cmath>

#include "encoding/core/view.hpp"

namespace encoding::detail {

/// Calls `visit(site)` for this member's packs of W channels, and for its share of those left over.
template <int W, class Team, class Visit>
ENCODING_KERNEL void visit_row(Team team, Site<1> pixel, Index channels, const Visit& visit) {
  const Index packed = channels / W * W;
  for (Index channel = team.member * W; channel < packed; channel += Team::size * W) {
    visit(Site<W>{pixel.image, pixel.y, pixel.x, pixel.row, channel});
  }
  for (pixel.channel = packed + team.member; pixel.channel < channels;
       pixel.channel += Team::size) {
    visit(pixel);
  }
}

/// One running value for the whole packs of `visit_row`, and one for its single channels.
template <int W>
struct RowTotal {
  Pack<W> wide;
  Pack<1> narrow;

  ENCODING_KERNEL explicit RowTotal(float start = 0) : wide(start), narrow(start) {}

  template <int V>
  ENCODING_KERNEL Pack<V>& part(Site<V> /*at*/) {
    if constexpr (V == W) {
      return wide;
    } else {
      return narrow;
    }
  }
  template <class Team>
  [[nodiscard]] ENCODING_KERNEL float sum(Team team) const {
    return team.sum(wide.sum() + narrow[0]);
  }
  template <class Team>
  [[nodiscard]] ENCODING_KERNEL float largest(Team team) const {
    return team.largest(max_of(wide.largest(), narrow[0]));
  }
};

/// The sum of `term(site)` over a row, for every member of the team.
template <int W, class Team, class Term>
ENCODING_KERNEL float sum_of_row(Team team, Site<1> pixel, Index channels, const Term& term) {
  RowTotal<W> total;
  visit_row<W>(team, pixel, channels, [&](auto at) { total.part(at) += term(at); });
  return total.sum(team);
}

}  // namespace encoding::detail
