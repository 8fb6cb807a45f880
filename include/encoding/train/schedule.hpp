#pragma once

#include <cmath>
#include <cstdint>
#include <numbers>

#include "encoding/core/portable.hpp"

namespace encoding {

/// `one_cycle` is `cosine` after a warm-up that rises along a cosine from a tenth of the rate.
enum class RateDecay : std::uint8_t { poly, cosine, step, one_cycle };

/// The learning rate as a function of the step alone, so that a resumed run has the same rates.
///
///     const Schedule rate{.base = 0.01, .steps = 40'000};
struct Schedule {
  RateDecay decay = RateDecay::poly;
  double base = 0.01;
  Index steps = 1;         ///< of the whole run, warm-up included
  Index warmup_steps = 0;  ///< over which the rate rises in a line from 0
  double minimum = 0;      ///< where the decay ends
  double power = 0.9;      ///< of `RateDecay::poly`
  Index period = 1;        ///< `RateDecay::step` divides the rate by 10 after each
  Index hold_steps = 0;    ///< the decay begins after this step, or after a longer warm-up
  Index cut_steps = 0;     ///< the decay would end so many steps after the run does

  /// The rate of a step, counted from 0.
  [[nodiscard]] double operator()(Index step) const {
    if (step < warmup_steps && decay == RateDecay::one_cycle)
      return base * (0.1 + 0.9 * risen(step));
    if (step < warmup_steps) return base * ratio(step, warmup_steps);
    return minimum + (base - minimum) * share_left(step);
  }
  /// The momentum of a one-cycle run, which is low where the rate is high.
  [[nodiscard]] double momentum(Index step, double low = 0.85, double high = 0.95) const {
    return high - (high - low) * (step < warmup_steps ? risen(step) : share_left(step));
  }

 private:
  [[nodiscard]] double risen(Index step) const {
    return (1 - std::cos(std::numbers::pi * ratio(step, warmup_steps))) / 2;
  }
  static double ratio(Index part, Index whole) {
    return part < whole ? static_cast<double>(part) / static_cast<double>(whole) : 1;
  }
  [[nodiscard]] double share_left(Index step) const {
    const Index first = max_of(warmup_steps, hold_steps);
    const double done = step < first ? 0 : ratio(step - first, steps + cut_steps - first);
    if (decay == RateDecay::poly) return std::pow(1 - done, power);
    if (decay != RateDecay::step) return (1 + std::cos(std::numbers::pi * done)) / 2;
    const Index periods = step / max_of<Index>(period, 1);
    return std::pow(0.1, periods);
  }
};

}  // namespace encoding
