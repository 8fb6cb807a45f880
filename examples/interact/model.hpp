#pragma once

// Which network is meant, by the weights and the flags.

#include <concepts>
#include <filesystem>
#include <memory>

#include "common/weights.hpp"
#include "encoding/interactive/fbrs_card.hpp"
#include "encoding/train/evaluate.hpp"
#include "interact/network.hpp"
#include "interact/options.hpp"

namespace interact {

/// The spec with what the flags change of it.
FbrsSpec with_flags(FbrsSpec spec, const ModelOptions& options);
/// The weights' card, with what the flags change of it. It says what had to be assumed.
FbrsCard card_of(const WeightsSource& source, const ModelOptions& options, const Process& process);

/// The weights of --weights, which the ranks of a process share.
class TrainedModel {
 public:
  TrainedModel(const ClickingOptions& options, const Process& process);

  [[nodiscard]] const WeightsSource& source() const { return *source_; }
  [[nodiscard]] const FbrsCard& card() const { return card_; }
  /// The command's options, with the weights' normalisation.
  [[nodiscard]] const ClickPredictorOptions& clicking() const { return clicking_; }

  /// All ranks call it, once.
  [[nodiscard]] std::unique_ptr<Network> load(const Rank& rank) const;

 private:
  std::shared_ptr<WeightsSource> source_;
  FbrsCard card_;
  ClickPredictorOptions clicking_;
};

/// Runs `work`, and names the picture and the flags to change if memory runs out.
template <std::invocable Work>
void naming_large_image(const std::filesystem::path& picture, const Work& work) {
  try {
    work();
  } catch (...) {
    detail::rethrow_naming_image(picture.string() + "; give a smaller --max-size, or --no-flip");
  }
}

/// For a call in which no object gets a second click.
void notice_single_click(const ClickingOptions& options, const Process& process);

}  // namespace interact
