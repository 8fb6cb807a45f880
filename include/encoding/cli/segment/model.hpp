#pragma once

// The trained network of `eval`, `predict` and `export`.

#include <algorithm>
#include <array>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "encoding/cli/launch.hpp"
#include "encoding/cli/segment/options.hpp"
#include "encoding/train/load_weights.hpp"

namespace encoding::detail::program::segment {

/// A weights file under this library's names, and the network that it and the flags describe.
struct Model : WeightsSource {
  SegmenterCard card{};
};

/// Where PyTorch-Encoding keeps the zoo entry's weights.
inline std::string zoo_file(const SegmenterChoice& options) {
  require(!options.zoo.empty(), "--weights is required");
  const ZooEntry entry = zoo_entry(options.zoo);
  require(!entry.hash.empty(), entry.name, " has no published weights; give --weights");
  std::string file =
      text(environment({"HOME"}, "."), "/.encoding/models/", entry.name, '-', entry.hash, ".pth");
  require(std::filesystem::exists(file), "the weights of ", entry.name, " are not at ", file,
          "; get them from PyTorch-Encoding's model zoo, or give --weights");
  return file;
}

/// The weights of --weights, or else of --model-zoo.
inline std::shared_ptr<Model> read_model(const CommandOptions& command,
                                         const SegmenterChoice& choice,
                                         const ProgramProcess& process) {
  auto model = std::make_shared<Model>(
      Model{read_source(command.weights.empty() ? zoo_file(choice) : command.weights, process)});
  std::vector<Assumption> assumed{assumed_class_names()};
  const auto is_given = [&](const char* flag) { return command.given.contains(flag); };
  if (std::ranges::none_of(std::array{"--native-size", "--base-size", "--tile"}, is_given)) {
    assumed.push_back({"the scale: pictures at their native size"});
  }
  model->card = card_of(*model, choice, process.catalog, process, std::move(assumed));
  return model;
}

/// All ranks call it, once: it frees the model's tensors when all have them.
inline std::unique_ptr<SegmenterNetwork> load_network(Model& model, std::uint64_t seed,
                                                      const DeviceRank& rank) {
  auto network = rank.make_network<SegmenterNetwork>(model.card.spec, seed);
  load_exactly(*network, model, rank);
  release_weights(model, rank);
  return network;
}

}  // namespace encoding::detail::program::segment
