#include <array>
#include <memory>
#include <utility>

#include "encoding/train/stop_signal.hpp"
#include "segment/commands.hpp"
#include "segment/output.hpp"
#include "segment/scoring.hpp"
#include "segment/train_plan.hpp"

namespace segment {
namespace {

using detail::text;
using Start = TrainPlan::Start;

class Task {
 public:
  Task(TrainPlan& plan, const TrainOptions& options, const Rank& rank)
      : plan_(&plan),
        options_(&options),
        rank_(&rank),
        batches_(make_loader()),
        network_(rank.make_network(plan.card.spec, options.seed)),
        optimizer_(network_->start_training(plan.learning)),
        step_(plan.state.step) {
    load();
    release(plan.source, rank);
  }

  [[nodiscard]] bool runs_ahead() const { return network_->runs_ahead(); }

  std::vector<std::string> feed() {
    const Index epoch = step_++ / plan_->run.steps_per_epoch;
    std::vector<std::string> names;
    for (Index pass = 0; pass < options_->accumulate;) {
      const Batch batch = batches_.next().value();
      if (batch.epoch < epoch) continue;  // Too few were left to make a step.
      advising([&] { network_->feed(batch); });
      names.insert(names.end(), batch.names.begin(), batch.names.end());
      ++pass;
    }
    return names;
  }

  std::function<double()> step(Index step, double rate) {
    std::function<double()> loss;
    advising([&] { loss = network_->step(step, rate); });
    return loss;
  }

  std::optional<Validation> validate() {
    Protocol protocol = protocol_of({}, plan_->card);
    if (!options_->whole_val) protocol.center_crop = plan_->card.crop;
    const std::optional<Scores> scores = score(*network_, plan_->val.value(), protocol, *rank_,
                                               {.interrupted = StopSignal::received});
    if (!scores) return std::nullopt;
    const Confusion& counts = scores->confusion;
    return Validation{(counts.accuracy() + counts.mean_iou()) / 2,
                      {{"pix_acc", counts.accuracy()},
                       {"miou", counts.mean_iou()},
                       {"pixels", counts.total()},
                       {"val_loss", scores->loss.value_or(0)},
                       {"protocol", protocol.describe()}},
                      text(scores->summary(), " (", protocol.describe(), ')')};
  }

  LazyStateDict weights() { return network_->save(network_->parameters()); }
  Metadata metadata() { return metadata_of(plan_->card, plan_->flags); }
  LazyStateDict optimizer_state() { return network_->save(optimizer_); }

 private:
  [[nodiscard]] Loader make_loader() const {
    const Index epoch = plan_->run.steps_per_epoch;
    const Index step = plan_->state.step;
    LoaderOptions loading = loader_options(*rank_, plan_->card.normalization);
    loading.batch_size = plan_->batch_size;
    loading.seed = options_->seed;
    loading.epochs = ceil_div(plan_->run.schedule.steps, epoch);
    loading.first_step = step / epoch * steps_per_epoch(plan_->train.size(), loading) +
                         step % epoch * options_->accumulate;
    return training_batches(plan_->train, train_transform(options_->augment), loading);
  }

  void load() {
    const Model& source = plan_->source;
    switch (plan_->start) {
      case Start::scratch:
        network_->reset(network_->parameters());
        rank_->say("training from scratch; --pretrained would give the backbone a start");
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
  static void advising(Call call) {
    try {
      call();
    } catch (const OutOfMemory& error) {
      throw OutOfMemory(
          text(error.what(), "; lower --batch-size (--accumulate makes up for it) or --crop-size"));
    }
  }

  const TrainPlan* plan_;
  const TrainOptions* options_;
  const Rank* rank_;
  Loader batches_;
  std::unique_ptr<Network> network_;
  Parameters optimizer_;
  Index step_;
};

std::string outline(const TrainPlan& plan, const Rank& rank) {
  const SegmenterSpec& spec = plan.card.spec;
  const Index steps = plan.run.schedule.steps;
  return text(spec.model, " on ", spec.backbone, ", ", spec.classes, " classes; ",
              plan.train.size(), " images, ", plan.run.steps_per_epoch, " steps an epoch, ", steps,
              " in all\nglobal batch ", plan.state.global_batch, ", base rate ",
              plan.state.base_rate, "; ranks: ", rank.ranks,
              ", threads each: ", rank.device.threads);
}

void conclude(const RunResult& result, const TrainPlan& plan, const TrainOptions& options,
              const Rank& rank) {
  constexpr std::array ends{"finished", "stopped early", "paused", "interrupted"};
  const char* const end = ends.at(static_cast<std::size_t>(result.end));
  const std::filesystem::path& folder = plan.run.folder.path;
  if (options.json && rank.leads) {
    Json json{{"end", end},
              {"step", result.state.step},
              {"loss", detail::or_null(result.loss)},
              {"best_score", detail::or_null(result.state.best_score)},
              {"out", folder.string()}};
    if (result.validation) json.update(result.validation->record);
    print_json(json);
  }
  const std::string ending = text(end, " after step ", result.state.step);
  const std::string onward =
      text(ending, "; continue with --resume ", (folder / RunFolder::checkpoint_name).string());
  barrier(rank.host);
  if (result.end == RunEnd::interrupted) throw Error(onward);
  rank.say(result.end == RunEnd::paused
               ? onward
               : text(ending, "; the weights are ", (folder / RunFolder::best_name).string()));
}

}  // namespace

Work train(const TrainOptions& options, const Process& process) {
  auto plan = std::make_shared<TrainPlan>(plan_training(options, process));
  return [&options, plan, stop = std::make_shared<StopSignal>()](const Rank& rank) {
    rank.agree("their training data", plan->train.info.fingerprint);
    rank.agree("their validation data", plan->val ? plan->val->info.fingerprint : "none");
    rank.agree("their first step", text(plan->state.step));
    rank.say(outline(*plan, rank));
    Task task(*plan, options, rank);
    RunOptions run = plan->run;
    run.late_loss = task.runs_ahead();
    run.interrupted = StopSignal::received;
    conclude(run_training(task, rank.host, run, plan->state), *plan, options, rank);
  };
}

}  // namespace segment
