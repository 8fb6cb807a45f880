#pragma once

#include <optional>
#include <string>

#include "encoding/core/portable.hpp"

namespace encoding {

/// The length that a run with a `TimeLimit` came to. The steps are those of its `Schedule`.
struct TimedLength {
  double minutes = 0;  ///< that it was fitted into
  Index steps = 0;
  Index hold_steps = 0;
  Index cut_steps = 0;

  friend bool operator==(const TimedLength&, const TimedLength&) = default;
};

/// Where a run stands. With the weights and the optimiser's state it is all that resuming needs,
/// because rates, sample order and random draws follow from the step.
struct RunState {
  std::string identity{};  ///< tells this run's folder from another's; a new run gets one
  Index step = 0;          ///< how many are done
  Index global_batch = 0;
  double base_rate = 0;  ///< after any scaling by ranks
  std::optional<double> best_score{};
  Index validations_since_best = 0;
  bool validation_due = false;          ///< a checkpoint is written before its validation
  std::string scored_on{};              ///< the `RunOptions::validation_setting` of the best score
  std::optional<TimedLength> length{};  ///< once a time limit has fixed it

  friend bool operator==(const RunState&, const RunState&) = default;
};

}  // namespace encoding
