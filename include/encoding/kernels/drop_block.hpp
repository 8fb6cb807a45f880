#pragma once

#include "encoding/core/random.hpp"
#include "encoding/core/shape.hpp"
#include "encoding/core/view.hpp"

namespace encoding::detail {

/// Covers one image. Writes 0 where a seed is within reach and 1 elsewhere, and sums them.
struct DrawBlocks {
  Sink mask;
  Shape shape;
  const RandomKey* step_key;  // these two are in the back end's memory, so that a captured step
  const float* seed_rate;     // can be replayed
  Index stream;
  Index block;

  template <int W>
  ENCODING_KERNEL Terms<W, 1> operator()(Site<W> at) const {
    const RandomKey key = step_key->fork(stream);
    const Index top = at.y - block / 2;
    const Index left = at.x - block / 2;
    Pack<W> kept = 1;
    for (Index y = max_of<Index>(top, 0); y < min_of(top + block, shape.height); ++y) {
      for (Index x = max_of<Index>(left, 0); x < min_of(left + block, shape.width); ++x) {
        const Index first = (y * shape.width + x) * shape.channels + at.channel;
        const auto draws = Pack<W>::generate([&](int lane) { return key.uniform(first + lane); });
        kept = where_greater(*seed_rate, draws, 0, kept);
      }
    }
    mask.store(at, kept);
    return {{kept}};
  }
};

/// DropBlock's rescaling factor: the mask's size over the count of its ones.
struct BlockGain {
  const float* kept;
  Index channels;
  float size;
  float* gain;

  ENCODING_KERNEL void operator()(Index /*only*/) const {
    float total = 0;
    for (Index c = 0; c < channels; ++c) total += kept[c];
    *gain = total > 0 ? size / total : 0;
  }
};

/// Multiplies by DropBlock's mask, in the forward and the backward pass. All images share one mask.
struct MaskBlocks {
  Source from;
  Source mask;
  const float* gain;
  Index width;
  Sink to;

  [[nodiscard]] static int streams() { return 2; }
  template <int W>
  ENCODING_KERNEL void operator()(Site<W> at) const {
    to.store(at, from.load(at) * mask.load(at, at.y * width + at.x) * *gain);
  }
};

}  // namespace encoding::detail
