#pragma once

#include "encoding/core/view.hpp"

namespace encoding::detail {

struct ScaleShift {
  Source x;
  const float* scales;
  const float* shifts;
  Sink y;

  [[nodiscard]] static int streams() { return 2; }
  template <int W>
  ENCODING_KERNEL void operator()(Site<W> at) const {
    y.store(at, x.load(at) * (1 + at.load(scales)) + at.load(shifts));
  }
};

/// Writes the input's gradient, and sums those of the scales and of the shifts.
struct ScaleShiftBackward {
  Source x;
  const float* scales;
  Source dy;
  Sink dx;  // optional

  [[nodiscard]] int streams() const { return dx ? 3 : 2; }
  template <int W>
  ENCODING_KERNEL Terms<W, 2> operator()(Site<W> at) const {
    const Pack<W> gradient = dy.load(at);
    if (dx) dx.store(at, gradient * (1 + at.load(scales)));
    return {{gradient * x.load(at), gradient}};
  }
};

}  // namespace encoding::detail
