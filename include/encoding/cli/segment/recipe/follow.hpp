#pragma once

// When `train` follows the recipe, and how its choices become the run's flags.

#include <algorithm>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "encoding/cli/recorded_flags.hpp"
#include "encoding/cli/segment/recipe/rules.hpp"

namespace encoding::detail::program::segment {

/// Whether the flags ask for the recipe or leave the choice to it. `configured` are those of a
/// config file. A benchmark is ruled out later.
inline bool wants_recipe(const TrainOptions& options, const Flags& configured,
                         const ProgramProcess& process) {
  const TrainingOptions& training = options.training;
  const SegmenterChoice& model = options.task.model;
  if (!training.resume.empty() && !training.fine_tune) return false;
  if (options.recipe) return *options.recipe;
  if (!model.name.empty()) return !process.catalog.model(model.name).has_fixed_defaults;
  const bool is_about_encnet = model.se_loss || model.lateral || !model.zoo.empty();
  if (is_about_encnet) return false;
  if (!options.weights.empty() || training.fine_tune) {
    const std::optional<SegmenterCard> card = fine_tuned_card(options);
    return card && std::ranges::any_of(process.catalog.models(), [&](const ModelInfo& known) {
             return known.name == card->spec.model && !known.has_fixed_defaults;
           });
  }
  if (!model.backbone.empty()) return !process.catalog.backbone(model.backbone).has_fixed_defaults;
  // A stored config must keep its meaning, and one with no model has always meant EncNet.
  if (configured.empty() || configured.contains("--minutes")) return true;
  process.say(
      "notice: the config file names no model, so the fixed defaults hold; add --recipe to have "
      "the model and its training chosen from the data");
  return false;
}

/// Chooses a part of `train` for validation, if the set has no `val`.
inline void choose_hold_out(SplitListings& set, const TrainOptions& options,
                            RecipeChoices& choices) {
  if (options.training.no_val || options.training.train_split != "train" ||
      choices.has_any({"--val-fraction"}) || set.list("val")) {
    return;
  }
  const std::optional<Listing> all = set.list("train");
  if (!all) return;
  std::set<std::string> photographs;
  for (const Entry& entry : all->entries) photographs.insert(photograph_name(entry.name));
  if (photographs.size() < 5) {
    return choices.choose("hold-out", {{"--no-val", {}}},
                          "there is no val, and no picture to spare");
  }
  const double fraction = std::clamp(100 / static_cast<double>(photographs.size()), 0.05, 0.15);
  choices.choose("hold-out", {{"--val-fraction", {decimals(fraction, 2)}}}, "there is no val");
}

/// Checks the data. The run opens it again, from the check's cache, and then says its notices.
inline RecipeData recipe_data(const TrainOptions& options, const Process& process) {
  DataOptions data = for_new_training(options.task.data);
  if (!process.leads) data.progress = nullptr;
  const std::string& weights = options.weights.empty() ? options.training.resume : options.weights;
  if (is_file(weights)) {  // Fine-tuning reads images as the weights' own training did.
    data.recorded = data_record_in(weights, peek_metadata(weights));
    data.weights_use = WeightsUse::fine_tune;
  }
  const std::vector<SegmentationData> splits = open_datasets(data, splits_of(options.training));
  const SegmentationData& train = splits.front();
  const DatasetInfo& info = train.info();
  const bool are_photographs =
      !info.pixels.is_deep() && !info.are_scenes && (info.channels == 1 || info.channels == 3);
  return {train.size(),          splits.back().size(), train.class_count(), info.median_size,
          info.pixels_per_class, label_profile(train), are_photographs};
}

/// Makes the run's config and checkpoints say that all has been chosen, so that repeating it does
/// not depend on the machine or on the rules of a later version.
inline void record_as_settled(CLI::App& command, TrainOptions& options) {
  CLI::Option& recipe = *command.get_option("--recipe");
  recipe.clear();
  recipe.add_result("false");
  record_flags(command, options);
}

/// Gives the command the recipe's flags for all that it was not told, if the recipe applies.
inline void follow_recipe(CLI::App& command, TrainOptions& options, const Flags& configured,
                          const ProgramProcess& process) {
  const DataOptions& data = options.task.data;
  if (!options.recipe && data.dataset != "folder" && data.dataset != "coco") return;
  if (!wants_recipe(options, configured, process)) {
    if (options.training.minutes && options.task.model.name.empty() &&
        options.training.resume.empty())
      record_as_settled(command, options);
    return;
  }
  const Names splits = splits_of(options.training);
  SplitListings set(find_source(data, splits), data, splits);
  if (set.source().info.benchmark) {
    require(!options.recipe,
            "--recipe is for own data, and a benchmark has its published one; drop it");
    return;
  }
  RecipeChoices choices(command);
  choose_hold_out(set, options, choices);
  const RecipeData seen = recipe_data(options, process);
  RecipeRules rules(options, process, seen, choices);
  rules.choose_scale();
  rules.choose_network();
  rules.choose_crop_and_batch();
  rules.choose_loss();
  rules.choose_augmentation();
  rules.choose_views();
  rules.choose_schedule();
  rules.choose_validation();

  const std::string title = text(
      "recipe for ", counted(seen.pictures, "picture"), " of about ", seen.median_size, ", on ",
      process.on_gpus ? counted(process.ranks, "GPU") : counted(process.cores, "core"));
  process.say(title + "; any flag overrides its part:" + choices.describe("  "));
  record_as_settled(command, options);
  options.config = "# The " + title + " chose:" + choices.describe("#   ") + '\n' + options.config;
  options.recorded.insert(choices.chosen().begin(), choices.chosen().end());  // Also --no-val.
  options.machine.shared.insert(choices.chosen().begin(), choices.chosen().end());
}

}  // namespace encoding::detail::program::segment
