#pragma once

// From flags and weights files to a network.

#include <memory>
#include <string>

#include "classify/commands.hpp"
#include "common/weights.hpp"
#include "encoding/train/classifier_card.hpp"

namespace classify {

/// A weights file under this library's names, and the network that it and the flags describe.
struct Model : WeightsSource {
  ClassifierCard card;
};

/// `spec`, but for what the flags give.
ClassifierSpec with_flags(ClassifierSpec spec, const ModelOptions& options);
Framing with_flags(Framing framing, const ModelOptions& options);
/// The crops that PyTorch-Encoding takes from a data set.
Framing framing_for(const std::string& dataset);

/// The network of the weights and the flags. The tensors get this library's names. Weights that do
/// not say how they were cropped get the crops of `dataset`.
ClassifierCard recognize(WeightsSource& source, const ModelOptions& options,
                         const std::string& dataset, const Process& process);
/// For the commands that do not train.
std::shared_ptr<Model> read_model(const std::string& name, const ModelOptions& options,
                                  const std::string& dataset, const Process& process);
/// How images become the model's channels. It refuses another --channels.
ImageOptions reading_for(const Model& model, ImageOptions given);
/// Frees the model's tensors once all ranks have them.
std::unique_ptr<Network> load_network(Model& model, const Rank& rank);

}  // namespace classify
