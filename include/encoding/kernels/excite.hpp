#pragma once

#include "encoding/core/view.hpp"

namespace encoding::detail {

/// 1 + sigmoid(score)
struct ExcitationGain {
  Source scores;
  Sink gains;

  template <int W>
  ENCODING_KERNEL void operator()(Site<W> at) const {
    gains.store(at, 1 + 1 / (1 + exp(-scores.load(at))));
  }
};

/// relu(x) times each channel's gain. A gain is positive, so this equals applying it before the
/// ReLU.
struct Excite {
  Source x;
  Source gains;
  Sink y;

  [[nodiscard]] static int streams() { return 2; }
  template <int W>
  ENCODING_KERNEL void operator()(Site<W> at) const {
    y.store(at, max(Pack<W>(0), x.load(at)) * gains.load(at, at.image));
  }
};

/// Writes the input's gradient, and sums that of the scores.
struct ExciteBackward {
  Source x;
  Source gains;
  Source dy;
  Sink dx;  // optional

  [[nodiscard]] static int streams() { return 3; }
  template <int W>
  ENCODING_KERNEL Terms<W, 1> operator()(Site<W> at) const {
    const Pack<W> value = x.load(at);
    const Pack<W> gain = gains.load(at, at.image);
    const Pack<W> gradient = where_greater(value, 0, dy.load(at), 0);
    if (dx) dx.store(at, gradient * gain);
    return {{gradient * value * (gain - 1) * (2 - gain)}};
  }
};

}  // namespace encoding::detail
