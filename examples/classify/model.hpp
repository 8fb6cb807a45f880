#pragma once

// From flags and weights files to a network.

#include <memory>
#include <string>
#include <vector>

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
/// Says which flags of the crops and the backbone cannot act on this card.
void notice_idle_model_flags(const ClassifierCard& card, const CommandOptions& command,
                             const Process& process);

/// The network and the crops of a run that resumes or fine-tunes. The tensors get this library's
/// names. A new run on a named data set takes its published crops; all others keep the weights'.
ClassifierCard card_to_train(WeightsSource& source, const TrainOptions& options,
                             const Process& process);
/// The same for a new network, on any --pretrained.
ClassifierCard new_card(const TrainOptions& options, const Process& process);
/// For the commands that do not train. Weights that do not say how they were cropped get the crops
/// of `dataset`. `unnamed` is what the command assumes if they do not name their classes.
std::shared_ptr<Model> read_model(const CommandOptions& command, const ModelOptions& options,
                                  const std::string& dataset, const Assumption& unnamed,
                                  const Process& process);
/// How images become the model's channels. It refuses another --channels.
ImageOptions reading_for(const Model& model, ImageOptions given);
/// Frees the model's tensors once all ranks have them.
std::unique_ptr<Network> load_network(Model& model, const Rank& rank);

}  // namespace classify
