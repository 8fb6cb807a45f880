#pragma once

// The trained network of the commands that click.

#include <concepts>
#include <filesystem>
#include <memory>

#include "encoding/cli/idle_flags.hpp"
#include "encoding/cli/interact/options.hpp"
#include "encoding/interactive/sam/predictor.hpp"
#include "encoding/train/evaluate.hpp"
#include "encoding/train/load_weights.hpp"

namespace encoding::detail::program::interact {

inline constexpr const char* usual_sam = "facebook/sam-vit-base";
inline constexpr const char* sam_by_hand =
    "without a network, fetch model.safetensors from https://huggingface.co/facebook/sam-vit-base, "
    "and give it to --weights";

/// The weights of --weights, which the ranks of a process share: SAM's, or f-BRS's.
class TrainedModel {
 public:
  TrainedModel(const ClickingOptions& options, const Process& process)
      : options_(&options),
        source_(std::make_shared<WeightsSource>(
            read_source(options.weights.empty() ? usual_sam : options.weights, process))),
        is_sam_(infer_sam_spec(source_->state).has_value()),
        clicking_(options.clicking) {
    notice_idle(options, process, {"--seed"}, "nothing in this command is random");
    notice_idle(options, process, {"--workers"}, "only train has loader threads");
    if (is_sam_) {
      if (!options.given.contains("--threshold")) clicking_.threshold = 0.5;
      notice_idle(options, process,
                  {"--backbone", "--output-stride", "--mode", "--no-flip", "--zoom-size",
                   "--max-size", "--network-clicks"},
                  "it is for f-BRS, and these weights are SAM's");
      return;
    }
    require(!has_prefix(source_->state, "image_encoder."), source_->file.string(),
            " has the tensor names of Meta's SAM code; give transformers' weights, such as ",
            usual_sam);
    card_ = card_of(*source_, options.model, process);
    clicking_.normalization = card_.normalization;
  }

  [[nodiscard]] bool is_sam() const { return is_sam_; }
  [[nodiscard]] const WeightsSource& source() const { return *source_; }
  /// For SAM, it says nothing.
  [[nodiscard]] const FbrsCard& card() const { return card_; }
  /// The command's options, with the weights' normalisation and usual threshold.
  [[nodiscard]] const ClickPredictorOptions& clicking() const { return clicking_; }

  /// All ranks call one of these two, once.
  [[nodiscard]] std::unique_ptr<FbrsNetwork> load(const DeviceRank& rank) const {
    std::unique_ptr<FbrsNetwork> network = rank.make_network<FbrsNetwork>(card_.spec, 1);
    load_exactly(*network, *source_, rank);
    release_weights(*source_, rank);
    return network;
  }
  [[nodiscard]] std::unique_ptr<SamEngine> load_sam(const DeviceRank& rank) const {
    rank.say(rank.device_note);
    std::unique_ptr<SamEngine> sam = naming_file(source_->file, [&] {
      return options_->makers_for(rank.device).sam(source_->state, rank.device, SamParts::both);
    });
    release_weights(*source_, rank);
    return sam;
  }
  /// In place of those, for the only rank.
  [[nodiscard]] std::shared_ptr<const StateDict> take_state() const {
    return std::make_shared<const StateDict>(std::move(source_->state));
  }

 private:
  const ClickingOptions* options_;
  std::shared_ptr<WeightsSource> source_;
  bool is_sam_;
  FbrsCard card_;
  ClickPredictorOptions clicking_;
};

/// Why weights on the hub are not in its cache and cannot be downloaded; empty once they are there.
inline std::string why_unavailable(const std::string& name, const Process& process) {
  try {
    fetch_with_progress(name, process);
    return {};
  } catch (const Error& error) {
    return error.what();
  }
}

/// `TrainedModel`, with the way out if the usual weights cannot be had.
inline TrainedModel required_model(const ClickingOptions& options, const Process& process) {
  const std::string why = options.weights.empty() ? why_unavailable(usual_sam, process) : "";
  if (!why.empty()) throw Error(text(why, "; ", sam_by_hand));
  return {options, process};
}

/// Runs `task`, and names the picture and the flags to change if memory runs out.
template <std::invocable Task>
void naming_large_image(const std::filesystem::path& picture, bool is_sam, const Task& task) {
  try {
    task();
  } catch (...) {
    rethrow_naming_image(picture.string() +
                         (is_sam ? "" : "; give a smaller --max-size, or --no-flip"));
  }
}

/// For a call in which no object gets a second click.
inline void notice_single_click(const ClickingOptions& options, const Process& process) {
  notice_idle(options, process, {"--mode", "--zoom-size", "--network-clicks"},
              "it acts from an object's second click on");
}

}  // namespace encoding::detail::program::interact
