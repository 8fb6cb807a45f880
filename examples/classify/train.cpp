#include <initializer_list>
#include <memory>
#include <optional>
#include <vector>

#include "classify/scoring.hpp"
#include "common/idle_flags.hpp"
#include "common/training.hpp"
#include "encoding/data/data_record_file.hpp"
#include "encoding/train/match_classes.hpp"
#include "encoding/train/pretrained.hpp"
#include "encoding/train/report/class_scores.hpp"

namespace classify {
namespace {

using detail::require;
using detail::text;
using Start = RunPlan::Start;

struct TrainPlan : RunPlan {
  ClassifierCard card;
  std::vector<ClassificationData> splits;  // for training; the last is for any validation
};

void open_data(TrainPlan& plan, const TrainOptions& options, const Process& process) {
  ClassifierCard& card = plan.card;
  DataOptions data = data_for(plan, options.data);
  if (data.image.channels == 0 && card.spec.in_channels != 3) {
    data.image.channels = card.spec.in_channels;
  }
  plan.splits = open_splits(data, split_names(options), process);
  const std::vector<std::string>& classes = plan.splits.front().class_names();
  require(classes.size() > 1 && std::ssize(classes) <= max_classes, "the split ",
          options.train_split, " has the classes ", detail::listed(classes), ", but needs 2 to ",
          max_classes, "; give each class its own folder");
  require(plan.start != Start::resume || classes == card.class_names, options.resume,
          " has the classes ", detail::listed(card.class_names), ", but the data has ",
          detail::listed(classes), "; add --ft to start a new run from its weights");
  match_classes(plan.source.state, card.class_names, classes);
  card.class_names = classes;
  card.spec.classes = std::ssize(classes);

  const Index channels = data.image.channels > 0 ? data.image.channels : 3;
  if (channels == card.spec.in_channels) return;
  adapt_channels(plan, card.spec.in_channels, channels);
  card.spec.in_channels = channels;
  card.normalization = adapt_normalization(card.normalization, channels);
}

void notice_idle_recipe_flags(const TrainPlan& plan, const TrainOptions& options,
                              const Process& process) {
  const auto idle = [&](std::initializer_list<const char*> flags, const char* why) {
    notice_idle(options, process, flags, why);
  };
  notice_idle_model_flags(plan.card, options, process);
  if (options.no_val) idle({"--test-batch-size"}, "--no-val skips validation");
  if (plan.start != Start::scratch || !options.pretrained.empty()) {
    idle({"--last-gamma"}, "the norms' scales come from the weights");
  }
  if (process.ranks == 1) idle({"--sync-bn"}, "there is only one rank");
  if (plan.card.spec.in_channels < 3) idle({"--lighting"}, "the images have no colours");
}

TrainPlan plan_training(const TrainOptions& options, const Process& process) {
  const std::string& dataset = options.data.dataset;
  TrainPlan plan{begin_plan(options, process)};
  ClassifierCard& card = plan.card;
  card = plan.start == Start::scratch ? new_card(options, process)
                                      : card_to_train(plan.source, options, process);
  card.framing = with_flags(card.framing, options.model);
  validate(card.spec, options.regularizers);
  open_data(plan, options, process);
  notice_idle_recipe_flags(plan, options, process);

  const bool is_own = dataset == "folder";
  const std::string model = (card.spec.deepten ? "deepten_" : "") + card.spec.backbone;
  // PyTorch-Encoding's rate is 0.1 for each rank, whatever the batch.
  const double published_rate = 1.6 / static_cast<double>(options.batch_size * options.accumulate);
  finish_plan(plan,
              {.model = text(model, ", ", card.spec.classes, " classes"),
               .metadata = with_data_record(to_metadata(card), plan.splits.front().info().record),
               .channels = card.spec.in_channels,
               .samples = plan.splits.front().size(),
               .fingerprint = plan.splits.front().fingerprint(),
               .val_fingerprint = options.no_val ? "none" : plan.splits.back().fingerprint(),
               .val_protocol = describe(card.framing),
               .inputs = plan.splits.front().info().paths,
               .default_epochs = is_own ? 50 : 120,
               .default_rate = is_own ? 0.01 : published_rate,
               .folder = std::filesystem::path(dataset) / model},
              options, process);
  return plan;
}

ClassAugmentation augmentation_of(const Framing& framing, const TrainOptions& options) {
  ClassAugmentation changes{.framing = framing, .flip = options.flip};
  if (framing.style == Framing::Style::shift) changes.jitter = changes.lighting = 0;
  changes.jitter = options.jitter.value_or(changes.jitter);
  changes.lighting = options.lighting.value_or(changes.lighting);
  if (options.rand_augment) changes.rand_augment.emplace();
  return changes;
}

Design design_of(const TrainPlan& plan, const TrainOptions& options) {
  Design design{plan.card.spec, options.regularizers};
  // A tape counts passes.
  design.regularizers.drop_block.ramp_start = plan.run.schedule.warmup_steps * options.accumulate;
  design.regularizers.drop_block.ramp_end = plan.run.schedule.steps * options.accumulate;
  return design;
}

/// Gives all ranks the running statistics of rank 0, whose weights are the ones that are saved.
void share_statistics(Network& network, const Rank& rank) {
  Parameters statistics = network.parameters();
  std::erase_if(statistics, [](const NamedParameter& entry) {
    return entry.parameter.role() != Role::statistic;
  });
  StateDict state = fetch_all(network.save(statistics));
  for (NamedArray& array : state) {
    std::copy_n(gather_values<float>(rank.host, array.values).begin(), array.values.size(),
                array.values.begin());
  }
  network.load(statistics, state);
}

std::optional<Validation> validation_of(Network& network, const TrainPlan& plan,
                                        const TrainOptions& options, const Rank& rank) {
  if (rank.ranks > 1 && !options.learning.sync_norms) share_statistics(network, rank);
  const std::optional<TopScores> scores =
      score(network, plan.splits.back(), plan.card,
            options.val_batch_size.value_or(plan.batch_size), rank, StopSignal::received);
  if (!scores) return std::nullopt;
  return Validation{scores->top1(), record_of(*scores, plan.card.framing),
                    summary_of(*scores, plan.card.framing),
                    rank.host.rank() == 0 ? class_scores_html(*scores, plan.card.class_names) : ""};
}

}  // namespace

Work train(const TrainOptions& options, const Process& process) {
  auto plan = std::make_shared<TrainPlan>(plan_training(options, process));
  return [&options, plan](const Rank& rank) {
    announce(*plan, rank);
    ClassLoader batches = training_batches(
        plan->splits.front(), augmentation_of(plan->card.framing, options), options.targets,
        training_share(*plan, options, rank, plan->card.normalization));
    const auto network = rank.make_network<Network>(design_of(*plan, options), options.seed);
    run_plan(*plan, options, rank, *network,
             {.feed = feeder(batches, *network),
              .validate = [&] { return validation_of(*network, *plan, options, rank); }});
  };
}

}  // namespace classify
