#pragma once

#include <algorithm>
#include <filesystem>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "encoding/train/classification/model_choice.hpp"
#include "encoding/train/classification/scoring.hpp"
#include "encoding/train/fit.hpp"
#include "encoding/train/match_classes.hpp"
#include "encoding/train/report/class_scores.hpp"

namespace encoding {

namespace detail {
class ClassificationPlan;
}

/// Image classification for a `Trainer`, as `encoding-classify train` does it. A network of your
/// own is a `Module` that maps images to logits {N, 1, 1, classes}.
struct ClassificationTask {
  using Plan = detail::ClassificationPlan;

  DataOptions data;
  ClassifierChoice model;
  ClassifierRegularizers regularizers;  ///< Of a built-in network.
  TargetOptions targets;                ///< Label smoothing and mixup.
  bool rand_augment = false;
  double flip = 0.5;               ///< The chance of a left-right flip.
  std::optional<double> jitter;    ///< Of brightness, contrast and saturation; by default 0.4.
  std::optional<double> lighting;  ///< Lighting noise; by default 0.1.
  std::optional<Index> val_batch_size;
};

namespace detail {

class ClassificationPlan : public RunPlan {
 public:
  using Interface = ClassifierNetwork;
  template <class M>
  static constexpr bool takes = Module<M>;

  static TrainingOptions defaults(const DataOptions& data) {
    return {.batch_size = data.dataset == "folder" ? 16 : 128,
            .lr_scheduler = RateDecay::cosine,
            .head_lr_scale = 1,
            .sync_bn = false};
  }

  ClassificationPlan(ClassificationTask task, const TrainingOptions& given, Invocation called,
                     const Process& process)
      : RunPlan(with_defaults(given, defaults(task.data)), std::move(called), process,
                [&](const ModelCatalog& catalog) {
                  return with_choice(ClassifierSpec{.backbone = ""}, task.model, catalog).backbone;
                }),
        task_(std::move(task)),
        card_(has_whole_network() ? card_of_weights(process) : new_card()) {
    card_.framing = with_choice(card_.framing, task_.model);
    encoding::validate(card_.spec, task_.regularizers, invocation.catalog);
    open_data(process);

    const ClassificationData& train = splits_.front();
    const bool is_own = task_.data.dataset == "folder";
    const std::string model = (card_.spec.deepten ? "deepten_" : "") + card_.spec.backbone;
    // PyTorch-Encoding's rate is 0.1 for each rank, whatever the batch.
    const double published_rate =
        1.6 / static_cast<double>(*options.batch_size * options.accumulate);
    finish({.model = text(model, ", ", card_.spec.classes, " classes"),
            .metadata = with_data_record(to_metadata(card_), train.info().record),
            .channels = card_.spec.in_channels,
            .samples = train.size(),
            .fingerprint = train.fingerprint(),
            .val_fingerprint = options.no_val ? "none" : splits_.back().fingerprint(),
            .val_protocol = describe(card_.framing),
            .inputs = train.info().paths,
            .default_epochs = is_own ? 50 : 120,
            .default_rate = is_own ? 0.01 : published_rate,
            .folder = std::filesystem::path(task_.data.dataset) / model},
           process);
  }

  static void add_own_model(ModelCatalog& catalog, const std::string& name) {
    catalog.add(BackboneInfo{.names = {name}});
  }
  template <Backend B, class M>
  static std::unique_ptr<Interface> network_of(M net, const ClassifierDesign& design,
                                               Placement<B> placement) {
    return std::make_unique<ClassifierOn<B>>(AnyClassifier<B>(std::move(net)), design.spec,
                                             std::move(placement));
  }
  template <Backend B>
  static std::unique_ptr<Interface> built_in_network(const ClassifierDesign& design,
                                                     Placement<B> placement) {
    return network_of(make_classifier<B>(design.spec, design.regularizers), design,
                      std::move(placement));
  }

  [[nodiscard]] const ClassifierCard& card() const { return card_; }

  RunResult fit(const Rank& rank, const MakeNetwork<Interface>& make) {
    announce(*this, rank);
    ClassLoader batches = training_batches(splits_.front(), augmentation(), task_.targets,
                                           training_share(*this, rank, card_.normalization));
    ClassifierDesign design{card_.spec, task_.regularizers};
    // DropBlock's ramp is in the tape's steps, which count passes.
    design.regularizers.drop_block.ramp_start = run.schedule.warmup_steps * options.accumulate;
    design.regularizers.drop_block.ramp_end = run.schedule.steps * options.accumulate;
    const std::unique_ptr<Interface> network = make(design);
    return run_plan(*this, rank, *network, batches, [&] { return validate(*network, rank); });
  }

 private:
  /// A new run on a named data set takes its published crops; all others keep the weights'.
  ClassifierCard card_of_weights(const Process& process) {
    const std::string& dataset = task_.data.dataset;
    auto [card, assumed] =
        recognize_chosen(source, task_.model, dataset, invocation.catalog, process);
    std::set<std::string> settled = settled_by(task_.model);
    settled.insert({"crop_size", "base_size", "interpolation"});  // The run has its own.
    say_assumed(source.file, assumed, settled, process);
    if (dataset != "folder" && start != Start::resume) card.framing = framing_for(dataset);
    return card;
  }

  [[nodiscard]] ClassifierCard new_card() const {
    const ClassifierChoice& model = task_.model;
    ClassifierCard card{
        with_choice({.backbone = pretrained.name, .in_channels = pretrained.channels}, model,
                    invocation.catalog),
        pretrained.normalization.value_or(Normalization::imagenet(pretrained.channels)),
        framing_for(task_.data.dataset)};
    if (pretrained.hub && task_.data.dataset == "folder") {
      card.framing =
          framing_of(*pretrained.hub, {card.framing, model.crop_size, model.interpolation});
    }
    return card;
  }

  void open_data(const Process& process) {
    DataOptions data = with_recorded_data(task_.data);
    if (data.image.channels == 0 && card_.spec.in_channels != 3) {
      data.image.channels = card_.spec.in_channels;
    }
    splits_ = open_class_splits(data, splits_to_open(), process);
    const std::vector<std::string>& classes = splits_.front().class_names();
    require(classes.size() > 1 && std::ssize(classes) <= max_classes, "the split ",
            options.train_split, " has the classes ", listed(classes), ", but needs 2 to ",
            max_classes, "; give each class its own folder");
    require(start != Start::resume || classes == card_.class_names, options.resume,
            " has the classes ", listed(card_.class_names), ", but the data has ", listed(classes),
            "; add `fine_tune` to start a new run from its weights");
    match_classes(source.state, card_.class_names, classes);
    card_.class_names = classes;
    card_.spec.classes = std::ssize(classes);

    const Index channels = data.image.channels > 0 ? data.image.channels : 3;
    if (channels == card_.spec.in_channels) return;
    adapt_channels(card_.spec.in_channels, channels);
    card_.spec.in_channels = channels;
    card_.normalization = adapt_normalization(card_.normalization, channels);
  }

  [[nodiscard]] ClassAugmentation augmentation() const {
    const Framing& framing = card_.framing;
    ClassAugmentation changes{.framing = framing, .flip = task_.flip};
    if (framing.style == Framing::Style::shift) changes.jitter = changes.lighting = 0;
    changes.jitter = task_.jitter.value_or(changes.jitter);
    changes.lighting = task_.lighting.value_or(changes.lighting);
    if (task_.rand_augment) changes.rand_augment.emplace();
    return changes;
  }

  /// Gives all ranks the running statistics of rank 0, whose weights are the ones that are saved.
  static void share_statistics(Network& network, const Rank& rank) {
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

  std::optional<Validation> validate(Interface& network, const Rank& rank) const {
    if (rank.ranks > 1 && !*options.sync_bn) share_statistics(network, rank);
    const std::optional<TopScores> scores =
        score_split(network, splits_.back(), card_, task_.val_batch_size.value_or(batch_size), rank,
                    StopSignal::received);
    if (!scores) return std::nullopt;
    return Validation{scores->top1(), record_of(*scores, card_.framing),
                      summary_of(*scores, card_.framing),
                      rank.host.rank() == 0 ? class_scores_html(*scores, card_.class_names) : ""};
  }

  ClassificationTask task_;
  ClassifierCard card_;
  std::vector<ClassificationData>
      splits_;  // The first is to train on, and the last to validate on.
};

}  // namespace detail

}  // namespace encoding
