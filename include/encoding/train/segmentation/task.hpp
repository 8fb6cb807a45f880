#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "encoding/data/patch_sampler.hpp"
#include "encoding/models/catalog.hpp"
#include "encoding/train/class_weights.hpp"
#include "encoding/train/fit.hpp"
#include "encoding/train/match_classes.hpp"
#include "encoding/train/report/class_scores.hpp"
#include "encoding/train/report/gallery.hpp"
#include "encoding/train/segmentation/best_by.hpp"
#include "encoding/train/segmentation/feature_cache.hpp"
#include "encoding/train/segmentation/model_choice.hpp"
#include "encoding/train/segmentation/scoring.hpp"

namespace encoding {

namespace detail {
class SegmentationPlan;
}

/// Semantic segmentation for a `Trainer`, as `encoding-segment train` does it.
struct SegmentationTask {
  using Plan = detail::SegmentationPlan;

  DataOptions data{};
  SegmenterChoice model{};
  AugmentOptions augment{};
  SegmentationLossOptions loss{};
  std::vector<float> class_weights{};           ///< One for each class; empty for all 1.
  std::optional<ClassBalance> class_balance{};  ///< Computes those weights from the data instead.
  bool val_whole = false;  ///< Validates a benchmark on whole images, as own data always is.
  BestBy best_by = BestBy::accuracy_and_miou;  ///< The score that chooses the best weights.
  std::optional<Index> val_samples{};          ///< Validates on so many pictures, evenly spaced.
  FeatureCacheOptions feature_cache{};         ///< It needs `Pipeline::patches`.
};

namespace detail {

class SegmentationPlan : public RunPlan {
 public:
  using Interface = SegmenterNetwork;
  template <class M>
  static constexpr bool takes = SegmentationModel<M>;

  SegmentationPlan(SegmentationTask task, const TrainingOptions& given, Invocation called,
                   const Process& process)
      : RunPlan(with_defaults(given), std::move(called), process,
                [&](const ModelCatalog& catalog) {
                  return new_spec(task.model, task.data.dataset, "", catalog).backbone;
                }),
        task_(std::move(task)),
        augment_(train_transform(task_.augment)),
        card_(has_whole_network() ? card_of(source, task_.model, invocation.catalog, process)
                                  : new_card()) {
    options.freeze_backbone = options.freeze_backbone || task_.feature_cache.enabled;
    open_data(process);
    const SegmenterSpec& spec = card_.spec;
    finish({.model = text(model_title(spec), ", ", spec.classes, " classes"),
            .metadata = with_data_record(to_metadata(card_), info().record),
            .channels = spec.in_channels,
            .samples = views_ ? views_->pictures() : splits_.front().size(),
            .fingerprint = info().fingerprint,
            .val_fingerprint = options.no_val ? "none" : splits_.back().info().fingerprint,
            .val_protocol = protocol_.describe() + (by_classes() ? ", by class IoU" : ""),
            .inputs = info().paths,
            .default_epochs = info().default_epochs,
            .default_rate = info().default_rate,
            .folder = std::filesystem::path(card_.dataset) / spec.model / spec.backbone,
            .takes_minutes = true,
            .repeats_samples = patches_ || views_},
           process);
    if (state.best_score && state.scored_on.empty()) {
      state.scored_on = validation_setting(facts.val_fingerprint, protocol_in_format_1());
    }
  }

  static void add_own_model(ModelCatalog& catalog, const std::string& name) {
    catalog.add({.name = name, .has_aux = true}, /*takes_backbone=*/false);
  }
  template <Backend B, class M>
  static std::unique_ptr<Interface> network_of(M net, const SegmenterSpec& spec,
                                               Placement<B> placement, OwnLoss<B> loss = {}) {
    return std::make_unique<SegmenterOn<B>>(AnySegmentationModel<B>(std::move(net)), spec,
                                            std::move(placement), std::move(loss));
  }
  template <Backend B>
  static std::unique_ptr<Interface> built_in_network(const SegmenterSpec& spec,
                                                     Placement<B> placement, OwnLoss<B> loss = {}) {
    return network_of(built_in_models<B>().make(spec), spec, std::move(placement), std::move(loss));
  }

  [[nodiscard]] const SegmenterSpec& spec() const { return card_.spec; }
  [[nodiscard]] const DatasetInfo& info() const { return splits_.front().info(); }

  RunResult fit(const Rank& rank, const MakeNetwork<Interface>& make) {
    announce(*this, rank);
    const LoaderOptions share = training_share(*this, rank, card_.normalization);
    const std::unique_ptr<Interface> network = make(card_.spec);
    network->set_loss(task_.loss, task_.class_weights);
    if (network->has_own_loss()) {
      rank.say("training with your own loss; the built-in loss's options have no effect");
    }
    std::string notice;  // Early validations miss classes as a rule, so only the last one counts.
    RunResult result = views_ ? fit_on_features(*network, rank, share, notice)
                              : fit_on_images(*network, rank, share, notice);
    if (!notice.empty() &&
        (result.end == RunEnd::finished || result.end == RunEnd::stopped_early)) {
      rank.say(notice);
    }
    return result;
  }

 private:
  [[nodiscard]] bool by_classes() const { return task_.best_by == BestBy::class_iou; }

  RunResult fit_on_images(Interface& network, const Rank& rank, const LoaderOptions& share,
                          std::string& notice) {
    Loader batches = patches_ ? patch_batches(*patches_, epoch_samples(), share)
                              : training_batches(splits_.front(), augment_, share);
    return run_plan(*this, rank, network, batches, [&] { return validate(network, rank, notice); });
  }

  RunResult fit_on_features(Interface& network, const Rank& rank, const LoaderOptions& share,
                            std::string& notice) {
    const Index finest_map = invocation.catalog.model(card_.spec.model).finest_map;
    FeatureCache cache(
        network, *views_,
        {.crop = task_.augment.crop,
         .normalization = card_.normalization,
         .finest_map = card_.spec.aux ? min_of<Index>(finest_map, 3) : finest_map,  // It reads c3.
         .bytes = feature_cache_bytes(task_.feature_cache, rank.ranks)});
    const ScoringHooks hooks{.interrupted = StopSignal::received,
                             .score = [&](const NetworkInput& input, const Batch& truth) {
                               return cache.score(input, truth);
                             }};
    const auto prepare = [&] {
      cache.measure_network();
      Index end = state.length && options.minutes == state.length->minutes ? state.length->steps
                                                                           : run.schedule.steps;
      if (options.max_steps > 0) end = min_of(end, options.max_steps);
      if (end - state.step < views_->size() / state.global_batch) return;  // Not all are needed.
      cache.fill(rank);
      // A timed run takes its first validation for the measure of all.
      if (options.minutes && !options.no_val)
        score_split(network, splits_.back(), protocol_, rank, hooks);
    };
    Prefetcher<ViewBatch> batches = view_batches(*views_, epoch_samples(), share);
    return run_plan(
        *this, rank, network, batches, [&] { return validate(network, rank, notice, hooks); },
        Feeding<ViewBatch>{[&](const ViewBatch& batch) { cache.feed(batch); }, prepare});
  }

  /// The network of the options, with the backbone, channels and normalisation of `pretrained`.
  [[nodiscard]] SegmenterCard new_card() const {
    SegmenterCard card{
        new_spec(task_.model, task_.data.dataset, pretrained.name, invocation.catalog),
        pretrained.normalization.value_or(Normalization::imagenet(pretrained.channels))};
    card.spec.in_channels = pretrained.channels;
    return card;
  }

  void open_data(const Process& process) {
    SegmenterSpec& spec = card_.spec;
    DataOptions data = with_recorded_data(task_.data);
    data = start == Start::resume ? for_weights(data, card_)
                                  : with_inherited_bands(for_new_training(data));
    if (start == Start::resume) {
      data.scene_windows = card_.pixels.has_value();  // A run keeps the samples that it began with.
      data.recorded_reading = card_.label_reading;
      data.recorded_classes = card_.class_names;
    }
    const bool takes_patches = task_.augment.pipeline == Pipeline::patches;
    // The check counts the classes.
    if (task_.class_balance || (takes_patches && task_.augment.rare_crops > 0)) data.check = true;
    splits_ = open_segmentation_splits(data, splits_to_open(), process);

    require(info().labelled, "the split ", options.train_split,
            " has no masks; change `train_split`");
    require(splits_.back().info().labelled, "the split val has no masks; add `no_val`");
    require(start != Start::resume || std::ssize(info().class_names) == spec.classes,
            options.resume, " has ", spec.classes, " classes, but the data has ",
            info().class_names.size(), "; add `fine_tune` to start a new run from its weights");
    if (start != Start::resume) settle_input();
    if (info().channels != spec.in_channels) {
      adapt_channels(spec.in_channels, info().channels);
      spec.in_channels = info().channels;
    }
    match_classes(source.state, card_.class_names, info().class_names, invocation.catalog);
    const Palette earlier_colors = card_.colors;
    card_.set_classes(info());
    if (start == Start::resume) card_.colors = earlier_colors;
    card_.dataset = lower_case(data.dataset);
    card_.base_size = task_.augment.base_size;
    card_.crop = task_.augment.crop;
    card_.scale =
        info().benchmark ? InputScale{} : InputScale::of(task_.augment, info().median_size);
    protocol_ = info().benchmark && !task_.val_whole ? ScoringProtocol::on_crops(card_, card_.crop)
                                                     : ScoringProtocol{Protocol::of(card_)};
    protocol_.is_for_scenes = splits_.back().info().are_scenes;
    if (const std::optional<Index> samples = task_.val_samples) {
      require(*samples > 0, "`val_samples` is ", *samples, ", but must be at least 1");
      if (*samples < splits_.back().size()) protocol_.samples = *samples;
    }
    settle_class_weights();
    if (task_.feature_cache.enabled) return choose_views(process);
    if (!takes_patches) return;
    // Under MPI, each of a machine's processes has such a cache.
    const std::size_t cache_bytes = host_limits().memory / 8 / min_of(process.ranks, 8);
    patches_ = std::make_unique<PatchSampler>(splits_.front(), task_.augment, cache_bytes);
  }

  void choose_views(const Process& process) {
    require(task_.augment.pipeline == Pipeline::patches,
            "`feature_cache` cuts crops out of whole pictures' features; give it "
            "`pipeline = Pipeline::patches` and a `scale.frame`");
    const std::optional<Index> count = task_.feature_cache.views;
    require(count.value_or(1) > 0, "`feature_cache.views` is ", count.value_or(0),
            ", but must be at least 1");
    const SegmentationData& train = splits_.front();
    views_ = std::make_unique<PictureViews>(train, task_.augment, count.value_or(0), options.seed);
    if (views_->pictures() == train.size()) return;
    process.say(text("notice: only ", views_->pictures(), " of the ", train.size(),
                     " pictures are trained on; raise `feature_cache.views` for all"));
  }

  /// A new run from weights reads the bands that they were trained on, unless it is told otherwise.
  [[nodiscard]] DataOptions with_inherited_bands(DataOptions data) const {
    if (data.image.channels != 0 || !data.image.bands.empty()) return data;
    if (card_.pixels && card_.pixels->file_bands > 0) {
      data.image.bands = card_.pixels->bands;
    } else if (card_.spec.in_channels != 3) {
      data.image.channels = card_.spec.in_channels;
    }
    return data;
  }

  /// Deep images are normalised by their own statistics, unless the weights know their units.
  void settle_input() {
    const PixelFormat& pixels = info().pixels;
    const bool knows_units = card_.takes_deep_images() &&
                             info().channels == card_.spec.in_channels &&
                             judge_units(pixels.type, info().bands, card_).message.empty();
    if (pixels.is_deep()) {
      if (!knows_units) card_.normalization = Normalization::of(info().bands);
    } else if (card_.takes_deep_images()) {
      card_.normalization = Normalization::imagenet(info().channels);
    } else {
      card_.normalization = adapt_normalization(card_.normalization, info().channels);
    }
    card_.pixels = pixels;
  }

  void settle_class_weights() {
    std::vector<float>& weights = task_.class_weights;
    if (task_.class_balance) weights = class_weights(info().pixels_per_class, *task_.class_balance);
    require(weights.empty() || std::ssize(weights) == card_.spec.classes, "`class_weights` gives ",
            weights.size(), " weights, but the data has ", card_.spec.classes, " classes");
  }

  /// A checkpoint of format 1 does not say how it was validated, but its flags do.
  [[nodiscard]] std::string protocol_in_format_1() const {
    if (source.flags.contains(val_whole_flag)) return describe(PredictOptions{});
    return ScoringProtocol::on_crops(card_, card_.crop).describe();
  }

  std::optional<Validation> validate(Interface& network, const Rank& rank, std::string& notice,
                                     ScoringHooks hooks = {}) const {
    PredictionGallery gallery(card_);
    hooks.interrupted = StopSignal::received;
    hooks.predicted = [&](const PictureBatch& batch, const Prediction& prediction) {
      gallery.add(batch, batch.picture, prediction);
    };
    const std::optional<SegmentationScores> scores =
        score_split(network, splits_.back(), protocol_, rank, hooks);
    if (!scores) return std::nullopt;
    const Confusion& counts = scores->confusion;
    notice = never_predicted_notice(counts, card_.class_names);
    const std::string pictures = gallery.html(rank.host);
    const double class_iou = mean_iou_without_background(counts, card_.class_names);
    const bool shows_class_iou = by_classes() && class_iou != counts.mean_iou();
    Validation validation{
        by_classes() ? class_iou : (counts.accuracy() + counts.mean_iou()) / 2,
        {{"pix_acc", counts.accuracy()},
         {"miou", counts.mean_iou()},
         {"pixels", counts.total()},
         {"val_loss", scores->loss.value_or(0)},
         {"protocol", protocol_.describe()}},
        text(scores->summary(),
             shows_class_iou ? ", IoU without the background " + decimals(class_iou, 4) : "", " (",
             protocol_.describe(), ')'),
        rank.host.rank() == 0
            ? class_scores_html(counts, card_.class_names, card_.colors) + pictures
            : ""};
    if (by_classes()) validation.record["class_iou"] = class_iou;
    return validation;
  }

  SegmentationTask task_;
  AnyTransform augment_;
  std::unique_ptr<PatchSampler> patches_;  // For `Pipeline::patches`, in place of `augment_`.
  std::unique_ptr<PictureViews> views_;    // With a feature cache, in place of both.
  SegmenterCard card_;
  std::vector<SegmentationData> splits_;  // The first is to train on, and the last to validate on.
  ScoringProtocol protocol_;              // Of validation.
};

}  // namespace detail

}  // namespace encoding
