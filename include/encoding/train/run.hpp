#pragma once

// The loop of a training run, for any task and any back end: steps, log, checkpoints, validation.

#include <algorithm>
#include <cmath>
#include <exception>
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
#include "encoding/train/run_options.hpp"
#include "encoding/train/training_task.hpp"

namespace encoding {

namespace detail {

/// One rank's loop. Ranks meet on the host before a step, to learn whether all have samples, and
/// after it, to learn whether to stop or to save. A `FlaggingTask` with a late loss skips both
/// meetings for as long as no rank sets the flag.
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
        progress_({.done = state.step, .out = host.rank() == 0 ? options.out : nullptr}) {
    if (host.rank() == 0) folder_.emplace(options.folder, state);
    result_.state.identity = gather(host, folder_ ? folder_->identity() : std::string()).front();
    review_best_score();
    review_time_limit();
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
      if (pace_ && !state.length && !state.validation_due && has_just_held()) fix_length();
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

  /// Takes the length that an earlier call came to, or else begins to time the run.
  void review_time_limit() {
    std::optional<TimedLength>& length = result_.state.length;
    const std::optional<TimeLimit>& limit = options_.time_limit;
    if (limit && length && length->minutes == limit->minutes) return take_length(*length);
    length.reset();
    if (!limit) return;
    const double earlier = gather(host_, folder_ ? folder_->logged_seconds() : 0.0).front();
    require(earlier < 60 * limit->minutes, "`minutes` is ", limit->minutes,
            ", but the run has already trained for ", decimals(earlier / 60, 2),
            "; give the time of the whole run");
    pace_.emplace(*limit, earlier, options_.validate_every);
    options_.schedule = with_length(options_.schedule, {0, open_length, open_length});
  }
  void take_length(const TimedLength& length) {
    result_.state.length = length;
    options_.schedule = with_length(options_.schedule, length);
    if (!options_.time_limit->describe) return;
    options_.description = options_.time_limit->describe(length);
    if (monitor_) monitor_->describe(options_.description);
  }
  [[nodiscard]] bool has_just_held() const {
    return result_.state.step == options_.schedule.hold_steps;
  }
  /// Whether this rank's clock says that the hold, or after it the run, should end.
  [[nodiscard]] bool is_time_up() const {
    if (!pace_) return false;
    return result_.state.length ? !pace_->has_time_for_a_step() : pace_->has_held_long_enough();
  }
  /// Ends the hold at this step. After the hold, it ends a run whose steps have become slower.
  void act_on_time() {
    const Index step = result_.state.step;
    if (const std::optional<TimedLength> length = result_.state.length) {
      take_length(
          {length->minutes, step, length->hold_steps, length->steps + length->cut_steps - step});
    } else {
      options_.schedule.hold_steps = step;
    }
  }
  void fix_length() {
    const Index step = result_.state.step;
    const Index steps = step + std::ranges::min(gather(host_, pace_->steps_that_fit()));
    // A schedule must outlast its warm-up, even where the time does not.
    const Index cut = max_of<Index>(0, options_.schedule.warmup_steps + 1 - steps);
    take_length({options_.time_limit->minutes, steps, step, cut});
    progress_.note(pace_->has_time_for_a_step()
                       ? text(steps, " steps fit into the time")
                       : "notice: `minutes` is too short to start, train and validate in; the run "
                         "ends as soon as it can");
    save();
  }
  /// The run's steps, or while a time limit leaves them open, a guess.
  [[nodiscard]] Index expected_steps() const {
    const bool is_open = pace_ && !result_.state.length;
    return is_open ? result_.state.step + pace_->steps_that_fit() : options_.schedule.steps;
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
        text("Step ", state.step, " of ", expected_steps(), ", ", status,
             state.best_score ? "; best score " + decimals(*state.best_score, 4) : ""));
  }

  /// A step whose loss is still on the back end.
  struct PendingStep {
    Index step;  // from 1
    double rate;
    double data_seconds;
    std::vector<std::string> samples;
    std::function<FlaggedLoss()> outcome{};
  };

  /// The flag of step n is read once step n + 1 has been launched. The first step that it can hold
  /// up is thus n + 2, and a rank must vouch for its samples that far.
  static constexpr Index flag_delay = 2;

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
  [[nodiscard]] bool is_validation_step() const {
    return options_.validate_every > 0 &&
           (is_multiple(options_.validate_every) || has_just_held() ||
            result_.state.step == options_.schedule.steps);
  }
  /// The epoch, counted from 0, of a step that is counted from 1.
  [[nodiscard]] Index epoch_of(Index step) const { return (step - 1) / options_.steps_per_epoch; }

  void step() {
    RunState& state = result_.state;
    if (!pending_) step_watch_ = {};
    const Stopwatch feeding;
    std::vector<std::string> samples = is_next_step_clear() ? task_->feed() : feed_together();
    const bool flag = wants_meeting();
    PendingStep next{state.step + 1, options_.schedule(state.step), feeding.seconds(),
                     std::move(samples)};
    next.outcome = launch(state.step++, next.rate, flag);
    if (const auto last = std::exchange(pending_, std::move(next))) log_step(*last);
    if (!options_.late_loss) log_pending_step();
    if (pace_) pace_->add_step();

    state.validation_due = is_validation_step();
    wants_to_stop_ = wants_to_stop_ || (options_.interrupted && options_.interrupted());
    bool is_save_due = state.validation_due || is_multiple(options_.checkpoint_every);
    if (is_next_step_clear() && !is_save_due && !ending()) return;

    // The host's collectives may run on the GPU too, and could deadlock beside those of a step.
    if (sends_flags()) log_pending_step();
    interrupted_ = any_rank(host_, wants_to_stop_);
    if (pace_ && any_rank(host_, is_time_up())) {
      act_on_time();
      state.validation_due = is_validation_step();
      is_save_due = true;
    }
    if (any_rank(host_, is_timed_save_due()) || is_save_due) {
      log_pending_step();
      save();
    }
  }

  [[nodiscard]] bool sends_flags() const {
    return FlaggingTask<Task> && options_.late_loss && host_.size() > 1;
  }
  [[nodiscard]] bool is_next_step_clear() const { return result_.state.step < clear_through_; }
  [[nodiscard]] bool is_timed_save_due() const {
    const double minutes = options_.checkpoint_minutes;
    return minutes > 0 && save_watch_.seconds() >= 60 * minutes;
  }
  /// The flag for the step that has just been fed. Without flags, the ranks always meet.
  bool wants_meeting() {
    if constexpr (FlaggingTask<Task>) {
      if (sends_flags())
        return wants_to_stop_ || is_timed_save_due() || is_time_up() ||
               !task_->can_feed(flag_delay);
    }
    return true;
  }
  std::function<FlaggedLoss()> launch(Index step, double rate, bool flag) {
    if constexpr (FlaggingTask<Task>) {
      if (sends_flags()) return task_->step_with_flag(step, rate, flag);
    }
    return [loss = std::function<double()>(task_->step(step, rate)), flag] {
      return FlaggedLoss{loss(), flag};
    };
  }

  /// If any rank cannot load its samples, all stop here, while the weights are still those of a
  /// whole step and can be saved.
  std::vector<std::string> feed_together() {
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
    if (const auto last = std::exchange(pending_, std::nullopt)) log_step(*last);
  }
  void log_step(const PendingStep& last) {
    const auto [loss, flag] = last.outcome();
    if (!std::isfinite(loss)) diverged(last);
    const Index step = last.step;
    if (!flag) clear_through_ = step + flag_delay;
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
    const Index steps = expected_steps();
    progress_.set_total(options_.max_steps > 0 ? min_of(options_.max_steps, steps) : steps);
    const std::string remark =
        text("epoch ", epoch_of(step) + 1, '/', ceil_div(steps, options_.steps_per_epoch),
             "  loss ", decimals(epoch_loss_ / epoch_steps_, 4));
    progress_.update(step, remark);
    if (step % options_.steps_per_epoch == 0) epoch_loss_ = epoch_steps_ = 0;
  }

  /// All ranks have the same loss, so all come here.
  [[noreturn]] void diverged(const PendingStep& last) {
    if (pending_) pending_->outcome();  // No step may be running during a collective of the host.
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
      const double began = pace_ ? pace_->now() : 0;
      folder_->save({finite_weights(), task_->metadata(), task_->optimizer_state(), result_.state});
      if (pace_) pace_->add_checkpoint(began);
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
    const double began = pace_ ? pace_->now() : 0;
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
    if (pace_) pace_->add_validation(began);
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
  std::optional<Pace> pace_;  // while this call times the run
  Stopwatch step_watch_;
  Stopwatch save_watch_;
  double epoch_loss_ = 0;
  double epoch_steps_ = 0;
  Index clear_through_ = 0;  // the last step that all ranks have agreed to take with no meeting
  bool has_saved_ = false;
  bool wants_to_stop_ = false;  // this rank
  bool interrupted_ = false;    // all ranks
};

}  // namespace detail

/// Trains from `state` on. Every rank calls it; `host` serves host memory, and rank 0 writes the
/// folder, with its report. Until a validation has scored some, the best weights are those at the
/// end. A loss that is not finite throws an Error and leaves the last checkpoint as it was. An
/// error from `feed` is thrown on after a checkpoint has been saved, unless `can_feed` had
/// ruled it out.
template <TrainingTask Task>
RunResult run_training(Task& task, CommunicatorRef host, const RunOptions& options,
                       const RunState& state = {}) {
  detail::require(options.steps_per_epoch > 0, "run_training: an epoch cannot have ",
                  options.steps_per_epoch, " steps");
  detail::reserve_standard_streams();
  return detail::Run<Task>(task, host, options, state)();
}

}  // namespace encoding
