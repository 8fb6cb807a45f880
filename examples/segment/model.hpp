#pragma once

// From flags and weights files to a network.

#include <filesystem>
#include <memory>
#include <optional>
#include <string>

#include "encoding/io/weights.hpp"
#include "encoding/train/model_card.hpp"
#include "encoding/train/run_state.hpp"
#include "segment/launch.hpp"

namespace segment {

/// A weights file under this library's names, and the network that it and the flags describe.
struct Model {
  std::filesystem::path file;
  ModelCard card;
  StateDict state;
  StateDict optimizer;
  std::optional<RunState> run;
  Flags flags;  ///< of the run that wrote the checkpoint
};

Model read_model(const std::string& name, const ModelOptions& options, const Process& process);
/// Weights of a backbone alone, or the backbone of a segmentation network.
Model read_backbone(const std::string& name, const SegmenterSpec& spec, const Process& process);
/// The network of the flags alone.
SegmenterSpec new_spec(const ModelOptions& options, const std::string& dataset);

/// The flags that a checkpoint records, without reading its tensors.
Flags recorded_flags(const std::filesystem::path& checkpoint);
Metadata metadata_of(const ModelCard& card, const Flags& flags);

/// Loads all tensors, and refuses weights that have more or fewer.
void load_exactly(Network& network, const Model& model, const Rank& rank);
/// Loads the whole backbone and whatever else fits, and says what did not.
void load_what_fits(Network& network, const Model& model, const Rank& rank);
/// Loads the whole backbone and nothing else.
void load_backbone(Network& network, const Model& model, const Rank& rank);
/// Frees the tensors once all ranks have loaded them.
void release(Model& model, const Rank& rank);

}  // namespace segment
