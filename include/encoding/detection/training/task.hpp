#pragma once

#include <algorithm>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "encoding/detection/kitti_loader.hpp"
#include "encoding/detection/training/inputs.hpp"
#include "encoding/detection/training/scoring.hpp"
#include "encoding/train/fit.hpp"

namespace encoding {

namespace detail {
class DetectionPlan;
}

/// 3-D detection with SECOND for a `Trainer`, as `encoding-detect3d train` does it. It always
/// trains with AdamW on a one-cycle schedule, whose peak is `TrainingOptions::lr`.
struct DetectionTask {
  using Plan = detail::DetectionPlan;

  ScanOptions data;
  DetectorChoice model;
  std::string val_split = "val";
  std::optional<Index> max_voxels;  ///< Of a training scan.
  bool augment = true;
  float norm_momentum = 0.01F;  ///< A batch's share in the norms' running statistics.
};

namespace detail {

class DetectionPlan : public RunPlan {
 public:
  using Interface = DetectorNetwork;
  template <class M>
  static constexpr bool takes = false;

  static TrainingOptions defaults() {
    return {.batch_size = 4,
            .lr_scheduler = RateDecay::one_cycle,
            .optimizer = OptimizerKind::adamw,
            .beta2 = 0.99F,
            .head_lr_scale = 1,
            .clip_norm = 35,
            .val_epochs = 5};
  }

  DetectionPlan(DetectionTask task, const TrainingOptions& given, Invocation called,
                const Process& process)
      : RunPlan(with_defaults(given, defaults()), std::move(called), process,
                [](const ModelCatalog&) { return std::string(); }),
        task_(std::move(task)) {
    require(options.optimizer == OptimizerKind::adamw &&
                options.lr_scheduler == RateDecay::one_cycle && start != Start::backbone &&
                options.min_lr == 0 && options.warmup_epochs == 0 && options.warmup_steps == 0,
            "SECOND trains with AdamW on one cycle; drop `optimizer`, `lr_scheduler`, `min_lr`, "
            "the warm-up and `pretrained`");
    choose_network(process);
    std::vector<KittiFrame> frames = open_frames(task_.data, options.train_split, card_);
    if (!options.no_val) {
      const std::filesystem::path list = kitti_list_file(task_.data.root, task_.val_split);
      require(task_.val_split == "trainval" || exists(list), list.string(),
              " is missing; list the frames to validate on there, or give `no_val`");
      val_ = open_frames(task_.data, task_.val_split, card_);
    }
    check_both_splits(frames, process);
    plan_cycle(frames, process);
    read_objects(std::move(frames), process);
  }

  template <Backend B>
  static std::unique_ptr<Interface> built_in_network(const SecondOptions& spec,
                                                     Placement<B> placement) {
    return std::make_unique<SecondOn<B>>(spec, std::move(placement));
  }

  [[nodiscard]] const DetectorCard& card() const { return card_; }
  /// Up to this step, the norms' statistics are measured, since their running means lag too far.
  [[nodiscard]] Index settling_steps() const {
    return options.freeze_bn ? 0 : norm_settling_steps(task_.norm_momentum);
  }

  RunResult fit(const Rank& rank, const MakeNetwork<Interface>& make) {
    announce(*this, rank);
    const SecondOptions& spec = card_.network;
    const LoaderOptions share = training_share(*this, rank);
    const Sampler sampler(facts.samples, {share.batch_size, share.rank, share.ranks}, share.seed);
    Prefetcher<ScanBatch> batches = kitti_batches(
        *set_, spec.anchors(), sampler,
        {share.first_step, share.epochs * sampler.steps_per_epoch(), share.workers}, task_.augment);
    const std::unique_ptr<Interface> network = make(spec);
    network->follow(run.schedule);

    // Until the running statistics have settled, they are measured whenever the weights are used.
    // Measuring them at the settling step too erases all trace of where a run paused or validated.
    const Index settled = settling_steps();
    Index step = state.step;
    std::optional<Index> measured_at;
    const auto refresh_norms = [&] {
      if (step > settled || settled == 0 || std::exchange(measured_at, step) == step) return;
      measure_norms(*network, sampler, rank);
    };
    network->after_each_step([&](Index done) {
      step = done;
      if (step == settled || step == run.schedule.steps || step == run.max_steps) {
        refresh_norms();
      }
    });
    return run_plan(*this, rank, *network, batches, [&] {
      refresh_norms();
      return validate(*network, rank);
    });
  }

 private:
  static std::string fingerprint_of(const std::vector<KittiFrame>& frames) {
    Digest digest;
    for (const KittiFrame& frame : frames) {
      digest.add(frame.files.id, format_kitti_results(frame.labels));
    }
    return text(frames.size(), " frames, ", digest.hex());
  }

  void choose_network(const Process& process) {
    if (has_whole_network()) {
      card_ = card_of(source, task_.model, task_.data, process);
    } else {
      if (task_.model.range) card_.network.choose_range(*task_.model.range);
      card_.reading.point_dimensions = task_.data.point_dimensions.value_or(4);
    }
    card_.network.voxels.max_voxels = task_.max_voxels.value_or(card_.network.voxels.max_voxels);
    card_.network.norm_momentum = task_.norm_momentum;
  }

  /// Checks the scans of both splits, and settles how all are read.
  void check_both_splits(std::vector<KittiFrame>& frames, const Process& process) {
    const DataOptions checking = scan_check_options(options.workers, process);
    std::vector<ScanFacts> scans = check_frames(frames, card_, checking);
    process.say_notices(check_points_in_range(scans, card_.network.voxels.range));
    if (!val_.empty()) {
      const std::vector<ScanFacts> val = check_frames(val_, card_, checking);
      process.say_notices(check_points_in_range(val, card_.network.voxels.range));
      process.say_notices(scans_in_both(scans, val));
      Digest digest;
      for (const ScanFacts& scan : val) digest.add(scan.digest);
      val_scans_ = digest.hex();
      scans.insert(scans.end(), val.begin(), val.end());
    }

    ScanReadingOptions choice{card_.reading.point_dimensions, task_.data.reflectance_scale};
    choice.training = true;
    if (start != Start::scratch) choice.trained = card_.reading;
    // A run of format 1 took the reflectance as it was, and must go on so.
    if (start == Start::resume && !card_.reading.reflectance_span) {
      choice.reflectance_scale = choice.reflectance_scale.value_or(1);
    }
    card_.reading = settle_reading(scans, choice, process);
    for (std::vector<KittiFrame>* const split : {&frames, &val_}) {
      for (KittiFrame& frame : *split) frame.reflectance_scale = card_.reading.reflectance_scale;
    }
  }

  /// All that decides a validation's score, besides its frames.
  [[nodiscard]] std::string protocol() const {
    const DecodeOptions& decode = task_.model.decode;
    return text("range ", range_text(card_.network.voxels.range), ", reflectance scale ",
                card_.reading.reflectance_scale, ", min score ", decode.min_score, ", nms ",
                decode.soft_nms ? static_cast<int>(*decode.soft_nms) : -1, " at ",
                decode.nms_threshold, ", max boxes ", decode.max_boxes);
  }

  void plan_cycle(const std::vector<KittiFrame>& frames, const Process& process) {
    std::vector<KittiFiles> files;
    for (const KittiFrame& frame : frames) files.push_back(frame.files);
    finish({.model = "SECOND",
            .metadata = detector_metadata(card_),
            .samples = std::ssize(frames),
            .fingerprint = fingerprint_of(frames),
            .val_fingerprint = fingerprint_of(val_) + ", " + val_scans_,
            .val_protocol = protocol(),
            .inputs = kitti_inputs(files),
            .default_epochs = 60,
            .default_rate = for_any_batch(0.003, process),
            .folder = "kitti/second",
            .sample_name = "scans",
            .takes_pretrained = false,
            .memory_advice = "lower `batch_size` (`accumulate` makes up for it) or `range`",
            .list_names = {"easy", "moderate", "hard"}},
           process);
    run.schedule.warmup_steps = run.schedule.steps * 2 / 5;
    run.schedule.minimum = run.schedule.base * 1e-5;
  }

  /// Cuts out the cars that augmentation pastes into other scans.
  void read_objects(std::vector<KittiFrame> frames, const Process& process) {
    Progress progress(
        {.unit = "scan", .total = std::ssize(frames), .out = process.leads ? stderr : nullptr});
    const KittiTrainingSet& set = set_.emplace(
        std::move(frames), options.workers.value_or(min_of<Index>(host_limits().cores, 16)),
        [&](Index done) { progress.update(done, "reading"); });
    progress.erase();
    say_dropped_points(process, set.not_finite);
    process.say(set.cars == 0 ? "notice: no label is a Car, so all is background"
                              : text(set.cars, " cars, ", set.stock.size(),
                                     " of them with points enough to paste"));
  }

  std::optional<Validation> validate(Interface& network, const Rank& rank) const {
    const auto results = detect_frames(network, val_, task_.model.decode, rank);
    if (!results) return std::nullopt;
    const KittiScores scores = score_kitti(*results);
    const auto [easy, moderate, hard] = scores.volume.ap40;
    return Validation{
        moderate,
        {{"car", json_of(scores)}},
        text("3-D AP40 at IoU 0.7: easy ", decimals(easy, 2), ", moderate ", decimals(moderate, 2),
             ", hard ", decimals(hard, 2), " (", task_.val_split, ')')};
  }

  /// Measures the norms' statistics on the run's first batches. They are the same at every step and
  /// on any number of ranks, so the result depends on the weights alone.
  void measure_norms(Interface& network, const Sampler& sampler, const Rank& rank) const {
    constexpr Index scans_wanted = 32;
    constexpr Index fewest_points = 32;  // Nearly empty batches would pull the variances to 0.
    const Index count =
        min_of(sampler.steps_per_epoch(), ceil_div(scans_wanted, batch_size * rank.ranks));
    const Anchors anchors = card_.network.anchors();
    const auto has_points = [&](const PointCloud& scan) {
      return std::ranges::count_if(scan, [&](const LidarPoint& point) {
               return is_inside(anchors.range(), point);
             }) >= fewest_points;
    };
    Index earlier = 0;
    for (const ScanBatch& batch :
         kitti_batches(*set_, anchors, sampler, {0, count, rank.workers}, task_.augment)) {
      if (any_rank(rank.host, std::ranges::any_of(batch.scans, has_points))) {
        network.measure_norms(batch, earlier++);
      }
    }
  }

  DetectionTask task_;
  DetectorCard card_;
  std::vector<KittiFrame> val_;
  std::string val_scans_;  // A digest of their points.
  std::optional<KittiTrainingSet> set_;
};

}  // namespace detail

}  // namespace encoding
