#pragma once

#include <cmath>

#include "encoding/train/run.hpp"

namespace encoding::testing {

/// One weight that adds up the rates, and scripted scores. It is no segmentation task.
struct Counter {
  float weight = 0;
  Index steps = 0;
  std::vector<double> scores{1, 3, 2, 2, 2};  ///< after steps 2, 4, ...
  Index infinite_loss_at = -1;
  Index infinite_weight_at = -1;
  Index interrupt_validation_at = -1;
  std::string sample = "a";
  Index missing_sample_at = -1;

  [[nodiscard]] std::vector<std::string> feed() const {
    detail::require(steps + 1 != missing_sample_at, sample, " is gone");
    return {sample};
  }
  std::function<double()> step(Index step, double rate) {
    steps = step + 1;
    weight += steps == infinite_weight_at ? NAN : static_cast<float>(rate);
    return [loss = steps == infinite_loss_at ? HUGE_VAL : 1.0 / static_cast<double>(steps)] {
      return loss;
    };
  }
  [[nodiscard]] std::optional<Validation> validate() const {
    if (steps == interrupt_validation_at) return std::nullopt;
    const double score = scores.at(steps / 2 - 1);
    return Validation{
        score, {{"score", score}}, "scored", detail::text("<p>page of ", steps, "</p>")};
  }
  [[nodiscard]] LazyStateDict weights() const {
    return {{"weight", {1}, [this] { return std::vector{weight}; }}};
  }
  static Metadata metadata() { return {{"task", "counter"}}; }
  static LazyStateDict optimizer_state() {
    return {{"weight", {1}, [] { return std::vector{7.0F}; }}};
  }
};

inline RunOptions five_epochs(const std::filesystem::path& folder) {
  return {.folder = {folder},
          .schedule = {.base = 1, .steps = 10, .power = 0},
          .steps_per_epoch = 2,
          .validate_every = 2,
          .out = nullptr};
}

inline RunResult resume_counter(RunOptions options, const std::filesystem::path& from) {
  options.folder.resumed_from = from / RunFolder::checkpoint_name;
  const Checkpoint checkpoint = read_checkpoint(options.folder.resumed_from);
  Counter task{checkpoint.weights.state.at(0).values.at(0), checkpoint.run->step};
  return run_training(task, {}, options, *checkpoint.run);
}

inline float best_weight(const std::filesystem::path& folder) {
  return read_weights(folder / RunFolder::best_name).state.at(0).values.at(0);
}

}  // namespace encoding::testing
