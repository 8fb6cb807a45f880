#pragma once

#include "encoding/core/portable.hpp"

namespace encoding {

struct DropBlockOptions {
  float rate = 0;   ///< about the share of a map that is dropped
  Index block = 3;  ///< the side of a dropped square
  /// Between these two of the tape's steps, the rate rises in a line from 0.
  Index ramp_start = 0;
  Index ramp_end = 0;

  [[nodiscard]] float rate_at(Index step) const {
    if (step >= ramp_end) return rate;
    if (step <= ramp_start) return 0;
    return rate * static_cast<float>(step - ramp_start) / static_cast<float>(ramp_end - ramp_start);
  }
};

}  // namespace encoding
