#pragma once

#include "encoding/core/stages.hpp"

namespace encoding::detail {

/// Moves an average towards new values, by `share` of the way.
struct MoveAverage {
  Source values;
  Sink average;
  float share;

  [[nodiscard]] static int streams() { return 3; }
  template <int W>
  ENCODING_KERNEL void operator()(Site<W> at) const {
    const Pack<W> old = average.source().load(at);
    average.store(at, old + (values.load(at) - old) * share);
  }
};

/// Exchanges the values of two tensors.
struct Exchange {
  Sink first;
  Sink second;

  [[nodiscard]] static int streams() { return 4; }
  template <int W>
  ENCODING_KERNEL void operator()(Site<W> at) const {
    const Pack<W> kept = first.source().load(at);
    first.store(at, second.source().load(at));
    second.store(at, kept);
  }
};

}  // namespace encoding::detail
