#pragma once

// The recipe's first decision: a frozen vision transformer, a fine-tuned one, or neither.

#include <algorithm>
#include <optional>
#include <string>

#include "encoding/cli/segment/options.hpp"
#include "encoding/cli/segment/recipe/choices.hpp"
#include "encoding/cli/segment/recipe/transformer.hpp"

namespace encoding::detail::program::segment {

struct Approach {
  std::string backbone{};  ///< Empty if no flag, weights or transformer has settled it.
  std::optional<TransformerBudget> transformer{};  ///< If the backbone is one.
  bool is_frozen = false;                          ///< That transformer, with cached features.
};

/// A cache or a mirror may have only some weights.
inline bool can_fetch(const std::string& weights, const Process& process) {
  try {
    return exists(fetch_with_progress(weights, process));
  } catch (const Error&) {
    return false;
  }
}

/// The network that a run fine-tunes, if its file records one.
inline std::optional<SegmenterCard> fine_tuned_card(const TrainOptions& options) {
  const std::string& file = options.weights.empty() ? options.training.resume : options.weights;
  if (!is_file(file)) return std::nullopt;
  return segmenter_card_in(file, peek_metadata(file));
}

/// The backbone that the flags name, by itself or through its weights; empty if they name none.
inline std::string named_backbone(const TrainOptions& options, const ProgramProcess& process) {
  const std::string& weights = options.training.pretrained;
  const SegmenterChoice& model = options.task.model;
  if (!model.backbone.empty()) return model.backbone;
  if (weights.empty() || is_keyword(weights, "imagenet") || is_keyword(weights, "none"))
    return model.name == "light" ? process.catalog.model("light").defaults.backbone : "";
  if (!can_fetch(weights, process)) return {};  // The run says why.
  return read_backbone(weights, process.catalog, {.leads = false}).backbone.name;
}

/// Whether the flags leave room for the light head on cached features.
inline bool flags_allow_freezing(const TrainOptions& options, const RecipeChoices& choices) {
  const SegmentationTask& task = options.task;
  if (!task.model.name.empty() && task.model.name != "light") return false;
  if (choices.has_any({"--cache-features"})) return task.feature_cache.enabled;
  if (choices.has_any({"--pipeline"}) && task.augment.pipeline != Pipeline::patches) return false;
  return !is_keyword(options.training.pretrained, "none") &&
         !choices.has_any({"--base-size", "--layer-decay", "--stochastic-depth"});
}

inline Approach choose_approach(const TrainOptions& options, const ProgramProcess& process,
                                const RecipeData& data, const RecipeBudget& budget,
                                const RecipeChoices& choices) {
  const std::optional<SegmenterCard> card = fine_tuned_card(options);
  const bool is_fine_tuning = !options.weights.empty() || options.training.fine_tune;
  if (is_fine_tuning && (!card || card->spec.backbone.empty())) return {};
  const ModelCatalog& catalog = process.catalog;
  const std::string named = card ? card->spec.backbone : named_backbone(options, process);
  const std::string name = named.empty() ? "dinov2_small" : named;
  const BackboneInfo* const family = catalog.find_backbone(name);
  if (family == nullptr || !family->cuts_patches || !family->has_maps_of_one_size) return {named};

  const TransformerBudget transformer(name, family->output_strides.at(0), data, budget);
  const bool is_asked_for = options.task.feature_cache.enabled;
  // Fine-tuning overtakes frozen features only with both many labels and much time.
  const bool is_frozen =
      flags_allow_freezing(options, choices) && (!card || card->spec.model == "light") &&
      std::ranges::count(catalog.model_names(), "light") > 0 &&
      (is_asked_for || (data.are_photographs && (!budget.is_ample() || data.pictures <= 100)));
  if (!named.empty()) return {named, transformer, is_frozen};

  const Size frame =
      choices.has_any({"--img-scale"}) ? options.task.augment.scale.frame : transformer.frame();
  const bool suits_data =
      is_asked_for || transformer.resolves_objects(InputScale{frame}.ratio_for(data.median_size));
  const bool is_about_resnets =
      choices.has_any({"--output-stride", "--rectify", "--rectify-avg", "--freeze-bn"});
  if (!is_frozen || !suits_data || is_about_resnets) return {};
  const std::string weights = imagenet_weights_of(name, catalog);
  if (is_keyword(options.training.pretrained, "none") || can_fetch(weights, process))
    return {name, transformer, true};
  process.say("notice: " + weights +
              " would suit this data best, but cannot be fetched; a ResNet " + "takes its place");
  return {};
}

}  // namespace encoding::detail::program::segment
