#include "common/run_plan.hpp"

#include <cmath>
#include <utility>

#include "common/idle_flags.hpp"
#include "encoding/core/standard_error.hpp"
#include "encoding/data/data_record_file.hpp"
#include "encoding/train/transfer.hpp"

namespace program {
namespace {

using detail::require;
using detail::text;
using Start = RunPlan::Start;

void start_state(RunPlan& plan, const TrainingOptions& options, const Process& process) {
  const Index global_batch = options.batch_size * process.ranks * options.accumulate;
  const double by_table = plan.task.default_rate / 16 * static_cast<double>(global_batch);
  plan.state = {.global_batch = global_batch,
                .base_rate = options.rate ? *options.rate * process.ranks : by_table};
  plan.batch_size = options.batch_size;
}

void resume_state(RunPlan& plan, const TrainingOptions& options, const Process& process) {
  RunState& state = plan.state = plan.source.run.value();
  const Index parts = process.ranks * options.accumulate;
  require(state.global_batch > 0 && state.global_batch % parts == 0, options.resume,
          " was trained on a global batch of ", state.global_batch, ", which cannot be cut into ",
          parts, " equal parts; change --ranks");
  plan.batch_size = state.global_batch / parts;
  process.say(
      text("resuming after step ", state.step, ", with its global batch of ", state.global_batch));
  if (plan.source.flags["data"] != plan.flags["data"]) {
    process.say("notice: the training data has changed since then, and so does the sample order");
  }
  // The same --lr on other ranks means the same run. Only another --lr changes the rate.
  const auto earlier = plan.source.flags.find("--lr");
  const auto now = options.recorded.find("--lr");
  if (!options.rate || (earlier != plan.source.flags.end() && earlier->second == now->second)) {
    return;
  }
  const double rate = *options.rate * process.ranks;
  if (std::abs(rate - state.base_rate) <= 1e-9 * rate) return;
  process.say(text("notice: --lr changes the base rate from ", state.base_rate, " to ", rate));
  state.base_rate = rate;
}

std::filesystem::path folder_of(const RunPlan& plan, const TrainingOptions& options) {
  if (!options.out.empty()) return options.out;
  if (plan.start == Start::resume) {
    return plan.source.file.has_parent_path() ? plan.source.file.parent_path() : ".";
  }
  return "runs" / plan.task.folder / options.checkname;
}

/// A resumed run updates its own checkpoint; all else that it reads, it must spare.
std::vector<std::filesystem::path> inputs_of(const RunPlan& plan, const TrainingOptions& options) {
  std::vector<std::filesystem::path> inputs = options.named_files;
  if (plan.start == Start::resume) {
    std::erase_if(inputs, [&](const auto& file) { return equivalent(file, plan.source.file); });
  }
  inputs.insert(inputs.end(), plan.task.inputs.begin(), plan.task.inputs.end());
  return inputs;
}

void notice_idle_training_flags(const RunPlan& plan, const TrainingOptions& options,
                                const Process& process) {
  const auto idle = [&](std::initializer_list<const char*> flags, const std::string& why) {
    notice_idle(options, process, flags, why);
  };
  if (plan.start == Start::resume) {
    idle({"--pretrained", "--start-epoch"}, "a resumed run goes on from its checkpoint");
    idle({"--checkname"}, "a resumed run stays in its folder");
    if (options.batch_size != plan.batch_size) {
      idle({"--batch-size"}, "a resumed run keeps its global batch");
    }
  } else if (!options.out.empty()) {
    idle({"--checkname"}, "--out names the folder");
  }
  if (!options.weights.empty() && options.resume.empty()) {
    idle({"--ft"}, "--weights always starts a new run");
  }
  if (options.schedule.decay != RateDecay::step)
    idle({"--lr-step"}, "it needs --lr-scheduler step");
  if (options.no_val) idle({"--val-epochs", "--val-steps"}, "--no-val turns validation off");
  if (options.learning.weight_decay == 0.0F) idle({"--no-bn-wd"}, "--weight-decay is 0");
}

void schedule_run(RunPlan& plan, const TrainingOptions& options) {
  const Index epoch = plan.task.samples / plan.state.global_batch;
  require(epoch > 0, "a global batch of ", plan.state.global_batch, " is larger than the ",
          plan.task.samples, " training samples; lower --batch-size");
  Schedule schedule = options.schedule;
  schedule.base = plan.state.base_rate;
  schedule.steps =
      options.iterations.value_or(options.epochs.value_or(plan.task.default_epochs) * epoch);
  schedule.warmup_steps += std::llround(options.warmup_epochs * static_cast<double>(epoch));
  if (options.rate_step_epochs) schedule.period = *options.rate_step_epochs * epoch;
  require(schedule.decay != RateDecay::step || options.rate_step_epochs,
          "--lr-scheduler step needs --lr-step, the epochs between its drops");
  require(schedule.warmup_steps < schedule.steps, "the warm-up takes ", schedule.warmup_steps,
          " of the run's ", schedule.steps, " steps; shorten --warmup-epochs or --warmup-steps");
  require(schedule.minimum <= schedule.base, "--min-lr is ", schedule.minimum,
          ", above the base rate of ", schedule.base);
  if (plan.start != Start::resume) {
    plan.state.step = options.start_epoch * epoch;
    require(plan.state.step < schedule.steps, "--start-epoch ", options.start_epoch,
            " is past the end of the run; raise --epochs");
  }
  require(options.patience == 0 || !options.no_val, "--patience needs validation; drop --no-val");
  plan.run = {
      .folder = {folder_of(plan, options), plan.start == Start::resume ? plan.source.file : "",
                 options.overwrite, inputs_of(plan, options)},
      .schedule = schedule,
      .steps_per_epoch = epoch,
      .max_steps = options.max_steps,
      .validate_every = options.no_val ? 0 : options.val_steps.value_or(options.val_epochs * epoch),
      .checkpoint_every = options.checkpoint_steps.value_or(epoch),
      .checkpoint_minutes = options.checkpoint_minutes,
      .patience = options.patience,
      .validation_setting = validation_setting(plan.task.val_fingerprint, plan.task.val_protocol)};
}

}  // namespace

RunPlan begin_plan(const TrainingOptions& options, const Process& process) {
  RunPlan plan;
  const std::string& file = options.resume.empty() ? options.weights : options.resume;
  if (file.empty()) {
    require(!options.fine_tune, "--ft needs the weights to start from: --resume FILE");
    return plan;
  }
  plan.start = options.resume.empty() || options.fine_tune ? Start::fine_tune : Start::resume;
  require(plan.start == Start::resume || options.pretrained.empty(),
          "--pretrained would be overwritten by ", file, "; give one of them");
  plan.source = read_source(file, process);
  require(plan.start == Start::fine_tune || plan.source.run, file,
          " holds weights but no run to continue; give the run's checkpoint.safetensors, "
          "or add --ft to start from these weights");
  return plan;
}

std::vector<std::string> split_names(const TrainingOptions& options) {
  if (options.no_val || options.train_split == "val") return {options.train_split};
  return {options.train_split, "val"};
}

DataOptions data_for(const RunPlan& plan, DataOptions given) {
  // Each rank loads its own samples, so each reports those that it passes over.
  given.skipped = [](const std::string& notice) { detail::print_error_line("notice: " + notice); };
  if (plan.start == Start::scratch) return given;
  given.recorded = data_record_in(plan.source.file, plan.source.metadata);
  given.weights_use = plan.start == Start::resume ? WeightsUse::resume : WeightsUse::fine_tune;
  return given;
}

void adapt_channels(RunPlan& plan, Index own, Index wanted) {
  require(plan.start == Start::scratch ||
              (plan.start == Start::fine_tune && adapt_input_channels(plan.source.state, wanted)),
          plan.source.file.string(), " takes ", own, " channels, not ", wanted,
          "; change --channels");
}

void finish_plan(RunPlan& plan, TaskFacts task, const TrainingOptions& options,
                 const Process& process) {
  plan.task = std::move(task);
  plan.flags = options.recorded;
  plan.flags["data"] = {plan.task.fingerprint};
  if (plan.start == Start::resume) {
    resume_state(plan, options, process);
  } else {
    start_state(plan, options, process);
  }
  schedule_run(plan, options);
  notice_idle_training_flags(plan, options, process);
  std::string config =
      "# The options of this run. `train --config config.toml --out OTHER` repeats it.\n" +
      options.config;
  // The global batch and the rate depend on the ranks, and their default on the machine.
  const std::string ranks = text(process.ranks / options.machine.cluster.machines);
  if (plan.flags.try_emplace("--ranks", std::vector{ranks}).second) {
    config += "ranks = " + ranks + '\n';
  }
  plan.run.description = {.config = config, .list_names = plan.task.list_names};
  if (plan.start == Start::scratch && !options.pretrained.empty()) {
    plan.start = Start::backbone;
    plan.source = read_backbone(options.pretrained, plan.task.channels, process);
  }
  plan.stop = std::make_shared<StopSignal>();
}

}  // namespace program
