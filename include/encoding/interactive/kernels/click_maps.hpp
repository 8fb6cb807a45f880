#pragma once

#include <cmath>

#include "encoding/core/view.hpp"

namespace encoding::detail {

/// tanh(factor * distance) from a pixel to the nearest click of its channel's sign.
struct ClickDistances {
  const float* clicks;  // [image][sign][slot][row, column]
  Index slots;
  float factor;
  Sink maps;

  ENCODING_KERNEL void operator()(Site<1> at) const {
    const float* click = clicks + (2 * at.image + at.channel) * slots * 2;
    float nearest = HUGE_VALF;
    for (Index slot = 0; slot < slots; ++slot, click += 2) {
      if (click[0] < 0 && click[1] < 0) continue;
      const float down = static_cast<float>(at.y) - click[0];
      const float across = static_cast<float>(at.x) - click[1];
      nearest = min_of(nearest, down * down + across * across);
    }
    // One exponential is several times cheaper than tanhf, and as exact on a scale of 1.
    const float decay = expf(-2 * factor * sqrtf(nearest));
    maps.store(at, Pack<1>((1 - decay) / (1 + decay)));
  }
};

}  // namespace encoding::detail
