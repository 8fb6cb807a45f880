#include <algorithm>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "common/training.hpp"
#include "detect3d/commands.hpp"
#include "detect3d/inputs.hpp"
#include "detect3d/model.hpp"
#include "detect3d/scoring.hpp"
#include "encoding/data/digest.hpp"
#include "encoding/detection/kitti_loader.hpp"
#include "encoding/detection/norm_statistics.hpp"

namespace detect3d {
namespace {

std::string fingerprint_of(const std::vector<KittiFrame>& frames) {
  detail::Digest digest;
  for (const KittiFrame& frame : frames) {
    digest.add(frame.files.id, format_kitti_results(frame.labels));
  }
  return detail::text(frames.size(), " frames, ", digest.hex());
}

/// What a process's ranks share.
struct Training {
  RunPlan plan;
  DetectorCard card;
  std::vector<KittiFrame> val;
  std::string val_scans;  ///< a digest of their points
  std::optional<KittiTrainingSet> set;
};

DetectorCard starting_card(const RunPlan& plan, const TrainOptions& options,
                           const Process& process) {
  DetectorCard card;
  if (plan.start == RunPlan::Start::scratch) {
    if (options.model.range) card.network.choose_range(*options.model.range);
    card.reading.point_dimensions = options.data.point_dimensions.value_or(4);
  } else {
    card = card_of(plan.source, options.model, options.data, process);
  }
  card.network.voxels.max_voxels = options.max_voxels.value_or(card.network.voxels.max_voxels);
  card.network.norm_momentum = options.norm_momentum;
  return card;
}

/// Checks the scans of both splits, and settles how all are read.
void check_scans(Training& training, std::vector<KittiFrame>& frames, const TrainOptions& options,
                 const Process& process) {
  DetectorCard& card = training.card;
  std::vector<ScanFacts> facts = read_facts(frames, card, options, process);
  process.say_notices(check_points_in_range(facts, card.network.voxels.range));
  if (!training.val.empty()) {
    const std::vector<ScanFacts> val = read_facts(training.val, card, options, process);
    process.say_notices(check_points_in_range(val, card.network.voxels.range));
    process.say_notices(scans_in_both(facts, val));
    detail::Digest digest;
    for (const ScanFacts& scan : val) digest.add(scan.digest);
    training.val_scans = digest.hex();
    facts.insert(facts.end(), val.begin(), val.end());
  }

  ScanReadingOptions choice{card.reading.point_dimensions, options.data.reflectance_scale};
  choice.training = true;
  if (training.plan.start != RunPlan::Start::scratch) choice.trained = card.reading;
  // A run of format 1 took the reflectance as it was, and must go on so.
  if (training.plan.start == RunPlan::Start::resume && !card.reading.reflectance_span) {
    choice.reflectance_scale = choice.reflectance_scale.value_or(1);
  }
  card.reading = settle_reading(facts, choice, options, process);
  for (std::vector<KittiFrame>* const split : {&frames, &training.val}) {
    for (KittiFrame& frame : *split) frame.reflectance_scale = card.reading.reflectance_scale;
  }
}

std::string protocol_of(const DetectorCard& card, const DecodeOptions& decode) {
  return detail::text("range ", detail::range_text(card.network.voxels.range),
                      ", reflectance scale ", card.reading.reflectance_scale, ", min score ",
                      decode.min_score, ", nms ",
                      decode.soft_nms ? static_cast<int>(*decode.soft_nms) : -1, " at ",
                      decode.nms_threshold, ", max boxes ", decode.max_boxes);
}

std::vector<std::filesystem::path> inputs_of(const std::vector<KittiFrame>& frames) {
  std::vector<KittiFiles> files;
  for (const KittiFrame& frame : frames) files.push_back(frame.files);
  return kitti_inputs(files);
}

void plan_cycle(Training& training, const std::vector<KittiFrame>& frames,
                const TrainOptions& options, const Process& process) {
  constexpr double peak_rate = 0.003;  // whatever the batch
  const Index global_batch = options.batch_size * process.ranks * options.accumulate;
  finish_plan(training.plan,
              {.model = "SECOND",
               .metadata = detector_metadata(training.card),
               .samples = std::ssize(frames),
               .fingerprint = fingerprint_of(frames),
               .val_fingerprint = fingerprint_of(training.val) + ", " + training.val_scans,
               .val_protocol = protocol_of(training.card, options.model.decode),
               .inputs = inputs_of(frames),
               .default_epochs = 60,
               .default_rate = peak_rate * 16 / static_cast<double>(global_batch),
               .folder = "kitti/second",
               .sample_name = "scans",
               .takes_pretrained = false,
               .list_names = {"easy", "moderate", "hard"}},
              options, process);
  Schedule& cycle = training.plan.run.schedule;
  cycle.decay = RateDecay::one_cycle;
  cycle.warmup_steps = cycle.steps * 2 / 5;
  cycle.minimum = cycle.base * 1e-5;
}

std::optional<Validation> validate_detector(Network& network, const Training& training,
                                            const TrainOptions& options, const Rank& rank) {
  const auto results = detect_frames(network, training.val, options.model.decode, rank);
  if (!results) return std::nullopt;
  const KittiScores scores = score_kitti(*results);
  const auto [easy, moderate, hard] = scores.volume.ap40;
  return Validation{moderate,
                    {{"car", json_of(scores)}},
                    detail::text("3-D AP40 at IoU 0.7: easy ", detail::decimals(easy, 2),
                                 ", moderate ", detail::decimals(moderate, 2), ", hard ",
                                 detail::decimals(hard, 2), " (", options.val_split, ')')};
}

/// Measures the norms' statistics on the run's first batches. They are the same at every step and
/// on any number of ranks, so the result depends on the weights alone.
void measure_norms(Network& network, const Training& training, const Sampler& sampler,
                   const TrainOptions& options, const Rank& rank) {
  constexpr Index scans_wanted = 32;
  constexpr Index fewest_points = 32;  // Nearly empty batches would pull the variances to 0.
  const Index count = min_of(sampler.steps_per_epoch(),
                             ceil_div(scans_wanted, training.plan.batch_size * rank.ranks));
  const Anchors anchors = training.card.network.anchors();
  const auto has_points = [&](const PointCloud& scan) {
    return std::ranges::count_if(scan, [&](const LidarPoint& point) {
             return detail::is_inside(anchors.range(), point);
           }) >= fewest_points;
  };
  Index earlier = 0;
  for (const ScanBatch& batch :
       kitti_batches(*training.set, anchors, sampler, {0, count, rank.workers}, options.augment)) {
    if (any_rank(rank.host, std::ranges::any_of(batch.scans, has_points))) {
      network.measure_norms(batch, earlier++);
    }
  }
}

Index settling_steps(const TrainOptions& options) {
  return options.learning.freeze_bn ? 0 : norm_settling_steps(options.norm_momentum);
}

void train_rank(Training& training, const TrainOptions& options, const Rank& rank) {
  RunPlan& plan = training.plan;
  announce(plan, rank);
  const SecondOptions& spec = training.card.network;
  const LoaderOptions share = training_share(plan, options, rank);
  const Sampler sampler(plan.task.samples, {share.batch_size, share.rank, share.ranks}, share.seed);
  Prefetcher<ScanBatch> batches = kitti_batches(
      *training.set, spec.anchors(), sampler,
      {share.first_step, share.epochs * sampler.steps_per_epoch(), share.workers}, options.augment);
  const std::unique_ptr<Network> network = rank.make_network<Network>(spec, options.seed);
  network->follow(plan.run.schedule);

  // Until the running statistics have settled, they are measured whenever the weights are used.
  // Measuring them at the settling step too erases all trace of where a run paused or validated.
  const Index settled = settling_steps(options);
  Index step = plan.state.step;
  std::optional<Index> measured_at;
  const auto refresh_norms = [&] {
    if (step > settled || settled == 0 || std::exchange(measured_at, step) == step) return;
    measure_norms(*network, training, sampler, options, rank);
  };
  network->after_each_step([&](Index done) {
    step = done;
    if (step == settled || step == plan.run.schedule.steps || step == plan.run.max_steps) {
      refresh_norms();
    }
  });
  const auto validate = [&] {
    refresh_norms();
    return validate_detector(*network, training, options, rank);
  };
  run_plan(plan, options, rank, *network,
           {.feed = feeder(batches, *network),
            .validate = validate,
            .memory_advice = "lower --batch-size (--accumulate makes up for it) or --range"});
}

void notice_idle_flags(const RunPlan& plan, const TrainOptions& options, const Process& process) {
  if (options.no_val) {
    notice_idle(options, process,
                {"--val-split", "--min-score", "--nms", "--nms-iou", "--max-boxes"},
                "it is for validation, and there is --no-val");
  } else {
    notice_idle_box_flags(options, options.model.decode, process);
  }
  if (options.learning.freeze_bn) {
    notice_idle(options, process, {"--bn-momentum"}, "there is --freeze-bn");
  } else if (plan.run.schedule.steps <= settling_steps(options)) {
    notice_idle(options, process, {"--bn-momentum"},
                detail::text("up to step ", settling_steps(options),
                             " the norms' statistics are measured, and the run ends by then"));
  }
}

}  // namespace

Work train(const TrainOptions& options, const Process& process) {
  const auto training = std::make_shared<Training>(Training{begin_plan(options, process)});
  training->card = starting_card(training->plan, options, process);
  std::vector<KittiFrame> frames = open_split(options.data, options.train_split, training->card);
  if (!options.no_val) {
    detail::require(options.val_split == "trainval" ||
                        exists(kitti_list_file(options.data.root, options.val_split)),
                    kitti_list_file(options.data.root, options.val_split).string(),
                    " is missing; list the frames to validate on there, or give --no-val");
    training->val = open_split(options.data, options.val_split, training->card);
  }
  check_scans(*training, frames, options, process);
  plan_cycle(*training, frames, options, process);
  notice_idle_flags(training->plan, options, process);

  Progress progress(
      {.unit = "scan", .total = std::ssize(frames), .out = process.leads ? stderr : nullptr});
  const KittiTrainingSet& set =
      training->set.emplace(std::move(frames), reading_threads(options),
                            [&](Index done) { progress.update(done, "reading"); });
  progress.erase();
  say_dropped_points(process, set.not_finite);
  process.say(set.cars == 0 ? "notice: no label is a Car, so all is background"
                            : detail::text(set.cars, " cars, ", set.stock.size(),
                                           " of them with points enough to paste"));
  return [&options, training](const Rank& rank) { train_rank(*training, options, rank); };
}

}  // namespace detect3d
