#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <iomanip>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "encoding/cli/interact/data.hpp"
#include "encoding/cli/interact/model.hpp"
#include "encoding/cli/output.hpp"

namespace encoding::detail::program::interact {

/// For each object of the rank's images: its image's position, its seconds, its IoUs, and the
/// seconds that `predictor_for(image)` took.
template <std::invocable<const Image&> MakePredictor>
Json click_through(const MakePredictor& predictor_for, bool is_sam, const ObjectData& data,
                   const ClickerOptions& clicker, const Rank& rank) {
  const Index own = ceil_div(max_of<Index>(data.size() - rank.host.rank(), 0), rank.ranks);
  Progress progress({.unit = "image", .total = own, .out = rank.leads ? stderr : nullptr});
  Json trials = Json::array();
  for (Index done = 0; done < own; progress.update(++done)) {
    const Index index = done * rank.ranks + rank.host.rank();
    const Sample sample = data.load(index);
    require(has_object(sample.mask), "the mask of ", sample.name, " has no object to click on");
    naming_large_image(data.image_file(index), is_sam, [&] {
      const Stopwatch watch;
      auto predictor = predictor_for(sample.image);
      const double preparing = watch.seconds();
      for (const std::uint16_t id : object_ids(sample.mask)) {
        predictor.restore();
        const ClickTrial trial = simulate_clicks(
            single_object(sample.mask, id),
            [&](const Click& click) { return predictor.click(click); }, clicker);
        trials.push_back({index, trial.seconds, trial.ious, preparing});
      }
    });
  }
  return trials;
}

inline Json click_through(const TrainedModel& model, const ObjectData& data,
                          const ClickPredictorOptions& clicking, const ClickerOptions& clicker,
                          const DeviceRank& rank) {
  if (model.is_sam()) {
    const std::unique_ptr<SamEngine> sam = model.load_sam(rank);
    return click_through(
        [&](const Image& image) { return SamPredictor(*sam, image, clicking.threshold); }, true,
        data, clicker, rank);
  }
  const std::unique_ptr<FbrsNetwork> network = model.load(rank);
  return click_through(
      [&](const Image& image) { return ClickPredictor(*network, image, clicking); }, false, data,
      clicker, rank);
}

struct EvalScores : ClickScores {
  std::optional<double> seconds_per_image{};  ///< In SAM's encoder.
};

inline EvalScores gather_scores(const Json& own, Index max_clicks, bool is_sam, const Rank& rank) {
  std::vector<Json> all;
  for (const std::string& part : gather(rank.host, own.dump())) {
    for (const Json& trial : Json::parse(part)) all.push_back(trial);
  }
  std::ranges::stable_sort(all, {}, [](const Json& trial) { return trial[0].get<Index>(); });
  EvalScores scores{{max_clicks}};
  std::map<Index, double> images;
  for (const Json& trial : all) {
    scores.trials.push_back({trial[2].get<std::vector<double>>(), trial[1].get<double>()});
    images[trial[0].get<Index>()] = trial[3].get<double>();
  }
  double seconds = 0;
  for (const auto& image : images) seconds += image.second;
  if (is_sam) scores.seconds_per_image = seconds / static_cast<double>(images.size());
  return scores;
}

inline std::string protocol_of(bool is_sam, const ClickPredictorOptions& clicking,
                               const ClickerOptions& clicker) {
  const std::string limit =
      text(", up to ", clicker.max_clicks, " clicks or IoU ", clicker.stop_iou);
  if (is_sam) return "SAM" + limit;
  constexpr std::array modes{"no refinement", "f-BRS-A", "f-BRS-B",
                             "f-BRS-C",       "RGB-BRS", "DistMap-BRS"};
  return text(modes.at(static_cast<std::size_t>(clicking.refinement)),
              clicking.flip ? ", flip" : "",
              clicking.zoom.size > 0 ? text(", zoom to ", clicking.zoom.size) : "",
              clicking.max_size > 0 ? text(", images within ", clicking.max_size) : "", limit);
}

inline void report_scores(const EvalScores& scores, const std::string& protocol, bool as_json) {
  Json json;
  std::string lines = text(counted(std::ssize(scores.trials), "object"), " (", protocol, ")\n");
  for (const int percent : {80, 85, 90}) {
    const double clicks = scores.clicks_to_reach(percent / 100.0);
    const Index failures = scores.failures(percent / 100.0);
    json[text("noc", percent)] = clicks;
    json[text("failures", percent)] = failures;
    lines += text("NoC@", percent, "  ", decimals(clicks, 2), "  (", failures, " needed ",
                  scores.max_clicks, " or more)\n");
  }
  if (scores.seconds_per_image) {
    json["seconds_per_image"] = *scores.seconds_per_image;
    lines += decimals(*scores.seconds_per_image, 2) + " seconds to encode an image\n";
  }
  json["seconds_per_click"] = scores.seconds_per_click();
  lines += text(decimals(scores.seconds_per_click(), 3), " seconds a click\nclicks  mean IoU\n");
  for (Index clicks = 1; clicks <= scores.max_clicks; ++clicks) {
    json["iou"].push_back(scores.iou_after(clicks));
    lines += text(std::setw(6), clicks, "  ", decimals(scores.iou_after(clicks), 4), '\n');
  }
  json["objects"] = scores.trials.size();
  json["protocol"] = protocol;
  if (as_json) {
    print_json(json);
  } else {
    print(lines);
  }
}

inline Work eval(const EvalOptions& options, const ProgramProcess& process) {
  const TrainedModel model = required_model(options, process);
  const ObjectData data = open_click_splits(as_recorded(options.data, model.source(), model.card()),
                                            {options.split}, ObjectUse::evaluation, process)
                              .front();
  notice_idle_data_flags(data.layout(), options, process);
  if (options.clicker.max_clicks == 1 && !model.is_sam()) notice_single_click(options, process);
  ClickPredictorOptions clicking = model.clicking();
  if (!options.has_zoom_size && data.layout() == "davis") clicking.zoom.size = 600;
  return [&options, model, data, clicking](const DeviceRank& rank) {
    rank.agree("their data", data.info().fingerprint);
    const Json own = click_through(model, data, clicking, options.clicker, rank);
    const EvalScores scores = gather_scores(own, options.clicker.max_clicks, model.is_sam(), rank);
    if (rank.leads)
      report_scores(scores, protocol_of(model.is_sam(), clicking, options.clicker), options.json);
  };
}

}  // namespace encoding::detail::program::interact
