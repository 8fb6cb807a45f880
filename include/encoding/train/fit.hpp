#pragma once

// One rank's part in a planned run, for any task: its first weights, its batches, and
// `run_training`.

#include <algorithm>
#include <concepts>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "encoding/train/load_weights.hpp"
#include "encoding/train/run_plan.hpp"
#include "encoding/train/step_batches.hpp"
#include "encoding/train/stop_signal.hpp"

namespace encoding::detail {

/// Makes a task's network on this rank's back end.
template <std::derived_from<Network> Interface>
using MakeNetwork = std::function<std::unique_ptr<Interface>(const typename Interface::Spec&)>;

/// What a task does with its batches, where the network cannot take them as they are.
template <class Item>
struct Feeding {
  std::function<void(const Item&)> feed;
  /// Runs once the network has its first weights, and before the run times its steps.
  std::function<void()> prepare = [] {};
};

/// A plan's network and batches as a `FlaggingTask`. Each batch has an `epoch` and `names`.
template <std::derived_from<Network> Interface, class Item>
class PlannedTask {
 public:
  using Validate = std::function<std::optional<Validation>()>;

  PlannedTask(RunPlan& plan, const Rank& rank, Interface& network, Prefetcher<Item>& batches,
              Validate validation, Feeding<Item> feeding)
      : plan_(&plan),
        network_(&network),
        batches_(batches, {.first = plan.state.step,
                           .end = plan.run.schedule.steps,
                           .steps_per_epoch = plan.run.steps_per_epoch,
                           .passes = plan.options.accumulate}),
        validate_(std::move(validation)),
        feeding_(std::move(feeding)),
        optimizer_(network.start_training(plan.options)) {
    load_first_weights(rank);
    start_average_and_optimizer();
    release_weights(plan.source, rank);
    with_memory_advice(feeding_.prepare);
  }

  std::vector<std::string> feed() {
    std::vector<std::string> names;
    for (Index pass = 0; pass < plan_->options.accumulate; ++pass) {
      with_memory_advice([&] {
        const Item batch = batches_.next();
        feeding_.feed(batch);
        names.insert(names.end(), batch.names.begin(), batch.names.end());
      });
    }
    return names;
  }
  bool can_feed(Index steps) { return batches_.can_load(steps); }
  std::function<double()> step(Index step, double rate) {
    return [outcome = step_with_flag(step, rate, std::nullopt)] { return outcome().loss; };
  }
  std::function<FlaggedLoss()> step_with_flag(Index step, double rate, std::optional<bool> flag) {
    return with_memory_advice([&] { return network_->step(step, rate, flag); });
  }
  std::optional<Validation> validate() {
    network_->swap_average();
    std::optional<Validation> validation = validate_();
    network_->swap_average();
    return validation;
  }
  LazyStateDict weights() { return network_->save(weights_); }
  /// Leaves the network with the weights that were saved last.
  void finish() { network_->swap_average(); }
  Metadata metadata() { return with_flags_entry(plan_->facts.metadata, plan_->invocation.flags); }
  LazyStateDict optimizer_state() { return network_->save(optimizer_); }

 private:
  void load_first_weights(const Rank& rank) {
    const WeightsSource& source = plan_->source;
    const auto is_in_backbone = [&](const NamedParameter& entry) {
      return entry.name.starts_with(network_->architecture().backbone_prefix);
    };
    const bool has_backbone = std::ranges::any_of(network_->parameters(), is_in_backbone);
    require(has_backbone ||
                (plan_->start != RunPlan::Start::backbone && !plan_->options.freeze_backbone),
            "`pretrained` and `freeze_backbone` need a backbone, and this network has none; name "
            "one \"pretrained\" in its visit()");
    switch (plan_->start) {
      case RunPlan::Start::scratch:
        network_->reset(network_->parameters());
        if (has_backbone && plan_->facts.takes_pretrained && !plan_->wants_scratch) {
          rank.say(
              "training from scratch; `pretrained = imagenet` would give the backbone a start");
        }
        return;
      case RunPlan::Start::backbone:
        return load_backbone(*network_, source, rank);
      case RunPlan::Start::fine_tune:
        return load_what_fits(*network_, source, rank);
      case RunPlan::Start::resume:
        load_exactly(*network_, source, rank);
    }
  }

  /// With an average, that is what a checkpoint has as its weights. The ones that the optimiser
  /// changes then join its state, so they must be loaded after the average has been taken.
  void start_average_and_optimizer() {
    weights_ = network_->parameters();
    if (plan_->options.ema > 0) {
      for (const auto& [name, parameter] : weights_)
        optimizer_.push_back({"live." + name, parameter});
      weights_ = network_->start_averaging(plan_->options.ema);
    }
    if (plan_->start != RunPlan::Start::resume) return;
    const WeightsSource& source = plan_->source;
    require(source.optimizer.size() == optimizer_.size(), source.file.string(),
            " was trained with another `optimizer` or `ema`; keep those, or add `fine_tune`");
    network_->load(optimizer_, source.optimizer);
  }

  template <std::invocable Call>
  std::invoke_result_t<Call> with_memory_advice(const Call& call) const {
    try {
      return call();
    } catch (const OutOfMemory& error) {
      throw OutOfMemory(text(error.what(), "; ", plan_->facts.memory_advice));
    } catch (const std::bad_alloc&) {
      throw OutOfMemory("out of memory; " + plan_->facts.memory_advice);
    }
  }

  const RunPlan* plan_;
  Interface* network_;
  StepBatches<Item> batches_;
  Validate validate_;
  Feeding<Item> feeding_;
  Parameters optimizer_;
  Parameters weights_;  // that are validated and saved
};

inline std::string plan_summary(const RunPlan& plan, const Rank& rank, const char* line_break,
                                Index steps) {
  const std::string length = steps == open_length
                                 ? text("for ", plan.options.minutes.value(), " minutes")
                                 : text(steps, " in all");
  return text(plan.facts.samples, ' ', plan.facts.sample_name, ", ", plan.run.steps_per_epoch,
              " steps an epoch, ", length, line_break, "global batch ", plan.state.global_batch,
              ", base rate ", plan.state.base_rate, "; ranks: ", rank.ranks,
              rank.threads > 0 ? text(", threads each: ", rank.threads) : "");
}

/// Checks that the ranks have one plan, and says it.
inline void announce(const RunPlan& plan, const Rank& rank) {
  rank.agree("their training data", plan.facts.fingerprint);
  rank.agree("their validation data", plan.facts.val_fingerprint);
  rank.agree("their first step", text(plan.state.step));
  rank.say(plan.facts.model + "; " + plan_summary(plan, rank, "\n", plan.run.schedule.steps));
}

/// The rank's share of the run's batches, from the plan's first step on.
inline LoaderOptions training_share(const RunPlan& plan, const Rank& rank,
                                    const Normalization& normalization = {}) {
  const Index epoch = plan.run.steps_per_epoch;
  const Index step = plan.state.step;
  LoaderOptions loading = share_of(rank, normalization);
  loading.batch_size = plan.batch_size;
  loading.seed = plan.options.seed;
  loading.epochs = ceil_div(plan.run.schedule.steps, epoch);
  loading.first_step = step / epoch * steps_per_epoch(plan.epoch_samples(), loading) +
                       step % epoch * plan.options.accumulate;
  return loading;
}

inline std::string where_the_weights_are(const RunResult& result) {
  const std::string best = (result.folder / RunFolder::best_name).string();
  if (!result.best_step) return "the best weights, of an earlier step, are " + best;
  return text(result.state.best_score ? "the best weights" : "the weights", ", of step ",
              *result.best_step, ", are ", best);
}

/// How a run ended, and what to do next. `folder` is the run's.
inline std::string describe_ending(const RunResult& result, const std::filesystem::path& folder) {
  const std::string ending = text(describe(result.end), " after step ", result.state.step);
  if (result.end != RunEnd::paused && result.end != RunEnd::interrupted) {
    return ending + "; " + where_the_weights_are(result);
  }
  return text(ending, "; continue with `resume` ",
              shell_word((folder / RunFolder::checkpoint_name).native()));
}

/// A config file, with the length that the run came to in place of its time.
inline std::string with_length_lines(std::string config, const TimedLength& length) {
  const std::size_t line = config.find("\nminutes = ");
  if (line == std::string::npos) return config;
  return config.replace(line, config.find('\n', line + 1) - line,
                        text("\niters = ", length.steps, "  # what fitted into ", length.minutes,
                             " minutes\nhold-steps = ", length.hold_steps,
                             length.cut_steps > 0 ? text("\ncut-steps = ", length.cut_steps) : ""));
}

/// Gives the network its first weights, and trains it on the batches. `validate` gives all ranks
/// the same result, or none if `StopSignal::received` cut it short.
template <std::derived_from<Network> Interface, class Item, std::invocable Validate>
RunResult run_plan(RunPlan& plan, const Rank& rank, Interface& network, Prefetcher<Item>& batches,
                   Validate validate, Feeding<Item> feeding) {
  PlannedTask<Interface, Item> task(plan, rank, network, batches, validate, std::move(feeding));
  static_assert(FlaggingTask<decltype(task)>, "else GPU ranks would meet at every step");
  RunOptions run = plan.run;
  run.late_loss = network.runs_ahead();
  run.interrupted = StopSignal::received;
  run.description.title = plan.facts.model;
  run.description.summary = plan_summary(plan, rank, "; ", run.schedule.steps);
  if (run.time_limit) {
    run.time_limit->describe = [&plan, &rank, open = run.description](const TimedLength& length) {
      RunDescription description = open;
      description.summary = plan_summary(plan, rank, "; ", length.steps);
      description.config = with_length_lines(open.config, length);
      return description;
    };
  }
  RunResult result = run_training(task, rank.host, run, plan.state);
  task.finish();
  return result;
}
/// The same for batches that the network's `feed` takes.
template <std::derived_from<Network> Interface, class Item, std::invocable Validate>
RunResult run_plan(RunPlan& plan, const Rank& rank, Interface& network, Prefetcher<Item>& batches,
                   Validate validate) {
  return run_plan(plan, rank, network, batches, std::move(validate),
                  Feeding<Item>{[&network](const Item& batch) { network.feed(batch); }});
}

}  // namespace encoding::detail
