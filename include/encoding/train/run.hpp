#pragma once

// The loop of a training run, for any task and any back end: steps, log, checkpoints, validation.

#include <algorithm>
#include <array>
#include <cmath>
#include <concepts>
#include <cstdint>
#include <cstdio>
#include <exception>
#include <filesystem>
#include <functional>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "encoding/comm/host_collectives.hpp"
#include "encoding/comm/rank_failure.hpp"
#include "encoding/io/standard_streams.hpp"
#include "encoding/train/progress.hpp"
#include "encoding/train/run_folder.hpp"
#include "encoding/train/run_monitor.hpp"
#include "encoding/train/schedule.hpp"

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

/// Intervals are in steps, and 0 is never. Only `folder`, `out` and `description` may differ
/// between ranks.
struct RunOptions {
  RunFolderOptions folder{};
  Schedule schedule{};  ///< its `steps` are the run's
  Index steps_per_epoch = 1;
  Index max_steps = 0;         ///< where to pause
  Index validate_every = 0;    ///< if at all, then also after the last step
  Index checkpoint_every = 0;  ///< besides those before a validation and at the end
  double checkpoint_minutes = 0;
  Index patience = 0;  ///< how many validations with no new best end the run
  /// Reads each loss only when the next step has been launched, so that a GPU never runs dry.
  bool late_loss = false;
  std::function<bool()> interrupted{};  ///< asked after each step; one rank's yes stops all
  std::FILE* out = stderr;              ///< for rank 0's progress; null for silence
  RunDescription description{};
  /// Names the validation's data and protocol. Scores under different ones cannot be compared, so
  /// a run that resumes under another starts its best score anew.
  std::string validation_setting{};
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

namespace detail {

template <TrainingTask Task>
class Run {
 public:
  Run(Task& task, CommunicatorRef host, const RunOptions& options, const RunState& state)
      : task_(&task),
        host_(host),
        options_(options),
        result_{.state = state},
        saved_(state),
        start_(state),
        progress_({.total = options.max_steps > 0
                                ? min_of(options.max_steps, options.schedule.steps)
                                : options.schedule.steps,
                   .done = state.step,
                   .out = host.rank() == 0 ? options.out : nullptr}) {
    if (host.rank() == 0) folder_.emplace(options.folder, state);
    result_.state.identity = gather(host, folder_ ? folder_->identity() : std::string()).front();
    review_best_score();
  }

  RunResult operator()() {
    try {
      train();
    } catch (const std::exception& error) {
      report(text("failed (", with_spelled_options(error.what()), ')'));
      throw;
    }
    report(describe(result_.end));
    if (folder_) {
      result_.folder = folder_->path();
      result_.best_step = folder_->best_step();
    }
    return result_;
  }

 private:
  void train() {
    RunState& state = result_.state;
    std::optional<RunEnd> end;
    while (true) {
      if (state.validation_due && !interrupted_) validate();
      end = ending();
      if (end) break;
      step();
    }
    log_pending_step();
    save();
    if (folder_) open_folder();
    if (folder_ && !state.best_score) folder_->save_best(finite_weights(), task_->metadata());
    result_.end = *end;
  }

  /// A resumed run's best score counts only with its weights, and under the same validation.
  void review_best_score() {
    RunState& state = result_.state;
    if (!state.best_score) return;
    if (any_rank(host_, folder_ && !folder_->has_best())) {
      progress_.note(text("notice: the best weights up to step ", state.step,
                          " are not beside the checkpoint, so the best score starts anew"));
      state.best_score.reset();
      state.validations_since_best = 0;
    } else if (options_.validate_every > 0 && is_scored_otherwise()) {
      // Until the next validation, the best weights so far are still the best that are known.
      progress_.note(
          "notice: the validation set or its protocol has changed, so the best score starts anew");
      state.validations_since_best = 0;
    }
  }
  /// A checkpoint of format 1 does not say what it was scored on.
  [[nodiscard]] bool is_scored_otherwise() const {
    const std::string& earlier = result_.state.scored_on;
    return !earlier.empty() && earlier != options_.validation_setting;
  }

  /// Waits for something to write, so that a run which fails in its first step changes nothing.
  void open_folder() {
    if (monitor_) return;
    folder_->begin();
    monitor_.emplace(*folder_, options_.folder.resumed_from, start_, options_.description,
                     progress_);
    progress_.note("the report is " + folder_->report().string());
    report("running");
  }

  void log(const nlohmann::ordered_json& line) {
    open_folder();
    folder_->append(line);
    monitor_->add(line);
  }
  void report(const std::string& status) {
    if (!monitor_) return;
    const RunState& state = result_.state;
    monitor_->write_report(
        text("Step ", state.step, " of ", options_.schedule.steps, ", ", status,
             state.best_score ? "; best score " + decimals(*state.best_score, 4) : ""));
  }

  /// A step whose loss is still on the back end.
  struct PendingStep {
    Index step;  // from 1
    double rate;
    double data_seconds;
    std::vector<std::string> samples;
    std::function<double()> loss{};
  };

  [[nodiscard]] std::optional<RunEnd> ending() const {
    const RunState& state = result_.state;
    if (state.step >= options_.schedule.steps && !state.validation_due) return RunEnd::finished;
    if (interrupted_) return RunEnd::interrupted;
    if (options_.patience > 0 && state.validations_since_best >= options_.patience) {
      return RunEnd::stopped_early;
    }
    if (options_.max_steps > 0 && state.step >= options_.max_steps) return RunEnd::paused;
    return std::nullopt;
  }
  [[nodiscard]] bool is_multiple(Index interval) const {
    return interval > 0 && result_.state.step % interval == 0;
  }
  /// The epoch, counted from 0, of a step that is counted from 1.
  [[nodiscard]] Index epoch_of(Index step) const { return (step - 1) / options_.steps_per_epoch; }

  void step() {
    RunState& state = result_.state;
    if (!pending_) step_watch_ = {};
    const Stopwatch feeding;
    std::vector<std::string> samples = feed();
    PendingStep next{state.step + 1, options_.schedule(state.step), feeding.seconds(),
                     std::move(samples)};
    next.loss = task_->step(state.step++, next.rate);
    log_pending_step();
    pending_ = std::move(next);
    if (!options_.late_loss) log_pending_step();

    state.validation_due = is_multiple(options_.validate_every) ||
                           (options_.validate_every > 0 && state.step == options_.schedule.steps);
    const double minutes = options_.checkpoint_minutes;
    interrupted_ = any_rank(host_, options_.interrupted && options_.interrupted());
    if (any_rank(host_, minutes > 0 && save_watch_.seconds() >= 60 * minutes) ||
        state.validation_due || is_multiple(options_.checkpoint_every)) {
      log_pending_step();
      save();
    }
  }

  /// If any rank cannot load its samples, all stop here, while the weights are still those of a
  /// whole step and can be saved.
  std::vector<std::string> feed() {
    std::vector<std::string> samples;
    std::exception_ptr failure;
    try {
      samples = task_->feed();
    } catch (const std::exception&) {
      failure = std::current_exception();
    }
    if (!any_rank(host_, failure != nullptr)) return samples;
    log_pending_step();
    const Index step = result_.state.step;
    if (step > start_.step) save();
    if (failure && step == start_.step) std::rethrow_exception(failure);
    if (failure) {
      rethrow_saying(failure, text(Failure::of(failure).message, ". The checkpoint of step ", step,
                                   " is saved, for `resume`"));
    }
    rank_barrier(host_);  // It throws the error of the rank that failed.
    throw Error("another rank could not load its samples");
  }

  void log_pending_step() {
    if (!pending_) return;
    const PendingStep last = *std::exchange(pending_, std::nullopt);
    const double loss = last.loss();
    if (!std::isfinite(loss)) diverged(last);
    const Index step = last.step;
    result_.loss = loss;
    if (folder_) {
      log({{"step", step},
           {"epoch", epoch_of(step)},
           {"loss", loss},
           {"lr", last.rate},
           {"seconds", std::exchange(step_watch_, {}).seconds()},
           {"data_seconds", last.data_seconds}});
      if (monitor_->report_is_due()) report("running");
    }
    epoch_loss_ += loss;
    ++epoch_steps_;
    const std::string remark = text("epoch ", epoch_of(step) + 1, '/',
                                    ceil_div(options_.schedule.steps, options_.steps_per_epoch),
                                    "  loss ", decimals(epoch_loss_ / epoch_steps_, 4));
    progress_.update(step, remark);
    if (step % options_.steps_per_epoch == 0) epoch_loss_ = epoch_steps_ = 0;
  }

  /// All ranks have the same loss, so all come here.
  [[noreturn]] void diverged(const PendingStep& last) {
    std::string own;
    for (const std::string& name : last.samples) own += (own.empty() ? "" : ", ") + name;
    std::string all;
    for (const std::string& names : gather(host_, own)) all += (all.empty() ? "" : ", ") + names;
    throw Error(
        text("the loss is not finite at step ", last.step, ", on the samples ", all, advice()));
  }
  [[nodiscard]] std::string advice() const {
    const bool kept = has_saved_ || !options_.folder.resumed_from.empty();
    return "; lower `lr`" +
           (kept ? text(". The checkpoint of step ", saved_.step, " is kept") : "");
  }

  // A finite loss can still have an infinite gradient, and that must not replace good weights.
  LazyStateDict finite_weights() const {
    LazyStateDict weights = task_->weights();
    for (LazyArray& array : weights) {
      array.values = [this, unchecked = array] {
        std::vector<float> values = unchecked.values();
        if (std::ranges::all_of(values, [](float value) { return std::isfinite(value); })) {
          return values;
        }
        throw Error(
            text(unchecked.name, " is not finite after step ", result_.state.step, advice()));
      };
    }
    return weights;
  }

  void save() {
    if (folder_ && (saved_ != result_.state || !folder_->has_checkpoint())) {
      open_folder();
      folder_->save({finite_weights(), task_->metadata(), task_->optimizer_state(), result_.state});
    }
    saved_ = result_.state;
    has_saved_ = true;
    save_watch_ = {};
    rank_barrier(host_);
  }

  void validate() {
    RunState& state = result_.state;
    if (options_.validate_every == 0) {  // It was due in the run that this one resumes.
      state.validation_due = false;
      return;
    }
    save();  // A run that has just resumed in another folder has no checkpoint there yet.
    progress_.erase();
    const std::optional<Validation> validation = task_->validate();
    interrupted_ = !validation;
    if (!validation) return;
    const bool is_best =
        !state.best_score || is_scored_otherwise() || validation->score > *state.best_score;
    if (folder_) {
      if (is_best) folder_->save_best(finite_weights(), task_->metadata());
      nlohmann::ordered_json line{{"epoch", epoch_of(state.step)}};
      line.update(validation->record);
      log(line);
      monitor_->show_validation(validation->summary, validation->html);
    }
    progress_.note(text("epoch ", epoch_of(state.step) + 1, ", step ", state.step, ": ",
                        validation->summary, is_best ? "; best so far" : ""));
    if (is_best) state.best_score = validation->score;
    state.scored_on = options_.validation_setting;
    state.validations_since_best = is_best ? 0 : state.validations_since_best + 1;
    state.validation_due = false;
    result_.validation = validation;
    report("running");
  }

  Task* task_;
  CommunicatorRef host_;
  RunOptions options_;
  RunResult result_;
  RunState saved_;
  RunState start_;
  std::optional<RunFolder> folder_;  // on rank 0
  Progress progress_;
  std::optional<RunMonitor> monitor_;  // on rank 0
  std::optional<PendingStep> pending_;
  Stopwatch step_watch_;
  Stopwatch save_watch_;
  double epoch_loss_ = 0;
  double epoch_steps_ = 0;
  bool has_saved_ = false;
  bool interrupted_ = false;
};

}  // namespace detail

/// Trains from `state` on. Every rank calls it; `host` serves host memory, and rank 0 writes the
/// folder, with its report. Until a validation has scored some, the best weights are those at the
/// end. A loss that is not finite throws an Error and leaves the last checkpoint as it was. An
/// error from `feed` is thrown on after a checkpoint has been saved.
template <TrainingTask Task>
RunResult run_training(Task& task, CommunicatorRef host, const RunOptions& options,
                       const RunState& state = {}) {
  detail::require(options.steps_per_epoch > 0, "run_training: an epoch cannot have ",
                  options.steps_per_epoch, " steps");
  detail::reserve_standard_streams();
  return detail::Run<Task>(task, host, options, state)();
}

}  // namespace encoding
