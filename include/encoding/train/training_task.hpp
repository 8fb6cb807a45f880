#pragma once

// What `run_training` asks of a task.

#include <concepts>
#include <functional>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <vector>

#include "encoding/core/state_dict.hpp"
#include "encoding/io/weights.hpp"
#include "encoding/train/flagged_loss.hpp"

namespace encoding {

/// How a task's model fares at some step.
struct Validation {
  double score = 0;                 ///< higher is better
  nlohmann::ordered_json record{};  ///< keys for the log
  std::string summary{};            ///< for people
  std::string html{};               ///< for the report, which takes it as it is; see `escape_html`
};

/// One rank's model, optimiser and data.
///
/// - `feed()` takes the next step's samples to the back end, and returns their names.
/// - `step(step, rate)` starts the update on them, and returns a function that waits for its loss.
/// - `validate()` gives all ranks the same result, or none if it was interrupted.
/// - `weights()`, `metadata()` and `optimizer_state()` are asked of rank 0 alone.
template <class T>
concept TrainingTask = requires(T& task, Index step, double rate) {
  { task.feed() } -> std::same_as<std::vector<std::string>>;
  { task.step(step, rate) } -> std::convertible_to<std::function<double()>>;
  { task.validate() } -> std::same_as<std::optional<Validation>>;
  { task.weights() } -> std::same_as<LazyStateDict>;
  { task.metadata() } -> std::same_as<Metadata>;
  { task.optimizer_state() } -> std::same_as<LazyStateDict>;
};

/// A task that can send a flag with its loss. With `late_loss`, its ranks then meet on the host
/// only when one asks for it by that flag, and not at every step.
///
/// - `can_feed(steps)` is asked after `feed()`. It says whether so many more calls of `feed()` will
///   find their samples, and leaves any error to them. Steps past the run's end count as fed.
/// - `step_with_flag(step, rate, flag)` is `step`, and joins the ranks' flags on the back end.
template <class T>
concept FlaggingTask = TrainingTask<T> && requires(T& task, Index step, double rate, bool flag) {
  { task.can_feed(step) } -> std::same_as<bool>;
  { task.step_with_flag(step, rate, flag) } -> std::convertible_to<std::function<FlaggedLoss()>>;
};

}  // namespace encoding
