#include "common/training.hpp"

#include "common/loading.hpp"
#include "common/output.hpp"
#include "encoding/train/run_flags.hpp"

namespace program {
namespace {

using detail::text;
using Start = RunPlan::Start;

class Task {
 public:
  Task(RunPlan& plan, const TrainingOptions& options, const Rank& rank, Network& network,
       const TrainingHooks& hooks)
      : plan_(&plan),
        rank_(&rank),
        network_(&network),
        hooks_(&hooks),
        optimizer_(network.start_training(options.learning)),
        passes_(options.accumulate),
        step_(plan.state.step) {
    load();
    release(plan.source, rank);
  }

  std::vector<std::string> feed() {
    const Index epoch = step_++ / plan_->run.steps_per_epoch;
    std::vector<std::string> names;
    for (Index pass = 0; pass < passes_; ++pass) {
      const std::vector<std::string> fed = advising([&] { return hooks_->feed(epoch); });
      names.insert(names.end(), fed.begin(), fed.end());
    }
    return names;
  }
  std::function<double()> step(Index step, double rate) {
    return advising([&] { return network_->step(step, rate); });
  }
  std::optional<Validation> validate() { return hooks_->validate(); }

  LazyStateDict weights() { return network_->save(network_->parameters()); }
  Metadata metadata() { return detail::with_flags_entry(plan_->task.metadata, plan_->flags); }
  LazyStateDict optimizer_state() { return network_->save(optimizer_); }

 private:
  void load() {
    const WeightsSource& source = plan_->source;
    switch (plan_->start) {
      case Start::scratch:
        network_->reset(network_->parameters());
        if (plan_->task.takes_pretrained) {
          rank_->say("training from scratch; --pretrained would give the backbone a start");
        }
        return;
      case Start::backbone:
        load_backbone(*network_, source, *rank_);
        return;
      case Start::fine_tune:
        load_what_fits(*network_, source, *rank_);
        return;
      case Start::resume:
        load_exactly(*network_, source, *rank_);
        detail::require(source.optimizer.size() == optimizer_.size(), source.file.string(),
                        " was trained with another --optimizer; keep that, or add --ft");
        network_->load(optimizer_, source.optimizer);
    }
  }

  template <class Call>
  std::invoke_result_t<Call> advising(Call call) const {
    try {
      return call();
    } catch (const OutOfMemory& error) {
      throw OutOfMemory(text(error.what(), "; ", hooks_->memory_advice));
    } catch (const std::bad_alloc&) {
      throw OutOfMemory("out of memory; " + hooks_->memory_advice);
    }
  }

  const RunPlan* plan_;
  const Rank* rank_;
  Network* network_;
  const TrainingHooks* hooks_;
  Parameters optimizer_;
  Index passes_;
  Index step_;
};

std::string plan_summary(const RunPlan& plan, const Rank& rank, const char* line_break) {
  return text(plan.task.samples, ' ', plan.task.sample_name, ", ", plan.run.steps_per_epoch,
              " steps an epoch, ", plan.run.schedule.steps, " in all", line_break, "global batch ",
              plan.state.global_batch, ", base rate ", plan.state.base_rate,
              "; ranks: ", rank.ranks, ", threads each: ", rank.device.threads);
}

std::string where_the_weights_are(const RunResult& result) {
  const std::string best = (result.folder / RunFolder::best_name).string();
  if (!result.best_step) return "the best weights, of an earlier step, are " + best;
  return text(result.state.best_score ? "the best weights" : "the weights", ", of step ",
              *result.best_step, ", are ", best);
}

void conclude(const RunResult& result, const TrainingOptions& options, const Rank& rank) {
  const char* const end = describe(result.end);
  const std::filesystem::path folder = gather(rank.host, result.folder.string()).front();
  if (options.json && rank.leads) {
    Json json{{"end", end},
              {"step", result.state.step},
              {"loss", detail::or_null(result.loss)},
              {"best_score", detail::or_null(result.state.best_score)},
              {"best_step", detail::or_null(result.best_step)},
              {"out", folder.string()}};
    if (result.validation) json.update(result.validation->record);
    print_json(json);
  }
  const std::string ending = text(end, " after step ", result.state.step);
  const std::string onward =
      text(ending, "; continue with --resume ",
           detail::shell_word((folder / RunFolder::checkpoint_name).native()));
  rank_barrier(rank.host);
  if (result.end == RunEnd::interrupted) throw Error(onward);
  rank.say(result.end == RunEnd::paused ? onward : ending + "; " + where_the_weights_are(result));
}

}  // namespace

void announce(const RunPlan& plan, const Rank& rank) {
  rank.agree("their training data", plan.task.fingerprint);
  rank.agree("their validation data", plan.task.val_fingerprint);
  rank.agree("their first step", text(plan.state.step));
  rank.say(plan.task.model + "; " + plan_summary(plan, rank, "\n"));
}

LoaderOptions training_share(const RunPlan& plan, const TrainingOptions& options, const Rank& rank,
                             const Normalization& normalization) {
  const Index epoch = plan.run.steps_per_epoch;
  const Index step = plan.state.step;
  LoaderOptions loading = share_of(rank, normalization);
  loading.batch_size = plan.batch_size;
  loading.seed = options.seed;
  loading.epochs = ceil_div(plan.run.schedule.steps, epoch);
  loading.first_step = step / epoch * steps_per_epoch(plan.task.samples, loading) +
                       step % epoch * options.accumulate;
  return loading;
}

void run_plan(RunPlan& plan, const TrainingOptions& options, const Rank& rank, Network& network,
              const TrainingHooks& hooks) {
  Task task(plan, options, rank, network, hooks);
  RunOptions run = plan.run;
  run.late_loss = network.runs_ahead();
  run.interrupted = StopSignal::received;
  run.description.title = plan.task.model;
  run.description.summary = plan_summary(plan, rank, "; ");
  conclude(run_training(task, rank.host, run, plan.state), options, rank);
}

}  // namespace program
