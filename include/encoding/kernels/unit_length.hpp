#pragma once

#include <cmath>

#include "encoding/core/view.hpp"

namespace encoding::detail {

inline constexpr float least_length = 1e-8F;

struct UnitLength {
  Source x;
  const float* squares;  // of each row
  Sink y;

  template <int W>
  ENCODING_KERNEL void operator()(Site<W> at) const {
    const float length = sqrtf(squares[at.row]);
    y.store(at, x.load(at) * (1 / (length > least_length ? length : least_length)));
  }
};

struct UnitLengthBackward {
  Source y;
  Source dy;
  const float* squares;
  const float* along;  // y . dy of each row
  Sink dx;

  template <int W>
  ENCODING_KERNEL void operator()(Site<W> at) const {
    const float length = sqrtf(squares[at.row]);
    if (length > least_length) {
      dx.store(at, (dy.load(at) - y.load(at) * along[at.row]) * (1 / length));
    } else {
      dx.store(at, dy.load(at) * (1 / least_length));
    }
  }
};

}  // namespace encoding::detail
