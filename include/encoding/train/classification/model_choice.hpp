#pragma once

// From options and weights files to the description of a classifier.

#include <algorithm>
#include <optional>
#include <set>
#include <string>
#include <utility>

#include "encoding/train/recognize_classifier.hpp"
#include "encoding/train/weights_source.hpp"

namespace encoding {

/// Which classifier is meant, and how its images are cropped. What is left empty comes from the
/// weights, if there are any, and else from the data set.
struct ClassifierChoice {
  std::string name{};      ///< A backbone's, or "deepten".
  std::string backbone{};  ///< Of deepten.
  std::optional<bool> rectify{};
  std::optional<bool> rectify_avg{};
  std::optional<Framing::Style> pipeline{};
  std::optional<Index> crop_size{};
  std::optional<Index> base_size{};
  std::optional<Filter> interpolation{};
};

namespace detail {

/// The crops that PyTorch-Encoding takes from a data set.
inline Framing framing_for(const std::string& dataset) {
  if (dataset == "imagenet") return {.style = Framing::Style::eca, .filter = Filter::bicubic};
  if (dataset == "cifar10") return {Framing::Style::shift, 32, 32};
  return {};
}

/// `spec`, but for what the choice gives.
inline ClassifierSpec with_choice(ClassifierSpec spec, const ClassifierChoice& choice,
                                  const ModelCatalog& catalog) {
  const ClassifierSpec before = spec;
  const std::string model = lower_case(choice.name);
  const std::string backbone = lower_case(choice.backbone);
  if (model == "deepten" || model == "deepten_resnet50_minc") {
    spec.deepten = true;
    if (spec.backbone.empty()) spec.backbone = "resnet50s";
  } else if (!model.empty()) {
    require(std::ranges::count(catalog.backbone_names(), model) > 0, "unknown model '", choice.name,
            "'; `model` takes deepten, ", one_of_names(catalog.backbone_names()));
    require(backbone.empty() || backbone == model, "`model = ", model,
            "` is its own backbone; drop `backbone`, or give `model = deepten`");
    spec.deepten = false;
    spec.backbone = model;
  }
  // PyTorch-Encoding's DeepTen calls resnet50s "resnet50".
  const bool is_alias = before.deepten && before.backbone == backbone + 's';
  if (!backbone.empty() && !is_alias) spec.backbone = backbone;
  if (spec.backbone.empty()) spec.backbone = ClassifierSpec{}.backbone;
  spec.rectify = choice.rectify.value_or(spec.rectify);
  spec.rectify_avg = choice.rectify_avg.value_or(spec.rectify_avg);
  validate(spec, {}, catalog);
  return spec;
}

/// Likewise for the crops.
inline Framing with_choice(Framing framing, const ClassifierChoice& choice) {
  const Framing before = framing;
  framing.style = choice.pipeline.value_or(framing.style);
  framing.crop = choice.crop_size.value_or(framing.crop);
  if (framing.style != before.style) {
    framing.filter = framing.style == Framing::Style::eca ? Filter::bicubic : Filter::bilinear;
  }
  if (framing.style != before.style || framing.crop != before.crop) {
    framing.base = framing.style == Framing::Style::shift ? framing.crop : framing.crop * 8 / 7;
  }
  framing.base = choice.base_size.value_or(framing.base);
  framing.filter = choice.interpolation.value_or(framing.filter);
  validate(framing);
  return framing;
}

/// The fields of a choice that are given, and so need not be assumed.
inline std::set<std::string> settled_by(const ClassifierChoice& choice) {
  std::set<std::string> settled;
  if (!choice.name.empty() || !choice.backbone.empty()) settled.insert("model");
  if (!choice.backbone.empty()) settled.insert("backbone");
  if (choice.rectify || choice.rectify_avg) settled.insert("rectify");
  if (choice.crop_size) settled.insert("crop_size");
  if (choice.pipeline || choice.base_size) settled.insert("base_size");
  if (choice.pipeline || choice.interpolation) settled.insert("interpolation");
  return settled;
}

/// The classifier of some weights, with the choice's network. The tensors get this library's names.
/// Weights that do not say how they were cropped get the crops of `dataset`.
inline RecognizedClassifier recognize_chosen(WeightsSource& source, const ClassifierChoice& choice,
                                             const std::string& dataset,
                                             const ModelCatalog& catalog, const Process& process) {
  const std::optional<ClassifierCard> recorded = classifier_card_in(source.file, source.metadata);
  if (recorded) catalog.require_registered(source.file, "", recorded->spec.backbone);
  // A network of the user's own keeps its tensors' names, even if they resemble another library's.
  const bool is_own = recorded && catalog.backbone(recorded->spec.backbone).first_layers.empty();
  RecognizedClassifier found =
      is_own ? RecognizedClassifier{*recorded}
             : recognize_classifier(source.file, source,
                                    {framing_for(dataset), choice.crop_size, choice.interpolation},
                                    catalog);
  const ClassifierSpec& spec = found.card.spec;
  if (!recorded) {
    process.say(text("the weights are of ", spec.deepten ? "deepten on " : "", spec.backbone,
                     ", with ", spec.classes, " classes"));
  }
  found.card.spec = with_choice(spec, choice, catalog);
  found.card.class_names = composed_names(std::move(found.card.class_names));
  return found;
}

}  // namespace detail

}  // namespace encoding
