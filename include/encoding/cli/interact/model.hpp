#pragma once

// The trained network of the commands that click.

#include <concepts>
#include <filesystem>
#include <memory>

#include "encoding/cli/idle_flags.hpp"
#include "encoding/cli/interact/options.hpp"
#include "encoding/train/evaluate.hpp"
#include "encoding/train/load_weights.hpp"

namespace encoding::detail::program::interact {

/// The weights of --weights, which the ranks of a process share.
class TrainedModel {
 public:
  TrainedModel(const ClickingOptions& options, const Process& process)
      : source_(std::make_shared<WeightsSource>(read_source(options.weights, process))),
        card_(card_of(*source_, options.model, process)),
        clicking_(options.clicking) {
    clicking_.normalization = card_.normalization;
    notice_idle(options, process, {"--seed"}, "nothing in this command is random");
    notice_idle(options, process, {"--workers"}, "only train has loader threads");
  }

  [[nodiscard]] const WeightsSource& source() const { return *source_; }
  [[nodiscard]] const FbrsCard& card() const { return card_; }
  /// The command's options, with the weights' normalisation.
  [[nodiscard]] const ClickPredictorOptions& clicking() const { return clicking_; }

  /// All ranks call it, once.
  [[nodiscard]] std::unique_ptr<FbrsNetwork> load(const DeviceRank& rank) const {
    std::unique_ptr<FbrsNetwork> network = rank.make_network<FbrsNetwork>(card_.spec, 1);
    load_exactly(*network, *source_, rank);
    release_weights(*source_, rank);
    return network;
  }

 private:
  std::shared_ptr<WeightsSource> source_;
  FbrsCard card_;
  ClickPredictorOptions clicking_;
};

/// Runs `task`, and names the picture and the flags to change if memory runs out.
template <std::invocable Task>
void naming_large_image(const std::filesystem::path& picture, const Task& task) {
  try {
    task();
  } catch (...) {
    rethrow_naming_image(picture.string() + "; give a smaller --max-size, or --no-flip");
  }
}

/// For a call in which no object gets a second click.
inline void notice_single_click(const ClickingOptions& options, const Process& process) {
  notice_idle(options, process, {"--mode", "--zoom-size", "--network-clicks"},
              "it acts from an object's second click on");
}

}  // namespace encoding::detail::program::interact
