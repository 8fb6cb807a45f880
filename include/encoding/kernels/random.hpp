#pragma once

#include "encoding/core/random.hpp"
#include "encoding/core/shape.hpp"
#include "encoding/core/view.hpp"

namespace encoding::detail {

/// Dropout, forward and backward. The backward pass draws the mask again, so it is never stored.
struct Drop {
  Source from;
  Sink to;
  Shape shape;
  const RandomKey* step_key;  // in the back end's memory, so that a captured step can be replayed
  Index stream;
  Index first_sample;
  float rate;
  bool whole_channels;

  [[nodiscard]] static int streams() { return 2; }
  template <int W>
  ENCODING_KERNEL void operator()(Site<W> at) const {
    const RandomKey key = step_key->fork(stream).fork(first_sample + at.image);
    const Index pixel = whole_channels ? 0 : at.y * shape.width + at.x;
    const Index first = pixel * shape.channels + at.channel;
    const auto draws = Pack<W>::generate([&](int lane) { return key.uniform(first + lane); });
    to.store(at, where_greater(rate, draws, 0, from.load(at) * (1 / (1 - rate))));
  }
};

struct FillUniform {
  float* to;
  RandomKey key;
  float centre;
  float spread;

  ENCODING_KERNEL void operator()(Index i) const {
    to[i] = centre + spread * (2 * key.uniform(i) - 1);
  }
};

struct FillNormal {
  float* to;
  RandomKey key;
  float centre;
  float spread;

  ENCODING_KERNEL void operator()(Index i) const { to[i] = centre + spread * key.normal(i); }
};

}  // namespace encoding::detail
