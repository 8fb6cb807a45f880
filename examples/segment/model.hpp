#pragma once

// From flags and weights files to the description of a network.

#include <set>
#include <string>

#include "common/weights.hpp"
#include "encoding/train/segmenter_card.hpp"
#include "segment/options.hpp"

namespace segment {

/// A weights file under this library's names, and the network that it and the flags describe.
struct Model : WeightsSource {
  SegmenterCard card;
};

/// `given` has the call's flags, of which some settle what other programs' weights do not record.
Model read_model(const std::string& name, const ModelOptions& options, const Process& process,
                 const std::set<std::string>& given = {});
/// The network of the weights and the flags. The tensors get this library's names.
SegmenterCard recognize(WeightsSource& source, const ModelOptions& options, const Process& process);
/// The network of the flags alone. `backbone` replaces the model's default one, unless it is empty.
SegmenterSpec new_spec(const ModelOptions& options, const std::string& dataset,
                       const std::string& backbone = "");
/// The network of the flags, with the backbone, channels and normalisation of any --pretrained.
SegmenterCard new_card(const TrainOptions& options, const Process& process);

}  // namespace segment
