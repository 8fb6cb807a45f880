#pragma once

#include "encoding/core/shape.hpp"
#include "encoding/core/view.hpp"

namespace encoding::detail {

/// Covers the fine map, each of whose elements is one of the coarse map.
struct ShufflePixels {
  Source from;
  Sink to;
  Shape coarse;
  Index factor;
  bool backward;

  ENCODING_KERNEL void operator()(Site<1> at) const {
    const Index row = coarse.row(at.image, at.y / factor, at.x / factor);
    const Index channel = (at.channel * factor + at.y % factor) * factor + at.x % factor;
    if (backward) {
      to.store(row, channel, from.load(at));
    } else {
      to.store(at, from.load<1>(row, channel));
    }
  }
};

}  // namespace encoding::detail
