#pragma once

// What `train` adds to the library's trainer, in every program: the recorded flags, the notices on
// flags that cannot act, and the JSON result.

#include <concepts>
#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "encoding/cli/idle_flags.hpp"
#include "encoding/cli/output.hpp"
#include "encoding/train/fit.hpp"

namespace encoding::detail::program {

/// The command's options, with those that all commands have.
inline TrainingOptions training_options(const TrainCommand& command) {
  TrainingOptions options = command.training;
  options.weights = command.weights;
  options.seed = command.seed;
  options.workers = command.machine.workers;
  options.overwrite = command.overwrite;
  return options;
}

inline Invocation invocation_of(const TrainCommand& command, const ProgramProcess& process) {
  Invocation invocation{
      process.catalog,
      command.recorded,
      "# The options of this run. `train --config config.toml --out OTHER` repeats it.\n" +
          command.config,
      command.named_files,
      command.checkname,
      command.since_start};
  // The global batch and the rate depend on the ranks, and their default on the machine.
  const std::string ranks = text(process.ranks / command.machine.cluster.machines);
  if (invocation.flags.try_emplace("--ranks", std::vector{ranks}).second) {
    invocation.config += "ranks = " + ranks + '\n';
  }
  return invocation;
}

inline void notice_idle_training_flags(const RunPlan& plan, const TrainCommand& command,
                                       const Process& process) {
  const TrainingOptions& options = plan.options;
  const auto idle = [&](std::initializer_list<const char*> flags, const std::string& why) {
    notice_idle(command, process, flags, why);
  };
  if (plan.start == RunPlan::Start::resume) {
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
  if (options.lr_scheduler != RateDecay::step) idle({"--lr-step"}, "it needs --lr-scheduler step");
  if (options.no_val) idle({"--val-epochs", "--val-steps"}, "--no-val turns validation off");
  if (options.weight_decay == 0.0F) idle({"--no-bn-wd"}, "--weight-decay is 0");
}

inline void conclude(const RunResult& result, const TrainCommand& options, const Rank& rank) {
  const std::filesystem::path folder = gather(rank.host, result.folder.string()).front();
  if (options.json && rank.leads) {
    Json json{{"end", describe(result.end)},
              {"step", result.state.step},
              {"loss", or_null(result.loss)},
              {"best_score", or_null(result.state.best_score)},
              {"best_step", or_null(result.best_step)},
              {"out", folder.string()}};
    if (result.validation) json.update(result.validation->record);
    print_json(json);
  }
  rank_barrier(rank.host);
  if (result.end == RunEnd::interrupted) throw Error(describe_ending(result, folder));
  rank.say(describe_ending(result, folder));
}

/// Plans a run of the task, which the ranks of the process then share.
template <class Task>
std::shared_ptr<typename Task::Plan> plan_run(const Task& task, const TrainCommand& command,
                                              const ProgramProcess& process) {
  auto plan = std::make_shared<typename Task::Plan>(task, training_options(command),
                                                    invocation_of(command, process), process);
  notice_idle_training_flags(*plan, command, process);
  return plan;
}

/// Each rank's part in the run.
template <std::derived_from<RunPlan> Plan>
Work training_work(const std::shared_ptr<Plan>& plan, const TrainCommand& command) {
  return [&command, plan, stop = std::make_shared<StopSignal>()](const DeviceRank& rank) {
    const auto make = [&](const auto& spec) {
      return rank.make_network<typename Plan::Interface>(spec, command.seed);
    };
    conclude(plan->fit(rank, make), command, rank);
  };
}

}  // namespace encoding::detail::program
