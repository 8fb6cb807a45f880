#pragma once

// All that is settled before the ranks of a training run start: the first weights, the batch, the
// schedule and the folder. Each task derives its plan from RunPlan, and adds its data and model.

#include <cmath>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "encoding/data/data_record_file.hpp"
#include "encoding/train/run.hpp"
#include "encoding/train/training_options.hpp"
#include "encoding/train/weights_source.hpp"

namespace encoding::detail {

/// What a plan is told besides its options. The command line has more to tell than a `Trainer`.
struct Invocation {
  ModelCatalog catalog = built_in_catalog();
  RunFlags flags;      ///< Those that checkpoints keep, to be given again on resuming.
  std::string config;  ///< The lines of a config file that repeats the run; empty for no such file.
  std::vector<std::filesystem::path> named_files;  ///< Inputs that the run must not replace.
  std::string checkname = "default";               ///< The last part of the default folder.
  Stopwatch since_start;                           ///< For `TrainingOptions::minutes`.
};

/// What a plan must know of a task's model and data.
struct TaskFacts {
  std::string model;  ///< for people: "fcn on resnet18, 21 classes"
  Metadata metadata;  ///< how the weights describe themselves
  Index channels = 3;
  Index samples = 0;
  std::string fingerprint;  ///< of the training data
  std::string val_fingerprint = "none";
  /// All else that decides a validation's score, such as the crop. A change starts the best anew.
  std::string val_protocol;
  /// The data set's files and folders, which the run must not write over or into.
  std::vector<std::filesystem::path> inputs;
  Index default_epochs = 50;
  double default_rate = 0.01;    ///< for a global batch of 16
  std::filesystem::path folder;  ///< the default `out` is runs/FOLDER/CHECKNAME
  std::string sample_name = "images";
  bool takes_pretrained = true;
  /// For `RateDecay::step` with no `lr_step`: the steps before the drop, given the run's.
  std::function<Index(Index)> default_period{};
  std::string memory_advice = "lower `batch_size` (`accumulate` makes up for it) or `crop`";
  std::vector<std::string> list_names{};  ///< as in `RunDescription`
  bool takes_minutes = false;    ///< Whether nothing but the schedule needs the run's length.
  bool repeats_samples = false;  ///< Whether a batch may have a sample twice, if they are few.
};

/// For `RunOptions::validation_setting`.
inline std::string validation_setting(const std::string& fingerprint, const std::string& protocol) {
  return fingerprint + ' ' + protocol;
}

/// Whether `pretrained` is that word, and not the name of a file.
inline bool is_keyword(const std::string& pretrained, const char* word) {
  return lower_case(pretrained) == word && !std::filesystem::is_regular_file(pretrained);
}

/// The split to train on, and last the one to validate on, if that is another.
inline std::vector<std::string> splits_of(const TrainingOptions& options) {
  if (options.no_val || options.train_split == "val") return {options.train_split};
  return {options.train_split, "val"};
}

class RunPlan {
 public:
  enum class Start : std::uint8_t { scratch, backbone, fine_tune, resume };

  TrainingOptions options;  ///< With the task's defaults filled in.
  Invocation invocation;
  Start start = Start::scratch;
  WeightsSource source;           ///< The weights to start from.
  PretrainedBackbone pretrained;  ///< For `Start::backbone`.
  bool wants_scratch = false;     ///< Whether `pretrained` was "none".
  TaskFacts facts;
  Index batch_size = 0;  ///< Of one pass on one rank.
  RunOptions run;
  RunState state;

  /// Whether the whole network comes from `source`, and not from the options.
  [[nodiscard]] bool has_whole_network() const {
    return start == Start::fine_tune || start == Start::resume;
  }

  [[nodiscard]] Index epoch_samples() const {
    return facts.repeats_samples ? max_of(facts.samples, state.global_batch) : facts.samples;
  }

  [[nodiscard]] std::vector<std::string> splits_to_open() const { return splits_of(options); }

 protected:
  /// The backbone that the task's options give by themselves; empty if they give none.
  using ChosenBackbone = std::function<std::string(const ModelCatalog&)>;

  /// Reads the weights that the run starts from, if any.
  RunPlan(TrainingOptions complete, Invocation called, const Process& process,
          const ChosenBackbone& backbone)
      : options(std::move(complete)), invocation(std::move(called)) {
    require_sane(options);
    wants_scratch = is_keyword(options.pretrained, "none");
    if (wants_scratch) options.pretrained.clear();
    const std::string& file = options.resume.empty() ? options.weights : options.resume;
    if (file.empty()) {
      require(!options.fine_tune, "`fine_tune` needs the weights to start from: `resume = FILE`");
      if (options.pretrained.empty()) return;
      start = Start::backbone;
      std::string name = options.pretrained;
      if (is_keyword(name, "imagenet")) {
        name = imagenet_weights_of(backbone(invocation.catalog), invocation.catalog);
        process.say("the backbone starts from " + name);
      }
      BackboneSource read = read_backbone(name, invocation.catalog, process);
      source = std::move(read.weights);
      pretrained = std::move(read.backbone);
      return;
    }
    start = options.resume.empty() || options.fine_tune ? Start::fine_tune : Start::resume;
    require(start == Start::resume || options.pretrained.empty(),
            "`pretrained` would be overwritten by ", file, "; give one of them");
    source = read_source(file, process);
    require(start == Start::fine_tune || source.run, file,
            " holds weights but no run to continue; give the run's checkpoint.safetensors, "
            "or add `fine_tune` to start from these weights");
  }

  /// The data's options, with what the starting weights recorded of their own data.
  [[nodiscard]] DataOptions with_recorded_data(DataOptions given) const {
    // Each rank loads its own samples, so each reports those that it passes over.
    given.skipped = [](const std::string& notice) { print_error_line("notice: " + notice); };
    if (!given.progress) given.progress = DataProgress();
    if (!has_whole_network()) return given;
    given.recorded = data_record_in(source.file, source.metadata);
    given.weights_use = start == Start::resume ? WeightsUse::resume : WeightsUse::fine_tune;
    return given;
  }

  /// Fits a network that takes `own` input channels to the data's, or refuses its weights.
  void adapt_channels(Index own, Index wanted) {
    require(
        !has_whole_network() || (start == Start::fine_tune &&
                                 adapt_input_channels(source.state, wanted, backbone_prefix, own)),
        source.file.string(), " takes ", own, " channels, not ", wanted, "; change `channels`");
  }

  /// For a task whose default learning rate does not follow the batch: that rate, as
  /// `TaskFacts::default_rate`.
  [[nodiscard]] double for_any_batch(double rate, const Process& process) const {
    return rate * 16 / static_cast<double>(given_global_batch(process));
  }

  /// Settles the batch, the schedule and the folder, once the task has opened its data.
  void finish(TaskFacts known, const Process& process) {
    facts = std::move(known);
    invocation.flags["data"] = {facts.fingerprint};
    if (start == Start::resume) {
      resume_state(process);
    } else {
      start_state(process);
    }
    schedule_run(process);
    run.description = {.config = invocation.config, .list_names = facts.list_names};
    if (start == Start::backbone && adapt_input_channels(source.state, facts.channels)) {
      process.say(
          text("notice: the first convolution is adapted to `channels = ", facts.channels, '`'));
    }
  }

 private:
  [[nodiscard]] Index given_global_batch(const Process& process) const {
    return *options.batch_size * process.ranks * options.accumulate;
  }

  void start_state(const Process& process) {
    const Index global_batch = given_global_batch(process);
    const double by_table = facts.default_rate / 16 * static_cast<double>(global_batch);
    state = {.global_batch = global_batch,
             .base_rate = options.lr ? *options.lr * process.ranks : by_table};
    batch_size = *options.batch_size;
  }

  void resume_state(const Process& process) {
    state = source.run.value();
    const Index parts = process.ranks * options.accumulate;
    require(state.global_batch > 0 && state.global_batch % parts == 0, options.resume,
            " was trained on a global batch of ", state.global_batch, ", which cannot be cut into ",
            parts, " equal parts; change `ranks`");
    batch_size = state.global_batch / parts;
    process.say(text("resuming after step ", state.step, ", with its global batch of ",
                     state.global_batch));
    if (source.flags["data"] != invocation.flags["data"]) {
      process.say("notice: the training data has changed since then, and so does the sample order");
    }
    if (state.length && !options.minutes && options.hold_steps == 0)
      keep_hold(state.length->hold_steps);
    // The same `lr` on other ranks means the same run. Only another `lr` changes the rate.
    if (!options.lr || source.flags[lr_flag] == invocation.flags[lr_flag]) return;
    const double rate = *options.lr * process.ranks;
    if (std::abs(rate - state.base_rate) <= 1e-9 * rate) return;
    process.say(text("notice: `lr` changes the base rate from ", state.base_rate, " to ", rate));
    state.base_rate = rate;
  }

  /// A timed run that resumes with a length in steps still has the hold that it began with.
  void keep_hold(Index steps) {
    options.hold_steps = steps;
    const bool is_new =
        invocation.flags.try_emplace(hold_steps_flag, std::vector{text(steps)}).second;
    if (is_new && !invocation.config.empty())
      invocation.config += text("hold-steps = ", steps, '\n');
  }

  [[nodiscard]] std::filesystem::path folder() const {
    if (!options.out.empty()) return options.out;
    if (start == Start::resume)
      return source.file.has_parent_path() ? source.file.parent_path() : ".";
    return "runs" / facts.folder / invocation.checkname;
  }

  /// A resumed run updates its own checkpoint; all else that it reads, it must spare.
  [[nodiscard]] std::vector<std::filesystem::path> inputs() const {
    std::vector<std::filesystem::path> files = invocation.named_files;
    if (start == Start::resume) {
      std::erase_if(files, [&](const auto& file) { return equivalent(file, source.file); });
    } else if (start != Start::scratch) {
      files.push_back(source.file);
    }
    files.insert(files.end(), facts.inputs.begin(), facts.inputs.end());
    return files;
  }

  [[nodiscard]] Schedule schedule_for(Index epoch) const {
    Schedule schedule{
        .decay = *options.lr_scheduler,
        .base = state.base_rate,
        .steps = options.iters.value_or(options.epochs.value_or(facts.default_epochs) * epoch),
        .warmup_steps =
            options.warmup_steps + std::llround(options.warmup_epochs * static_cast<double>(epoch)),
        .minimum = options.min_lr,
        .hold_steps = options.hold_steps,
        .cut_steps = options.cut_steps};
    if (options.minutes) schedule.steps = open_length;
    if (facts.default_period) schedule.period = facts.default_period(schedule.steps);
    if (options.lr_step) schedule.period = *options.lr_step * epoch;
    require(schedule.decay != RateDecay::step || options.lr_step || facts.default_period,
            "`lr_scheduler = RateDecay::step` needs `lr_step`, the epochs between its drops");
    require(schedule.warmup_steps < schedule.steps + schedule.cut_steps, "the warm-up takes ",
            schedule.warmup_steps, " of the run's ", schedule.steps,
            " steps; shorten `warmup_epochs` or `warmup_steps`");
    require(schedule.minimum <= schedule.base, "`min_lr` is ", schedule.minimum,
            ", above the base rate of ", schedule.base);
    return schedule;
  }

  void schedule_run(const Process& process) {
    require(!options.minutes || facts.takes_minutes,
            "this task needs its length before step 1; give `epochs` or `iters` for `minutes`");
    const Index epoch = epoch_samples() / state.global_batch;
    require(epoch > 0, "a global batch of ", state.global_batch, " is larger than the ",
            facts.samples, " training samples; lower `batch_size`");
    Schedule schedule = schedule_for(epoch);
    if (schedule.hold_steps >= schedule.steps) {
      process.say("notice: `hold_steps` has no effect: the run is no longer than that");
      schedule.hold_steps = 0;
    }
    if (start != Start::resume) {
      state.step = options.start_epoch * epoch;
      require(state.step < schedule.steps, "`start_epoch = ", options.start_epoch,
              "` is past the end of the run; raise `epochs`");
    }
    require(options.patience == 0 || !options.no_val, "`patience` needs validation; drop `no_val`");
    run = {.folder = {folder(), start == Start::resume ? source.file : "", options.overwrite,
                      inputs()},
           .schedule = schedule,
           .steps_per_epoch = epoch,
           .max_steps = options.max_steps,
           .validate_every =
               options.no_val ? 0 : options.val_steps.value_or(*options.val_epochs * epoch),
           .checkpoint_every = options.checkpoint_steps.value_or(epoch),
           .checkpoint_minutes = options.checkpoint_minutes,
           .patience = options.patience,
           .validation_setting = validation_setting(facts.val_fingerprint, facts.val_protocol)};
    if (!options.minutes) return;
    run.time_limit = {*options.minutes,
                      [watch = invocation.since_start] { return watch.seconds(); }};
  }
};

}  // namespace encoding::detail
