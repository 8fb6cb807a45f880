#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <iomanip>
#include <string>
#include <vector>

#include "encoding/cli/interact/data.hpp"
#include "encoding/cli/interact/model.hpp"
#include "encoding/cli/output.hpp"

namespace encoding::detail::program::interact {

/// For each object of the rank's images: its image's position, its seconds, and its IoUs.
inline Json click_through(FbrsNetwork& network, const ObjectData& data,
                          const ClickPredictorOptions& clicking, const ClickerOptions& clicker,
                          const Rank& rank) {
  const Index own = ceil_div(max_of<Index>(data.size() - rank.host.rank(), 0), rank.ranks);
  Progress progress({.unit = "image", .total = own, .out = rank.leads ? stderr : nullptr});
  Json trials = Json::array();
  for (Index done = 0; done < own; progress.update(++done)) {
    const Index index = done * rank.ranks + rank.host.rank();
    const Sample sample = data.load(index);
    require(has_object(sample.mask), "the mask of ", sample.name, " has no object to click on");
    naming_large_image(data.image_file(index), [&] {
      ClickPredictor predictor(network, sample.image, clicking);
      for (const std::uint16_t id : object_ids(sample.mask)) {
        predictor.restore();
        const ClickTrial trial = simulate_clicks(
            single_object(sample.mask, id),
            [&](const Click& click) { return predictor.click(click); }, clicker);
        trials.push_back({index, trial.seconds, trial.ious});
      }
    });
  }
  return trials;
}

inline ClickScores gather_scores(const Json& own, Index max_clicks, const Rank& rank) {
  std::vector<Json> all;
  for (const std::string& part : gather(rank.host, own.dump())) {
    for (const Json& trial : Json::parse(part)) all.push_back(trial);
  }
  std::ranges::stable_sort(all, {}, [](const Json& trial) { return trial[0].get<Index>(); });
  ClickScores scores{max_clicks};
  for (const Json& trial : all)
    scores.trials.push_back({trial[2].get<std::vector<double>>(), trial[1].get<double>()});
  return scores;
}

inline std::string protocol_of(const ClickPredictorOptions& clicking,
                               const ClickerOptions& clicker) {
  constexpr std::array modes{"no refinement", "f-BRS-A", "f-BRS-B",
                             "f-BRS-C",       "RGB-BRS", "DistMap-BRS"};
  return text(modes.at(static_cast<std::size_t>(clicking.refinement)),
              clicking.flip ? ", flip" : "",
              clicking.zoom.size > 0 ? text(", zoom to ", clicking.zoom.size) : "",
              clicking.max_size > 0 ? text(", images within ", clicking.max_size) : "", ", up to ",
              clicker.max_clicks, " clicks or IoU ", clicker.stop_iou);
}

inline void report_scores(const ClickScores& scores, const std::string& protocol, bool as_json) {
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
  const TrainedModel model(options, process);
  const ObjectData data = open_click_splits(as_recorded(options.data, model.source(), model.card()),
                                            {options.split}, ObjectUse::evaluation, process)
                              .front();
  notice_idle_data_flags(data.layout(), options, process);
  if (options.clicker.max_clicks == 1) notice_single_click(options, process);
  ClickPredictorOptions clicking = model.clicking();
  if (!options.has_zoom_size && data.layout() == "davis") clicking.zoom.size = 600;
  return [&options, model, data, clicking](const DeviceRank& rank) {
    rank.agree("their data", data.info().fingerprint);
    const Json own = click_through(*model.load(rank), data, clicking, options.clicker, rank);
    const ClickScores scores = gather_scores(own, options.clicker.max_clicks, rank);
    if (rank.leads) report_scores(scores, protocol_of(clicking, options.clicker), options.json);
  };
}

}  // namespace encoding::detail::program::interact
