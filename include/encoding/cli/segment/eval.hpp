#pragma once

#include <cstdint>
#include <filesystem>
#include <iomanip>
#include <memory>
#include <optional>
#include <sstream>
#include <string>
#include <vector>

#include "encoding/cli/output.hpp"
#include "encoding/cli/segment/model.hpp"
#include "encoding/cli/segment/protocol.hpp"
#include "encoding/cli/segment/raster_file.hpp"
#include "encoding/io/outputs.hpp"
#include "encoding/train/boundary_iou.hpp"

namespace encoding::detail::program::segment {

inline Json json_of(const SegmentationScores& scores, const BoundaryIou& boundary,
                    const std::vector<std::string>& names, bool matrix) {
  const Confusion& counts = scores.confusion;
  Json json{{"pix_acc", counts.accuracy()}, {"miou", counts.mean_iou()},
            {"pixels", counts.total()},     {"iou", Json::array()},
            {"mdice", counts.mean_dice()},  {"classes", names}};
  for (Index c = 0; c < counts.classes(); ++c) {
    json["iou"].push_back(or_null(counts.iou(c)));
    json["dice"].push_back(or_null(counts.dice(c)));
    json["recall"].push_back(or_null(counts.recall(c)));
    json["precision"].push_back(or_null(counts.precision(c)));
    json["boundary_iou"].push_back(or_null(boundary.of(c)));
    if (matrix) json["confusion"].push_back(counts.row(c));
  }
  json["mboundary_iou"] = boundary.mean();
  if (scores.loss) json["val_loss"] = *scores.loss;
  return json;
}

inline std::string table_of(const SegmentationScores& scores, const BoundaryIou& boundary,
                            const std::vector<std::string>& names, bool matrix) {
  const Confusion& counts = scores.confusion;
  std::ostringstream table;
  table << "  class        IoU       Dice  precision     recall   boundary  name\n";
  for (Index c = 0; c < counts.classes(); ++c) {
    table << std::setw(7) << c;
    for (const std::optional<double> value :
         {counts.iou(c), counts.dice(c), counts.precision(c), counts.recall(c), boundary.of(c)}) {
      table << std::setw(11) << (value ? decimals(*value, 4) : "-");
    }
    table << "  " << names[c] << (counts.iou(c) ? "\n" : " (absent, so not in the means)\n");
  }
  if (!matrix) return table.str();
  table << "pixels, with a row for each true class and a column for each predicted one:\n";
  const int width = static_cast<int>(text(counts.total()).size()) + 1;
  for (Index c = 0; c < counts.classes(); ++c) {
    for (const std::int64_t count : counts.row(c)) table << std::setw(width) << count;
    table << "  " << names[c] << '\n';
  }
  return table.str();
}

inline void print_scores(const EvalOptions& options, const SegmentationData& split,
                         const ScoringProtocol& protocol, const SegmentationScores& scores,
                         const BoundaryIou& boundary) {
  const std::vector<std::string>& names = split.info().class_names;
  if (!options.json) {
    print(text(table_of(scores, boundary, names, options.confusion), scores.summary(), " (",
               split.size(), " of ", options.split, "; ", protocol.describe(), ")\n"));
    return;
  }
  Json json = json_of(scores, boundary, names, options.confusion);
  json["images"] = split.size();
  json["protocol"] = protocol.describe();
  print_json(json);
}

inline void accumulate_norms(SegmenterNetwork& network, const EvalOptions& options,
                             const SegmenterCard& card, const SegmentationData& split,
                             const Rank& rank) {
  LoaderOptions loading = share_of(rank, card.normalization);
  loading.batch_size = options.batch_size;
  loading.seed = options.seed;
  loading.epochs = options.norm_batches;
  AugmentOptions augment{.crop = card.crop, .base_size = card.base_size};
  if (card.scale.filter == Filter::opencv) {
    augment.pipeline = Pipeline::mmseg;
    augment.scale.frame = card.scale.frame;
  }
  Loader batches = training_batches(split, train_transform(augment), loading);
  Progress progress(
      {.unit = "step", .total = options.norm_batches, .out = rank.leads ? stderr : nullptr});
  for (Index done = 0; done < options.norm_batches; ++done) {
    network.average_norms(batches.next().value(), done);
    progress.update(done + 1, "norm statistics");
  }
}

inline std::filesystem::path prediction_file(const EvalOptions& options,
                                             const SegmentationData& split, Index index) {
  const bool is_on_a_map = !options.center_crop && is_geotiff(split.image_file(index));
  return options.out / (split.name(index) + (is_on_a_map ? ".tif" : ".png"));
}

inline std::shared_ptr<const Outputs> checked_outputs(const EvalOptions& options,
                                                      const Model& model,
                                                      const SegmentationData& split) {
  if (options.out.empty()) return nullptr;
  OutputOptions rule{"predictions", options.overwrite, split.info().paths};
  rule.inputs.insert(rule.inputs.end(), options.named_files.begin(), options.named_files.end());
  rule.inputs.push_back(model.file);
  auto outputs = std::make_shared<const Outputs>(rule);
  for (Index i = 0; i < split.size(); ++i) outputs->check(prediction_file(options, split, i));
  return outputs;
}

inline void notice_idle_flags(const EvalOptions& options, const ScoringProtocol& protocol,
                              const Process& process) {
  notice_idle_protocol_flags(options, protocol, process);
  if (!options.accumulate_norms) {
    notice_idle(options, process, {"--acc-bn-batches", "--batch-size", "--train-split", "--seed"},
                "it needs --acc-bn");
  }
  if (options.out.empty()) notice_idle(options, process, {"--overwrite"}, "it needs --out");
}

inline Work eval(const EvalOptions& options, const ProgramProcess& process) {
  auto model = read_model(options, options.model, process);
  SegmenterCard& card = model->card;
  DataOptions data = for_weights(options.data, card);
  data.scene_windows = options.out.empty();  // A written prediction is of the whole picture.
  data.recorded = data_record_in(model->file, model->metadata);
  data.recorded_reading = card.label_reading;
  if (!card.label_reading.empty()) data.recorded_classes = card.class_names;
  std::vector<std::string> names{options.split};
  if (options.accumulate_norms && options.train_split != options.split) {
    names.push_back(options.train_split);
  }
  const std::vector<SegmentationData> splits = open_segmentation_splits(data, names, process);
  const DatasetInfo& info = splits.front().info();
  require(std::ssize(info.class_names) == card.spec.classes, model->file.string(), " has ",
          card.spec.classes, " classes, but the data has ", info.class_names.size(),
          "; fine-tune it first, with train --resume FILE --ft");
  require(info.channels == card.spec.in_channels, model->file.string(), " takes ",
          card.spec.in_channels, " channels, but --channels or --bands gives ", info.channels);
  const UnitVerdict units = judge_units(info.pixels.type, info.bands, card);
  require(!units.differ, "the split ", options.split, " of ", data.root.string(), ": ",
          units.message);
  if (!units.message.empty())
    process.say("notice: the split " + options.split + ": " + units.message);
  require(info.labelled || !options.out.empty(), "the split ", options.split,
          " has no masks to score against; give --out to write its predictions");
  require(!options.confusion || card.spec.classes <= Confusion::most_matrix_classes,
          "--confusion takes at most ", Confusion::most_matrix_classes, " classes, not ",
          card.spec.classes);
  if (!card.dataset.empty() && card.class_names != info.class_names) {
    process.say("notice: the weights name their classes differently; they are matched by position");
  }
  card.set_classes(info);
  card.dataset = lower_case(data.dataset);
  if (info.benchmark) card.scale = {};
  ScoringProtocol protocol = protocol_of(options.protocol, card);
  if (options.center_crop) protocol = ScoringProtocol::on_crops(card, protocol.predict.crop);
  protocol.is_for_scenes = info.are_scenes;
  if (!options.given.contains("--eval")) notice_idle_flags(options, protocol, process);
  const std::shared_ptr<const Outputs> outputs = checked_outputs(options, *model, splits.front());

  return [&options, model, splits, protocol, outputs](const DeviceRank& rank) {
    const SegmentationData& split = splits.front();
    rank.agree("their data", split.info().fingerprint);
    const auto network = load_network(*model, options.seed, rank);
    if (options.accumulate_norms) {
      accumulate_norms(*network, options, model->card, splits.back(), rank);
    }
    ShrunkPictures shrunk;
    BoundaryIou boundary(model->card.spec.classes);
    const auto write = [&](const PictureBatch& batch, const Prediction& prediction) {
      const Index index = batch.indices.front();
      shrunk.add(batch.picture, split.name(index));
      if (split.info().labelled) boundary.add(batch.shape.size(), batch.labels, prediction.classes);
      if (!outputs) return;
      outputs->write(
          prediction_file(options, split, index), [&](const std::filesystem::path& draft) {
            RasterFile file(draft, batch.shape.size(), georeference_of(split.image_file(index)),
                            RasterStyle::of_classes(model->card, true));
            file.add_rows(mask_of(prediction, batch.picture.no_data));
            file.finish();
          });
    };
    const SegmentationScores scores =
        score_split(*network, split, protocol, rank, {.predicted = write}).value();
    boundary.sum_over(rank.host);
    shrunk.notice(rank);
    if (!rank.leads) return;
    if (!options.out.empty()) rank.say("wrote the predictions to " + options.out.string());
    if (split.info().labelled) {
      print_scores(options, split, protocol, scores, boundary);
      const std::string notice = never_predicted_notice(scores.confusion, split.info().class_names);
      if (!notice.empty()) rank.say(notice);
    } else if (options.json) {
      print_json({{"images", split.size()}, {"protocol", protocol.describe()}});
    }
  };
}

}  // namespace encoding::detail::program::segment
