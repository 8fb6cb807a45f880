#pragma once

#include <algorithm>
#include <filesystem>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "encoding/interactive/augmentation.hpp"
#include "encoding/interactive/clicker.hpp"
#include "encoding/interactive/fbrs_card.hpp"
#include "encoding/interactive/image_scores.hpp"
#include "encoding/interactive/loader.hpp"
#include "encoding/interactive/objects.hpp"
#include "encoding/interactive/training/network.hpp"
#include "encoding/train/fit.hpp"

namespace encoding {

/// Which f-BRS network is meant. What is left empty comes from the weights, or else is
/// `FbrsSpec`'s.
struct FbrsChoice {
  std::string backbone{};
  std::optional<Index> output_stride{};
  std::optional<Index> width{};  ///< The decoder's channels.
};

namespace detail {
class ClickPlan;
}

/// Interactive segmentation with f-BRS for a `Trainer`, as `encoding-interact train` does it.
struct ClickTask {
  using Plan = detail::ClickPlan;

  DataOptions data{.dataset = "auto"};  ///< Its `dataset` is one of `object_layouts()`, or "auto".
  FbrsChoice model;
  std::filesystem::path scores;  ///< Lines of NAME SCORE: low scores are drawn more often.
  Size crop{320, 480};
  std::pair<double, double> scale_range{0.75,
                                        1.25};  ///< The least and most factor on an image's size.
  ClickSampler sampler;
};

namespace detail {

inline FbrsSpec with_choice(FbrsSpec spec, const FbrsChoice& choice) {
  if (!choice.backbone.empty()) spec.backbone = lower_case(choice.backbone);
  spec.output_stride = choice.output_stride.value_or(spec.output_stride);
  spec.width = choice.width.value_or(spec.width);
  static_cast<void>(fbrs_backbone_options(spec));  // Refuses a backbone that will not do.
  return spec;
}

/// The weights' card, with what the choice changes of it. It says what had to be assumed.
inline FbrsCard card_of(WeightsSource& source, const FbrsChoice& choice, const Process& process) {
  unwrap_source(
      source, [](const StateDict& state) { return infer_fbrs_spec(state) ? 1 : 0; }, process);
  FbrsCard card = fbrs_card_of(source.file, source);
  std::set<std::string> settled;
  if (choice.output_stride) settled.insert("output_stride");
  if (!choice.backbone.empty()) settled.insert("backbone");
  say_assumed(source.file, card.assumed, settled, process);
  card.spec = with_choice(card.spec, choice);
  return card;
}

/// `open_object_splits`, with its progress and its notices shown.
inline std::vector<ObjectData> open_click_splits(DataOptions data,
                                                 const std::vector<std::string>& splits,
                                                 ObjectUse use, const Process& process) {
  require(!data.root.empty(), "`root` is required: give the data set's folder");
  if (!process.leads) data.progress = nullptr;
  std::vector<ObjectData> opened = open_object_splits(data, splits, use);
  for (const ObjectData& split : opened) process.say_notices(split.notices());
  return opened;
}

class ClickPlan : public RunPlan {
 public:
  using Interface = FbrsNetwork;
  template <class M>
  static constexpr bool takes = false;

  static TrainingOptions defaults() {
    return {.batch_size = 28,
            .lr_scheduler = RateDecay::step,
            .optimizer = OptimizerKind::adamw,
            .weight_decay = 0};
  }

  ClickPlan(ClickTask task, const TrainingOptions& given, Invocation called, const Process& process)
      : RunPlan(with_defaults(given, defaults()), std::move(called), process,
                [&](const ModelCatalog&) { return with_choice(FbrsSpec(), task.model).backbone; }),
        task_(std::move(task)) {
    require_crop(task_.crop);
    const auto [least, most] = task_.scale_range;
    require(least <= most, "`scale_range` is ", least, ' ', most, "; give the lesser first");
    card_ = has_whole_network() ? card_of(source, task_.model, process)
                                : FbrsCard{with_choice(FbrsSpec{}, task_.model)};
    if (start == Start::backbone) adopt_backbone();
    open_data(process);

    const DatasetInfo& info = splits_.front().info();
    finish(
        {.model = "f-BRS on " + card_.spec.backbone,
         .metadata = with_data_record(to_metadata(card_), info.record),
         .samples = splits_.front().size(),
         .fingerprint = info.fingerprint,
         .val_fingerprint = options.no_val ? "none" : splits_.back().info().fingerprint,
         .val_protocol = text("crops of ", task_.crop, " at scales ", least, " to ", most,
                              ", up to ", task_.sampler.max_clicks, " clicks, seed ", options.seed),
         .inputs = info.paths,
         .default_epochs = 120,
         .default_rate = for_any_batch(5e-5, process),
         .folder = std::filesystem::path(layout()) / "fbrs",
         .default_period = [](Index steps) { return ceil_div(5 * steps, 6); }},
        process);
  }

  template <Backend B>
  static std::unique_ptr<Interface> built_in_network(const FbrsSpec& spec, Placement<B> placement) {
    return std::make_unique<FbrsOn<B>>(spec, std::move(placement));
  }

  [[nodiscard]] const std::string& layout() const { return splits_.front().layout(); }

  RunResult fit(const Rank& rank, const MakeNetwork<Interface>& make) {
    announce(*this, rank);
    auto batches = click_training_batches(
        splits_.front(), augmentation(true),
        {training_share(*this, rank, card_.normalization), task_.sampler, scores_});
    const std::unique_ptr<Interface> network = make(card_.spec);
    return run_plan(*this, rank, *network, batches, [&] { return validate(*network, rank); });
  }

 private:
  [[nodiscard]] ClickAugmentation augmentation(bool distorts) const {
    return {task_.crop, ScaleFunction::uniform(task_.scale_range.first, task_.scale_range.second),
            distorts};
  }

  /// Takes the backbone and the normalisation of `pretrained`, and gives its tensors f-BRS's names.
  void adopt_backbone() {
    if (pretrained.normalization)
      card_.normalization = adapt_normalization(*pretrained.normalization, 3);
    for (NamedArray& array : source.state) {
      if (array.name.starts_with(backbone_prefix) && !is_image_classifier(array.name)) {
        array.name.replace(0, backbone_prefix.size(), fbrs_backbone_prefix);
      }
    }
    FbrsSpec& spec = card_.spec;
    spec.backbone = !pretrained.name.empty()
                        ? pretrained.name
                        : infer_fbrs_backbone(source.state).value_or(spec.backbone);
    spec = with_choice(spec, task_.model);
  }

  void open_data(const Process& process) {
    const DataOptions data = with_recorded_data(task_.data);
    splits_ = open_click_splits(data, splits_to_open(), ObjectUse::training, process);
    if (!task_.scores.empty()) scores_ = read_image_scores(task_.scores, splits_.front().names());
    const DatasetInfo& info = splits_.front().info();
    card_.label_reading = info.record.reading_given.value_or(false) ? info.label_reading : "";
    card_.class_names = data.classes.empty() ? std::vector<std::string>() : info.class_names;
  }

  /// Scores each image's target from its sampled clicks, in one plain pass.
  std::optional<Validation> validate(Interface& network, const Rank& rank) const {
    struct Totals {
      double loss = 0;
      double iou = 0;
      double targets = 0;
    };
    Totals own;
    const ObjectData& data = splits_.back();
    LoaderOptions loading = share_of(rank, card_.normalization);
    loading.seed = options.seed;
    Progress progress(
        {.unit = "image", .total = data.size(), .out = rank.leads ? stderr : nullptr});
    Index done = 0;
    for (const ClickBatch& batch :
         click_evaluation_batches(data, augmentation(false), {loading, task_.sampler})) {
      if (StopSignal::received()) break;
      const ScoredLogits scored = network.score(batch);
      done = min_of(done + rank.ranks, data.size());
      progress.update(done);
      own.loss += scored.loss;
      Mask truth(batch.shape.size());
      std::ranges::copy(batch.labels, truth.values.begin());  // -1 becomes `ignored`.
      if (!has_object(truth)) continue;
      own.iou += object_iou(
          truth, pixels_where(truth.size, [&](Index i) { return scored.logits[i] > 0; }));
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
    return Validation{
        iou,
        {{"iou", iou}, {"val_loss", loss}, {"protocol", protocol}},
        text("IoU ", decimals(iou, 4), ", loss ", decimals(loss, 4), " (", protocol, ')')};
  }

  ClickTask task_;
  FbrsCard card_;
  std::vector<ObjectData> splits_;  // The first is to train on, and the last to validate on.
  std::vector<double> scores_;
};

}  // namespace detail

}  // namespace encoding
