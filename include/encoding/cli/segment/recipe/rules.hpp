#pragma once

// The recipe's rules. docs/recipe.md has the measurements behind their numbers.

#include <algorithm>
#include <cmath>
#include <numeric>
#include <string>
#include <vector>

#include "encoding/cli/segment/options.hpp"
#include "encoding/cli/segment/recipe/approach.hpp"
#include "encoding/cli/segment/recipe/choices.hpp"
#include "encoding/cli/segment/recipe/scale.hpp"

namespace encoding::detail::program::segment {

/// Each rule reads the options as the flags and the earlier rules have left them, so that a given
/// flag also steers the choices that depend on it.
class RecipeRules {
 public:
  RecipeRules(const TrainOptions& options, const ProgramProcess& process, RecipeData data,
              RecipeChoices& choices)
      : options_(&options),
        process_(&process),
        data_(std::move(data)),
        budget_(RecipeBudget::of(process, options.training.minutes, data_.pictures)),
        approach_(choose_approach(options, process, data_, budget_, choices)),
        choices_(&choices) {}

  void choose_scale() {
    const Size median = data_.median_size;
    const std::optional<double> width = data_.labels.object_width;
    const Size frame = approach_.transformer ? approach_.transformer->frame()
                                             : aligned_size(median, best_ratio(data_, budget_));
    const double ratio = InputScale{frame}.ratio_for(median);
    const Index percent = std::llround(100 * ratio);
    std::string change = ratio == 1 ? "pictures keep their size"
                                    : text("pictures shrink to ", percent, "%, for speed");
    if (ratio > 1) change = text("pictures grow to ", percent, "%, for finer features");
    const std::string reason =
        (width ? text("objects are about ", decimals(*width, 1), " pixels wide, so ") : "") +
        change;
    if (!choices_->has_any({"--base-size"})) {
      choices_->choose("pipeline", {{"--pipeline", {"patches"}}},
                       "crops of pictures kept in memory");
    }
    if (augment().pipeline == Pipeline::encoding) {
      choices_->choose("scale", {{"--base-size", {text(max_of(frame.height, frame.width))}}},
                       reason);
    } else {
      choices_->choose("scale", {{"--img-scale", {text(frame)}}}, reason);
    }
  }

  void choose_network() {
    const ModelCatalog& catalog = process_->catalog;
    const SegmenterChoice& model = options_->task.model;
    if (approach_.is_frozen) {
      choices_->choose("freezing", {{"--cache-features", {}}},
                       "the backbone runs once for each view, and only the head learns");
    }
    if (is_fine_tuning()) return;
    if (approach_.transformer) return choose_transformer();
    const auto is_in = [](const std::vector<std::string>& names, const std::string& name) {
      return std::ranges::count(names, name) > 0;
    };
    const bool has_few_classes = data_.classes <= 3;
    const std::string head = has_few_classes || has_thin_objects() ? "unet" : "fcfpn";
    if (is_in(catalog.model_names(), head)) {
      choices_->choose("head", {{"--model", {head}}},
                       head == "fcfpn"
                           ? "it learns many classes fastest"
                           : (has_few_classes ? "the sharpest outlines, for few classes"
                                              : "thin objects need logits at full size"));
    }
    if (model.name == "fcfpn") {
      choices_->choose("resizing", {{"--no-align-corners", {}}},
                       "the same for crops and whole pictures");
    }
    const SegmenterSpec spec =
        model.name.empty() ? catalog.models().front().defaults : catalog.model(model.name).defaults;
    if (spec.backbone.empty()) return;
    const std::string& weights = options_->training.pretrained;
    const bool weights_tell_backbone =
        !weights.empty() && !is_keyword(weights, "imagenet") && !is_keyword(weights, "none");
    const std::string backbone = budget_.is_ample() ? "resnet50" : "resnet18";
    if (!weights_tell_backbone && is_in(catalog.backbone_names(), backbone)) {
      choices_->choose("backbone", {{"--backbone", {backbone}}},
                       budget_.is_ample() ? "there is time for a deep one"
                                          : "a small one learns most in this time");
    }
    if (!weights.empty()) return;
    const std::string& name = model.backbone.empty() ? spec.backbone : model.backbone;
    if (model.name == "fcfpn" && name == "resnet18" && can_fetch(resnet18_weights, *process_)) {
      choices_->choose("start", {{"--pretrained", {resnet18_weights}}},
                       "the ImageNet weights that suit this head best");
    }
    choose_own_weights(name);
  }

  void choose_crop_and_batch() {
    const Size frame = scaled_size();
    const Index unit = approach_.transformer ? approach_.transformer->patch() : 32;
    double wanted = (has_thin_objects() ? 128 : 192) * budget_.crop_factor();
    // Cached features have seen the whole picture, while a fine-tuned transformer sees only the
    // crop.
    if (approach_.transformer) wanted = approach_.is_frozen ? 192 : 224 * budget_.crop_factor();
    Index side = min_of<Index>(unit * std::llround(wanted / static_cast<double>(unit)),
                               min_of(frame.height, frame.width));
    if (side >= 2 * unit) side -= side % unit;
    choices_->choose("crop", {{"--crop-size", {text(side)}}},
                     has_thin_objects() ? "thin objects need little context, and steps are cheaper"
                                        : "enough context, in cheap steps");
    const Index parts = process_->ranks * training().accumulate;
    Index batch =
        ceil_div(budget_.is_ample() ? 8 * process_->ranks : (approach_.is_frozen ? 8 : 4), parts);
    if (!takes_patches()) batch = std::clamp<Index>(data_.pictures / parts, 1, batch);
    choices_->choose("batch", {{"--batch-size", {text(batch)}}}, "small, for many steps");
  }

  void choose_augmentation() {
    if (augment().pipeline != Pipeline::encoding) {
      choices_->choose("zoom", {{"--ratio-range", {"0.75", "1.33"}}}, "objects vary in size");
    }
    if (data_.labels.has_sides) {
      choices_->choose("mirroring", {{"--hflip", {"0"}}},
                       "some classes keep to the left, and some to the right");
    } else if (has_thin_objects() && data_.labels.layering < 0.05) {
      choices_->choose("flips", {{"--vflip", {"0.5"}}}, "the masks have no top or bottom");
    }
  }

  void choose_loss() {
    if (!choices_->has_any({"--dice-weight"})) {
      choices_->choose("loss", {{"--lovasz-weight", {"1"}}},
                       "aims at IoU, beside the cross-entropy");
    }
    std::vector<Index> pixels = data_.pixels_per_class;
    std::erase(pixels, 0);
    if (pixels.empty()) return;
    const double rarest = static_cast<double>(std::ranges::min(pixels)) /
                          std::accumulate(pixels.begin(), pixels.end(), 0.0);
    if (rarest >= 0.1) return;
    const std::string reason =
        text("the rarest class has ", decimals(100 * rarest, 2), "% of the pixels");
    if (takes_patches()) choices_->choose("rare classes", {{"--rare-crops", {"0.5"}}}, reason);
    if (data_.classes > 3) {
      choices_->choose("class weights", {{"--class-weights", {"mild"}}},
                       "lest a rare class be lost among many");
    }
  }

  void choose_views() {
    if (!approach_.is_frozen) return;
    const Index count = approach_.transformer.value().views(
        scaled_size(), feature_cache_bytes(options_->task.feature_cache, process_->ranks));
    choices_->choose("views", {{"--cache-views", {text(count)}}},
                     count < data_.pictures
                         ? "the time or the memory is too short for all pictures"
                         : text(count / data_.pictures, " of each picture, as time allows"));
  }

  void choose_schedule() {
    choices_->choose(
        "length", {{"--iters", {text(usual_steps())}}},
        text("about ", std::lround(passes()), " passes over the pixels, for this machine"));
    const bool rate_suits_sgd = training().lr.value_or(0) * process_->ranks > 0.005;
    choices_->choose(
        "optimiser", {{"--optimizer", {rate_suits_sgd ? "sgd" : "adamw"}}},
        rate_suits_sgd ? "the given --lr is too high for AdamW" : "fast from the first step");
    choose_learning_rate();
    if (approach_.is_frozen && training().optimizer == OptimizerKind::adamw) {
      choices_->choose("weight decay", {{"--weight-decay", {"1"}}},
                       "lest the head learn its few views by heart");
    }
    choices_->choose(
        "schedule",
        {{"--lr-scheduler", {"cos"}},
         {"--warmup-steps",
          {text(std::clamp<Index>(steps() / 20, min_of<Index>(steps() / 4, 20), 200))}}},
        "a short rise, then a fall to 0");
    // In fewer steps the average lags behind, and that of a frozen backbone costs more than a step.
    if (steps() >= 500 && !options_->task.feature_cache.enabled) {
      choices_->choose("averaging", {{"--ema", {"0.999"}}},
                       "good weights, also if the run stops early");
    }
  }

  void choose_validation() {
    choices_->choose("checkpoints",
                     {{"--checkpoint-steps", {"10000"}}, {"--checkpoint-minutes", {"2"}}},
                     "epochs are too short for one each");
    if (approach_.transformer && !training().no_val) {
      const Index count = approach_.transformer->val_samples(scaled_size());
      if (count < data_.val_pictures) {
        choices_->choose("validation set", {{"--val-samples", {text(count)}}},
                         "all would take too long; eval scores them all");
      }
    }
    // A validation takes a third of the time of training on its pixels, and is to take 5% of all.
    const double val_pixels = static_cast<double>(
        options_->task.val_samples.value_or(data_.val_pictures) * scaled_size().area());
    const Index interval =
        max_of<Index>(std::llround(7 * val_pixels / step_pixels()), ceil_div(steps(), 10));
    choices_->choose(
        "validation",
        {{"--val-steps", {text(max_of<Index>(interval, 50))}}, {"--best-by", {"class-iou"}}},
        training().no_val ? "for a call that resumes with validation"
                          : "seldom, and by a score that the background cannot carry");
  }

 private:
  static constexpr const char* resnet18_weights = "timm/resnet18.tv_in1k";

  void choose_transformer() {
    const std::string& weights = training().pretrained;
    if (std::ranges::count(process_->catalog.model_names(), "light") > 0)
      choices_->choose("head", {{"--model", {"light"}}}, "strong features need only a small one");
    if (weights.empty() || is_keyword(weights, "imagenet") || is_keyword(weights, "none")) {
      choices_->choose("backbone", {{"--backbone", {approach_.backbone}}},
                       "its features need the fewest labels");
    }
    choose_own_weights(approach_.backbone);
  }
  void choose_own_weights(const std::string& backbone) {
    if (!process_->catalog.backbone(backbone).imagenet_weights.contains(backbone)) return;
    choices_->choose("start", {{"--pretrained", {"imagenet"}}},
                     "few pictures cannot teach a backbone");
  }

  void choose_learning_rate() {
    const std::string& pretrained = training().pretrained;
    const bool is_pretrained =
        is_fine_tuning() || !(pretrained.empty() || is_keyword(pretrained, "none"));
    const auto choose = [&](double rate, int for_head, const char* reason) {
      if (training().optimizer == OptimizerKind::sgd) rate = 0.005;
      choices_->choose(
          "learning rate",
          {{"--lr", {text(rate / process_->ranks)}}, {"--head-lr-scale", {text(for_head)}}},
          reason);
    };
    const BackboneInfo* const family = process_->catalog.find_backbone(approach_.backbone);
    if (approach_.is_frozen) {
      choose(0.002, 1, "for the head alone");
    } else if (is_pretrained && family != nullptr && family->cuts_patches) {
      // DINOv2 and ConvNeXt have no batch norms, which would absorb large steps.
      choose(approach_.transformer ? 0.00005 : 0.0001, 20, "this backbone forgets at a higher one");
      choices_->choose("layers", {{"--layer-decay", {"0.9"}}}, "early ones need the least change");
    } else if (is_pretrained && !has_thin_objects()) {
      choose(0.0003, 8, "low for the backbone, to keep what it knows");
    } else {
      choose(approach_.transformer ? 0.0003 : 0.001, 4, "high, as the backbone has much to learn");
    }
  }

  [[nodiscard]] const AugmentOptions& augment() const { return options_->task.augment; }
  [[nodiscard]] const TrainingOptions& training() const { return options_->training; }
  [[nodiscard]] bool is_fine_tuning() const {
    return !options_->weights.empty() || training().fine_tune;
  }
  [[nodiscard]] bool takes_patches() const { return augment().pipeline == Pipeline::patches; }

  [[nodiscard]] double ratio() const {
    return InputScale::of(augment(), data_.median_size).training_ratio();
  }
  /// Of the median picture, as the network sees it.
  [[nodiscard]] Size scaled_size() const { return size_at_ratio(data_.median_size, ratio()); }
  /// Whether logits at a quarter of the size, as FCFPN's are, would be too coarse.
  [[nodiscard]] bool has_thin_objects() const {
    return !approach_.transformer && data_.labels.object_width &&
           *data_.labels.object_width * ratio() < 3.5;
  }

  [[nodiscard]] Index global_batch() const {
    return *training().batch_size * process_->ranks * training().accumulate;
  }
  [[nodiscard]] double step_pixels() const {
    return static_cast<double>(global_batch() * augment().crop.area());
  }
  [[nodiscard]] double data_pixels() const {
    return static_cast<double>(data_.pictures * scaled_size().area());
  }
  [[nodiscard]] double affordable_steps() const {
    if (const std::optional<TransformerBudget>& transformer = approach_.transformer) {
      if (!approach_.is_frozen)
        return transformer->fine_tuning_pixels(augment().crop) / step_pixels();
      const Index pictures =
          options_->task.feature_cache.views.value() + transformer->val_samples(scaled_size());
      return transformer->head_pixels(scaled_size(), pictures) / step_pixels();
    }
    return budget_.pixels(options_->task.model.name == "unet") / step_pixels();
  }
  /// What the budget pays for, but at least 3 passes over a large set and at most 300 over a small.
  [[nodiscard]] Index usual_steps() const {
    const double pass = data_pixels() / step_pixels();
    const double steps = std::clamp(affordable_steps(), 3 * pass, max_of(300 * pass, 500.0));
    return 50 * max_of<Index>(std::llround(steps / 50), 1);
  }
  /// The run's, or with --minutes, an estimate.
  [[nodiscard]] Index steps() const {
    if (training().minutes) return std::llround(affordable_steps());
    if (training().epochs)
      return *training().epochs * max_of<Index>(data_.pictures / global_batch(), 1);
    return training().iters.value_or(usual_steps());
  }
  [[nodiscard]] double passes() const {
    return static_cast<double>(steps()) * step_pixels() / data_pixels();
  }

  const TrainOptions* options_;
  const ProgramProcess* process_;
  RecipeData data_;
  RecipeBudget budget_;
  Approach approach_;
  RecipeChoices* choices_;
};

}  // namespace encoding::detail::program::segment
