#include <array>
#include <memory>
#include <optional>
#include <string>

#include "common/loading.hpp"
#include "common/training.hpp"
#include "encoding/data/data_record_file.hpp"
#include "encoding/interactive/augmentation.hpp"
#include "encoding/interactive/image_scores.hpp"
#include "encoding/interactive/loader.hpp"
#include "encoding/train/pretrained.hpp"
#include "encoding/train/transfer.hpp"
#include "interact/commands.hpp"
#include "interact/data.hpp"
#include "interact/model.hpp"

namespace interact {
namespace {

struct TrainPlan : RunPlan {
  FbrsCard card;
  std::optional<ObjectData> train;
  std::optional<ObjectData> val;
  std::vector<double> scores;
};

ClickAugmentation augmentation_of(const TrainOptions& options, bool distorts) {
  return {options.crop,
          ScaleFunction::uniform(options.scale_range.front(), options.scale_range.back()),
          distorts};
}

void open_data(TrainPlan& plan, const TrainOptions& options, const Process& process) {
  const DataOptions data = data_for(plan, options.data);
  const std::vector<ObjectData> splits =
      open_splits(data, split_names(options), ObjectUse::training, options, process);
  plan.train = splits.front();
  if (!options.no_val) plan.val = splits.back();
  if (!options.scores.empty()) plan.scores = read_image_scores(options.scores, plan.train->names());

  const DatasetInfo& info = plan.train->info();
  plan.card.label_reading = info.record.reading_given.value_or(false) ? info.label_reading : "";
  plan.card.class_names = data.classes.empty() ? std::vector<std::string>() : info.class_names;
}

/// The flags that decide a validation's crops and clicks.
std::string validation_protocol(const TrainOptions& options) {
  return detail::text("crops of ", options.crop, " at scales ", options.scale_range.front(), " to ",
                      options.scale_range.back(), ", up to ", options.sampler.max_clicks,
                      " clicks, seed ", options.seed);
}

/// The input is normalised as for the backbone of --pretrained, which is the default of --backbone.
void adopt_backbone(TrainPlan& plan, const TrainOptions& options, const Process& process) {
  const PretrainedBackbone backbone = describe_backbone(options.pretrained, process);
  if (backbone.normalization)
    plan.card.normalization = adapt_normalization(*backbone.normalization, 3);
  for (NamedArray& array : plan.source.state) {
    if (array.name.starts_with(detail::backbone_prefix) &&
        !detail::is_image_classifier(array.name)) {
      array.name.replace(0, detail::backbone_prefix.size(), detail::fbrs_backbone_prefix);
    }
  }
  FbrsSpec& spec = plan.card.spec;
  spec.backbone = !backbone.name.empty()
                      ? backbone.name
                      : detail::infer_fbrs_backbone(plan.source.state).value_or(spec.backbone);
  spec = with_flags(spec, options.model);
}

TrainPlan plan_training(TrainOptions options, const Process& process) {
  detail::require_crop(options.crop);
  detail::require(options.scale_range.front() <= options.scale_range.back(), "--scale-range is ",
                  options.scale_range.front(), ' ', options.scale_range.back(),
                  "; give the lesser first");
  TrainPlan plan{begin_plan(options, process)};
  plan.card = plan.start == RunPlan::Start::scratch ? FbrsCard{with_flags({}, options.model)}
                                                    : card_of(plan.source, options.model, process);
  open_data(plan, options, process);

  // The recipe's rate does not follow the batch, and falls after five sixths of the run.
  const bool has_period = options.rate_step_epochs.has_value();
  if (!has_period) options.rate_step_epochs = 1;
  const Index global_batch = options.batch_size * process.ranks * options.accumulate;
  finish_plan(plan,
              {.samples = plan.train->size(),
               .fingerprint = plan.train->info().fingerprint,
               .val_fingerprint = plan.val ? plan.val->info().fingerprint : "none",
               .val_protocol = validation_protocol(options),
               .inputs = plan.train->info().paths,
               .default_epochs = 120,
               .default_rate = 5e-5 * 16 / static_cast<double>(global_batch),
               .folder = std::filesystem::path(plan.train->layout()) / "fbrs"},
              options, process);
  if (!has_period) plan.run.schedule.period = ceil_div(5 * plan.run.schedule.steps, 6);
  if (plan.start == RunPlan::Start::backbone) adopt_backbone(plan, options, process);
  plan.task.model = "f-BRS on " + plan.card.spec.backbone;
  plan.task.metadata = with_data_record(to_metadata(plan.card), plan.train->info().record);
  return plan;
}

/// Each image's target from its sampled clicks, in one plain pass.
std::optional<Validation> validation_of(Network& network, const TrainPlan& plan,
                                        const TrainOptions& options, const Rank& rank) {
  struct Totals {
    double loss = 0;
    double iou = 0;
    double targets = 0;
  };
  Totals own;
  const ObjectData& data = plan.val.value();
  LoaderOptions loading = share_of(rank, plan.card.normalization);
  loading.seed = options.seed;
  Progress progress({.unit = "image", .total = data.size(), .out = rank.leads ? stderr : nullptr});
  Index done = 0;
  for (const ClickBatch& batch : click_evaluation_batches(data, augmentation_of(options, false),
                                                          {loading, options.sampler})) {
    if (StopSignal::received()) break;
    const ScoredLogits scored = network.score(batch);
    done = min_of(done + rank.ranks, data.size());
    progress.update(done);
    own.loss += scored.loss;
    Mask truth(batch.shape.size());
    std::ranges::copy(batch.labels, truth.values.begin());  // -1 becomes `ignored`.
    if (!has_object(truth)) continue;
    own.iou += object_iou(
        truth, detail::pixels_where(truth.size, [&](Index i) { return scored.logits[i] > 0; }));
    ++own.targets;
  }
  if (any_rank(rank.host, StopSignal::received())) return std::nullopt;
  Totals all;
  for (const Totals& part : gather(rank.host, own)) {
    all = {all.loss + part.loss, all.iou + part.iou, all.targets + part.targets};
  }
  const double iou = all.iou / max_of(all.targets, 1.0);
  const double loss = all.loss / static_cast<double>(data.size());
  const char* const protocol = "crops, sampled clicks, one pass";
  return Validation{iou,
                    {{"iou", iou}, {"val_loss", loss}, {"protocol", protocol}},
                    detail::text("IoU ", detail::decimals(iou, 4), ", loss ",
                                 detail::decimals(loss, 4), " (", protocol, ')')};
}

}  // namespace

Work train(const TrainOptions& options, const Process& process) {
  auto plan = std::make_shared<TrainPlan>(plan_training(options, process));
  return [&options, plan](const Rank& rank) {
    announce(*plan, rank);
    auto batches =
        click_training_batches(*plan->train, augmentation_of(options, true),
                               {training_share(*plan, options, rank, plan->card.normalization),
                                options.sampler, plan->scores});
    const auto network = rank.make_network<Network>(plan->card.spec, options.seed);
    run_plan(*plan, options, rank, *network,
             {.feed = feeder(batches, *network),
              .validate = [&] { return validation_of(*network, *plan, options, rank); }});
  };
}

}  // namespace interact
