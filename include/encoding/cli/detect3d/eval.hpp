#pragma once

#include <algorithm>
#include <filesystem>
#include <iomanip>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "encoding/cli/detect3d/inputs.hpp"
#include "encoding/cli/output.hpp"

namespace encoding::detail::program::detect3d {

inline std::string score_row(const std::string& metric, double overlap,
                             const AveragePrecision& scores) {
  std::string row = text(std::left, std::setw(6), metric, decimals(overlap, 2));
  for (const auto& values : {scores.ap11, scores.ap40}) {
    row += "  ";
    for (const double value : values) row += text(std::setw(9), decimals(value, 2));
  }
  return row + '\n';
}

inline std::string score_table(const KittiClass& type, const KittiScores& strict,
                               const KittiScores& loose) {
  const auto [easy, moderate, hard] = strict.objects;
  std::string table = text(
      type.name, ": ", easy, " easy, ", moderate, " moderate and ", hard, " hard labels\n",
      "       IoU  AP11 easy moderate     hard  AP40 easy moderate     hard\n",
      score_row("bbox", type.image_overlap, strict.bbox),
      score_row("bev", type.overlap, strict.bev), score_row("3d", type.overlap, strict.volume));
  if (strict.orientation) table += score_row("aos", type.image_overlap, *strict.orientation);
  return table + score_row("bev", type.loose().overlap, loose.bev) +
         score_row("3d", type.loose().overlap, loose.volume);
}

/// Cars, and any other class of the benchmark that was detected.
inline void report_scores(const std::vector<KittiFrameResult>& results, const EvalOptions& options,
                          const Process& process) {
  if (!process.leads) return;
  Json json;
  std::string tables;
  for (const KittiClass& type :
       {KittiClass::car(), KittiClass::pedestrian(), KittiClass::cyclist()}) {
    const auto has_it = [&](const KittiFrameResult& frame) {
      return std::ranges::any_of(frame.detections,
                                 [&](const auto& one) { return one.is(type.name); });
    };
    if (type.name != "Car" && std::ranges::none_of(results, has_it)) continue;
    const KittiScores strict = score_kitti(results, type);
    const KittiScores loose = score_kitti(results, type.loose());
    Json& own = json[lower_case(type.name)] = json_of(strict);
    own["loose"] = {{"3d", json_of(loose.volume)}, {"bev", json_of(loose.bev)}};
    tables += score_table(type, strict, loose);
    if (strict.objects[0] < 41) {
      process.say(
          "notice: " + type.name +
          " has under 41 labels at some difficulty, where perfect detections score below 100");
    }
  }
  json["frames"] = results.size();
  if (options.json) return print_json(json);
  print(tables);
}

inline std::vector<KittiFrameResult> read_result_files(const EvalOptions& options) {
  std::vector<KittiFrameResult> results;
  for (const KittiFiles& frame : kitti_split(options.data.root, options.split)) {
    const std::filesystem::path file = options.results / (frame.id + ".txt");
    require(exists(file), file.string(), " is missing; --results needs a file for each ",
            "frame of --split ", options.split, ", an empty one where nothing was found");
    results.push_back({read_kitti_labels(frame.labels()), read_kitti_results(file)});
  }
  return results;
}

inline std::filesystem::path result_file(const EvalOptions& options, const KittiFiles& frame) {
  return options.out / (frame.id + ".txt");
}

/// Null without --out.
inline std::shared_ptr<const Outputs> open_outputs(const EvalOptions& options, const Model& model) {
  if (options.out.empty()) return nullptr;
  const std::vector<KittiFiles> frames = kitti_split(options.data.root, options.split);
  std::vector<std::filesystem::path> files;
  for (const KittiFiles& frame : frames) files.push_back(result_file(options, frame));
  std::vector<std::filesystem::path> inputs = kitti_inputs(frames);
  inputs.push_back(model.source.file);
  return open_results(options.out, files, std::move(inputs), options);
}

inline Work eval(const EvalOptions& options, const ProgramProcess& process) {
  notice_idle(options, process, {"--seed"}, "scoring draws no random numbers");
  if (options.out.empty()) notice_idle(options, process, {"--overwrite"}, "there is no --out");
  if (!options.results.empty()) {
    notice_idle(options, process,
                {"--point-dims", "--reflectance-scale", "--device", "--no-cuda", "--ranks",
                 "--threads", "--precision", "--workers", "--memory-limit", "--profile"},
                "--results reads no scan and runs no network");
    report_scores(read_result_files(options), options, process);
    return [](const DeviceRank&) {};
  }
  require(!options.weights.empty(), "give --weights, or the folder of result files as --results");
  notice_idle_box_flags(options, options.model.decode, process);
  const auto model = std::make_shared<Model>(options, options.model, options.data, process);
  const auto frames = std::make_shared<std::vector<KittiFrame>>(
      open_frames(options.data, options.split, model->card));
  const float scale = check_for_use(
      check_frames(*frames, model->card, scan_check_options(options.machine.workers, process)),
      model->card, options.data, options, process);
  for (KittiFrame& frame : *frames) frame.reflectance_scale = scale;
  return
      [&options, frames, model, outputs = open_outputs(options, *model)](const DeviceRank& rank) {
        rank.agree("their frames", text(frames->size()));
        const auto keep = [&](const KittiFiles& frame, const std::string& text) {
          if (!outputs) return;
          outputs->write(result_file(options, frame),
                         [&](const std::filesystem::path& draft) { write_file(draft, text); });
        };
        report_scores(
            detect_frames(*model->on(rank), *frames, options.model.decode, rank, keep).value(),
            options, rank);
      };
}

}  // namespace encoding::detail::program::detect3d
