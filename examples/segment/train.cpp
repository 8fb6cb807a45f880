#include <memory>
#include <optional>
#include <vector>

#include "common/idle_flags.hpp"
#include "common/training.hpp"
#include "encoding/data/data_record_file.hpp"
#include "encoding/io/text_lines.hpp"
#include "encoding/train/match_classes.hpp"
#include "encoding/train/pretrained.hpp"
#include "encoding/train/report/class_scores.hpp"
#include "encoding/train/report/gallery.hpp"
#include "encoding/train/segmenter_card_file.hpp"
#include "segment/commands.hpp"
#include "segment/model.hpp"
#include "segment/scoring.hpp"

namespace segment {
namespace {

using detail::require;
using detail::text;
using Start = RunPlan::Start;

struct TrainPlan : RunPlan {
  SegmenterCard card;
  Split train;
  std::optional<Split> val;
  ScoringProtocol protocol;  // of validation
  std::vector<float> class_weights;
};

void open_data(TrainPlan& plan, const TrainOptions& options, const Process& process) {
  SegmenterCard& card = plan.card;
  DataOptions data = data_for(plan, options.data);
  if (data.image.channels == 0 && card.spec.in_channels != 3) {
    data.image.channels = card.spec.in_channels;
  }
  if (plan.start == Start::resume) {
    data.recorded_reading = card.label_reading;
    data.recorded_classes = card.class_names;
  }
  const std::vector<Split> splits = open_splits(data, split_names(options), process);
  plan.train = splits.front();
  if (!options.no_val) plan.val = splits.back();
  const DatasetInfo& info = plan.train.info;
  require(info.labelled, "the split ", options.train_split, " has no masks; change --train-split");
  require(!plan.val || plan.val->info.labelled, "the split val has no masks; add --no-val");
  require(plan.start != Start::resume || std::ssize(info.class_names) == card.spec.classes,
          options.resume, " has ", card.spec.classes, " classes, but the data has ",
          info.class_names.size(), "; add --ft to start a new run from its weights");

  if (info.channels != card.spec.in_channels) {
    adapt_channels(plan, card.spec.in_channels, info.channels);
    card.spec.in_channels = info.channels;
    card.normalization = adapt_normalization(card.normalization, info.channels);
  }
  match_classes(plan.source.state, card.class_names, info.class_names);
  card.set_classes(info);
  card.dataset = detail::lower_case(data.dataset);
  card.base_size = options.augment.base_size;
  card.crop = options.augment.crop;
  card.scale = info.benchmark ? InputScale{} : InputScale::of(options.augment, info.median_size);
  plan.protocol = info.benchmark && !options.whole_val ? ScoringProtocol::on_crops(card, card.crop)
                                                       : protocol_of({}, card);

  plan.class_weights = options.class_weights;
  if (options.class_balance) {
    plan.class_weights =
        class_weights(pixels_per_class(data, split_names(options)), *options.class_balance);
  }
  const std::vector<float>& weights = plan.class_weights;
  require(weights.empty() || std::ssize(weights) == card.spec.classes, "--class-weights gives ",
          weights.size(), " weights, but the data has ", card.spec.classes, " classes");
}

void notice_idle_flags(const TrainOptions& options, const SegmenterSpec& spec, bool is_own_data,
                       const Process& process) {
  const auto idle = [&](std::initializer_list<const char*> flags, const char* why) {
    notice_idle(options, process, flags, why);
  };
  if (!spec.aux) idle({"--aux-weight"}, "the network has no auxiliary head; add --aux");
  if (!spec.se_loss) idle({"--se-weight"}, "the network has no SE head; add --se-loss");
  if (options.loss.cross_entropy_weight == 0) {
    idle({"--focal-gamma", "--label-smoothing", "--ohem-min-kept", "--ohem-threshold",
          "--mean-over-all-pixels"},
         "--ce-weight is 0");
  } else if (options.loss.cross_entropy.ohem_min_kept == 0) {
    idle({"--ohem-threshold"}, "it needs --ohem-min-kept");
  }
  if (options.augment.pipeline == Pipeline::mmseg) {
    idle({"--base-size"}, "--pipeline mmseg resizes to --img-scale");
  }
  if (options.no_val) idle({"--val-whole"}, "--no-val turns validation off");
  if (!options.no_val && is_own_data)
    idle({"--val-whole"}, "own data is always validated on whole images");
}

/// A checkpoint of format 1 does not say how it was validated, but its flags do.
std::string protocol_in_format_1(const TrainPlan& plan) {
  if (plan.source.flags.contains("--val-whole")) return describe(PredictOptions{});
  return ScoringProtocol::on_crops(plan.card, plan.card.crop).describe();
}

TrainPlan plan_training(const TrainOptions& options, const Process& process) {
  train_transform(options.augment);  // It refuses bad flags before the data is read.
  TrainPlan plan{begin_plan(options, process)};
  plan.card = plan.start == Start::scratch ? new_card(options, process)
                                           : recognize(plan.source, options.model, process);
  open_data(plan, options, process);
  const SegmenterSpec& spec = plan.card.spec;
  const DatasetInfo& info = plan.train.info;
  finish_plan(plan,
              {.model = text(spec.model, " on ", spec.backbone, ", ", spec.classes, " classes"),
               .metadata = with_data_record(to_metadata(plan.card), info.record),
               .channels = spec.in_channels,
               .samples = plan.train.size(),
               .fingerprint = info.fingerprint,
               .val_fingerprint = plan.val ? plan.val->info.fingerprint : "none",
               .val_protocol = plan.protocol.describe(),
               .inputs = info.paths,
               .default_epochs = info.default_epochs,
               .default_rate = info.default_rate,
               .folder = std::filesystem::path(plan.card.dataset) / spec.model / spec.backbone},
              options, process);
  if (plan.state.best_score && plan.state.scored_on.empty()) {
    plan.state.scored_on =
        validation_setting(plan.task.val_fingerprint, protocol_in_format_1(plan));
  }
  notice_idle_flags(options, spec, !info.benchmark, process);
  return plan;
}

std::optional<Validation> validation_of(Network& network, const TrainPlan& plan, const Rank& rank) {
  const ScoringProtocol& protocol = plan.protocol;
  PredictionGallery gallery(plan.card);
  const std::optional<Scores> scores =
      score(network, plan.val.value(), protocol, rank,
            {.interrupted = StopSignal::received,
             .predicted = [&](const PictureBatch& batch, const Prediction& prediction) {
               gallery.add(batch, batch.picture.image, prediction);
             }});
  if (!scores) return std::nullopt;
  const Confusion& counts = scores->confusion;
  const std::string pictures = gallery.html(rank.host);
  return Validation{
      (counts.accuracy() + counts.mean_iou()) / 2,
      {{"pix_acc", counts.accuracy()},
       {"miou", counts.mean_iou()},
       {"pixels", counts.total()},
       {"val_loss", scores->loss.value_or(0)},
       {"protocol", protocol.describe()}},
      text(scores->summary(), " (", protocol.describe(), ')'),
      rank.host.rank() == 0
          ? class_scores_html(counts, plan.card.class_names, plan.card.colors) + pictures
          : ""};
}

}  // namespace

Work train(const TrainOptions& options, const Process& process) {
  auto plan = std::make_shared<TrainPlan>(plan_training(options, process));
  return [&options, plan](const Rank& rank) {
    announce(*plan, rank);
    Loader batches =
        training_batches(plan->train, train_transform(options.augment),
                         training_share(*plan, options, rank, plan->card.normalization));
    const auto network = rank.make_network<Network>(plan->card.spec, options.seed);
    network->set_loss(options.loss, plan->class_weights);
    run_plan(*plan, options, rank, *network, {.feed = feeder(batches, *network), .validate = [&] {
                                                return validation_of(*network, *plan, rank);
                                              }});
  };
}

}  // namespace segment
