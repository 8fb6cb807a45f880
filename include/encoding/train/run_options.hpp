#pragma once

// What `run_training` is told, and what it returns.

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>

#include "encoding/train/run_folder.hpp"
#include "encoding/train/run_monitor.hpp"
#include "encoding/train/schedule.hpp"
#include "encoding/train/time_limit.hpp"
#include "encoding/train/training_task.hpp"

namespace encoding {

/// Intervals are in steps, and 0 is never. Only `folder`, `out` and `description` may differ
/// between ranks.
struct RunOptions {
  RunFolderOptions folder{};
  Schedule schedule{};  ///< its `steps` are the run's
  Index steps_per_epoch = 1;
  Index max_steps = 0;         ///< where to pause
  Index validate_every = 0;    ///< if at all, then also after the hold and the last step
  Index checkpoint_every = 0;  ///< besides those before a validation and at the end
  double checkpoint_minutes = 0;
  Index patience = 0;  ///< how many validations with no new best end the run
  /// Reads each loss only when the next step has been launched, so that a GPU never runs dry.
  bool late_loss = false;
  /// Asked after each step. One rank's yes stops all at the same step: this one, or up to two later
  /// if a `FlaggingTask` sends it with a late loss.
  std::function<bool()> interrupted{};
  std::FILE* out = stderr;  ///< for rank 0's progress; null for silence
  RunDescription description{};
  /// Names the validation's data and protocol. Scores under different ones cannot be compared, so
  /// a run that resumes under another starts its best score anew.
  std::string validation_setting{};
  /// Replaces the schedule's steps and hold by those that fit. A run that resumes with the same
  /// minutes keeps the length that it came to.
  std::optional<TimeLimit> time_limit{};
};

/// Why a run returned: its last step, `patience`, `max_steps`, or a request to stop.
enum class RunEnd : std::uint8_t { finished, stopped_early, paused, interrupted };

/// "finished", "stopped early", "paused" or "interrupted".
inline const char* describe(RunEnd end) {
  constexpr std::array words{"finished", "stopped early", "paused", "interrupted"};
  return words.at(static_cast<std::size_t>(end));
}

/// How a run ended, and with what.
struct RunResult {
  RunEnd end = RunEnd::finished;
  RunState state{};
  std::optional<double> loss{};  ///< of the last step
  std::optional<Validation> validation{};
  // On rank 0 alone:
  std::filesystem::path folder{};    ///< where the files are, also after a rename
  std::optional<Index> best_step{};  ///< of the weights in `RunFolder::best_name`
};

}  // namespace encoding
