#pragma once

// From flags and weights to a network.

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "common/weights.hpp"
#include "detect3d/network.hpp"
#include "detect3d/options.hpp"
#include "encoding/detection/detector_card.hpp"

namespace detect3d {

/// The weights' record with the flags applied. Without a record, it says what it assumes.
inline DetectorCard card_of(const WeightsSource& source, const ModelOptions& model,
                            const DataOptions& data, const Process& process) {
  const std::optional<DetectorCard> recorded = detector_card_in(source.file, source.metadata);
  DetectorCard card = recorded.value_or(kitti_detector_card());
  if (model.range) card.network.move_range(*model.range);
  card.reading.point_dimensions = data.point_dimensions.value_or(card.reading.point_dimensions);
  if (recorded) return card;

  std::vector<std::string> assumed;
  if (!model.range) assumed.push_back("--range " + detail::range_text(card.network.voxels.range));
  assumed.push_back(detail::text("anchors at z ", card.network.anchor.z));
  if (!data.point_dimensions) assumed.emplace_back("--point-dims 4");
  if (!data.reflectance_scale) assumed.emplace_back("that it learnt a reflectance from 0 to 1");
  process.say(detail::text("notice: ", source.file.string(),
                           " does not record its input; assuming ",
                           detail::listed(assumed, assumed.size(), "; ")));
  return card;
}

/// Trained weights, which the ranks of a process share.
struct Model {
  WeightsSource source;
  DetectorCard card;

  Model(const CommandOptions& options, const ModelOptions& model, const DataOptions& data,
        const Process& process)
      : source(read_source(options.weights, process)),
        card(card_of(source, model, data, process)) {}

  [[nodiscard]] std::unique_ptr<Network> on(const Rank& rank) const {
    std::unique_ptr<Network> network = rank.make_network<Network>(card.network, 0);
    load_exactly(*network, source, rank);
    return network;
  }
};

}  // namespace detect3d
