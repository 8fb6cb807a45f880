#pragma once

// The trained network of `eval`, `predict` and `export`.

#include <memory>
#include <set>
#include <string>
#include <utility>

#include "encoding/cli/classify/options.hpp"
#include "encoding/cli/idle_flags.hpp"
#include "encoding/train/load_weights.hpp"

namespace encoding::detail::program::classify {

/// A weights file under this library's names, and the network that it and the flags describe.
struct Model : WeightsSource {
  ClassifierCard card{};
};

/// Says which flags of the crops and the backbone cannot act on this card.
inline void notice_idle_model_flags(const ClassifierCard& card, const CommandOptions& command,
                                    const Process& process) {
  if (card.framing.style != Framing::Style::eca) return;
  notice_idle(command, process, {"--base-size"}, "--pipeline eca scales by the crop size alone");
}

/// For the commands that do not train. Weights that do not say how they were cropped get the crops
/// of `dataset`. `unnamed` is what the command assumes if they do not name their classes.
inline std::shared_ptr<Model> read_model(const CommandOptions& command,
                                         const ClassifierChoice& options,
                                         const std::string& dataset, const Assumption& unnamed,
                                         const ProgramProcess& process) {
  require(!command.weights.empty(), "--weights is required");
  auto model = std::make_shared<Model>(Model{read_source(command.weights, process)});
  auto [card, assumed] = recognize_chosen(*model, options, dataset, process.catalog, process);
  ClassifierChoice wanted = options;
  if (options.base_size && !options.pipeline && card.framing.style == Framing::Style::eca) {
    wanted.pipeline = Framing::Style::resize;  // The ECA crop would pass --base-size over.
  }
  const Framing& framing = card.framing = with_choice(card.framing, wanted);

  // The flags may have changed what is assumed: --crop-size moves the base size.
  for (auto& [value, flag] : assumed) {
    if (flag == "--crop-size") value = text("a central crop of ", framing.crop);
    if (flag == "--base-size") {
      value = framing.style == Framing::Style::eca
                  ? "the scale of --pipeline eca"
                  : text("the short side scaled to ", framing.base);
    }
    if (flag == "--interpolation") {
      value = framing.filter == Filter::bicubic ? "bicubic resizing" : "bilinear resizing";
    }
  }
  if (card.class_names.empty()) assumed.push_back(unnamed);
  std::set<std::string> settled = settled_by(options);
  if (command.given.contains("--classes")) settled.insert("classes");
  say_assumed(model->file, assumed, settled, process);
  notice_idle_model_flags(card, command, process);
  notice_idle(command, process, {"--seed"}, "nothing in this command is random");
  model->card = std::move(card);
  return model;
}

/// How images become the model's channels. It refuses another --channels.
inline ImageOptions reading_for(const Model& model, ImageOptions given) {
  const Index channels = model.card.spec.in_channels;
  require(given.channels == 0 || given.channels == channels, model.file.string(), " takes ",
          channels, " channels, but --channels is ", given.channels);
  if (channels != 3) given.channels = channels;
  return data_record_in(model.file, model.metadata).value_or(DataRecord()).applied_to(given);
}

/// Frees the model's tensors once all ranks have them.
inline std::unique_ptr<ClassifierNetwork> load_network(Model& model, const DeviceRank& rank) {
  auto network = rank.make_network<ClassifierNetwork>(ClassifierDesign{model.card.spec}, 1);
  load_exactly(*network, model, rank);
  release_weights(model, rank);
  return network;
}

}  // namespace encoding::detail::program::classify
