#pragma once

// Fitting a run into a time. The learning rate is held for the first third of it, while steps and a
// validation are timed. Only then is the run's length fixed, and the rate falls over the rest. No
// step thus depends on a length that was not yet known, and a run that is given the length repeats
// this one bit for bit.

#include <functional>
#include <optional>

#include "encoding/train/report/run_report.hpp"
#include "encoding/train/run_state.hpp"
#include "encoding/train/schedule.hpp"

namespace encoding {

/// The time that a whole run may take, validations and checkpoints included.
struct TimeLimit {
  double minutes = 0;
  /// The seconds since this call of the run began. Those of earlier calls are taken from the log.
  std::function<double()> clock{};
  /// What the run's folder is to say once the length is known; empty to change nothing.
  std::function<RunDescription(const TimedLength&)> describe{};
};

namespace detail {

/// A schedule's steps and hold while the length is open. No run gets so far.
inline constexpr Index open_length = Index{1} << 40U;

inline Schedule with_length(Schedule schedule, const TimedLength& length) {
  schedule.steps = length.steps;
  schedule.hold_steps = length.hold_steps;
  schedule.cut_steps = length.cut_steps;
  return schedule;
}

/// Times one rank's steps, validations and checkpoints, and tells how many more steps fit.
class Pace {
 public:
  Pace(const TimeLimit& limit, double earlier_seconds, Index validate_every)
      : clock_(limit.clock),
        deadline_(60 * limit.minutes - earlier_seconds),
        margin_(0.01 * 60 * limit.minutes),
        start_(clock_()),
        validate_every_(validate_every) {}

  [[nodiscard]] double now() const { return clock_(); }

  void add_step() {
    // The first step allocates memory and plans convolutions, so the timing begins after it.
    if (steps_++ == 0) timed_from_ = now();
    if (steps_ == 1) step_seconds_ = timed_from_ - start_;
    if (steps_ > 1) step_seconds_ = (now() - timed_from_) / static_cast<double>(steps_ - 1);
  }
  void add_validation(double began) {
    validation_seconds_ = now() - began;
    timed_from_ += validation_seconds_;
  }
  void add_checkpoint(double began) { checkpoint_seconds_ = now() - began; }

  [[nodiscard]] bool has_held_long_enough() const {
    return steps_ > 1 && now() >= start_ + (deadline_ - start_) / 3;
  }
  [[nodiscard]] bool has_time_for_a_step() const { return seconds_for_steps() >= step_seconds_; }
  /// At least 1.
  [[nodiscard]] Index steps_that_fit() const {
    const double validating =
        validate_every_ > 0 ? validation_seconds_ / static_cast<double>(validate_every_) : 0;
    const double each = steps_ > 0 ? step_seconds_ : now() - start_;
    const double steps = seconds_for_steps() / max_of(each + validating, 1e-6);
    return static_cast<Index>(max_of(steps, 1.0));
  }

 private:
  /// A run closes with a validation, which may be slower this time, and a checkpoint on each side.
  [[nodiscard]] double seconds_for_steps() const {
    return deadline_ - now() - 1.2 * validation_seconds_ - 2 * checkpoint_seconds_ - margin_;
  }

  std::function<double()> clock_;
  double deadline_;
  double margin_;
  double start_;
  Index validate_every_;
  Index steps_ = 0;
  double timed_from_ = 0;
  double step_seconds_ = 0;
  double validation_seconds_ = 0;
  double checkpoint_seconds_ = 0;
};

}  // namespace detail

}  // namespace encoding
