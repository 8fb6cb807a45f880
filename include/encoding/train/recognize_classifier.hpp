#pragma once

// What image classifier a weights file holds, and how to prepare its input.

#include <algorithm>
#include <cstddef>
#include <filesystem>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "encoding/models/recognition/assumption.hpp"
#include "encoding/train/pretrained.hpp"

namespace encoding {

struct RecognizeClassifierOptions {
  Framing fallback{};  ///< for what other programs' weights do not say of their crops
  /// These replace what a hub model's config says.
  std::optional<Index> crop{};
  std::optional<Filter> filter{};
};

/// A classifier's card, with what had to be guessed for it.
struct RecognizedClassifier {
  ClassifierCard card{};
  /// What neither the file nor its config records. Unknown class names are left empty instead.
  std::vector<Assumption> assumed{};
};

namespace detail {

inline std::optional<Filter> filter_of(const HubConfig& config) {
  if (config.interpolation == "bicubic") return Filter::bicubic;
  if (config.interpolation == "bilinear") return Filter::bilinear;
  return std::nullopt;
}

/// The fallback, with as much of the config's crop as this library has.
inline Framing framing_of(const HubConfig& config, const RecognizeClassifierOptions& options) {
  Framing framing = options.fallback;
  if (config.crop > 0) {
    framing = {.crop = options.crop.value_or(config.crop)};
    // Both timm and transformers round down.
    framing.base = static_cast<Index>(static_cast<double>(framing.crop) / config.crop_share);
  }
  framing.filter = options.filter.value_or(filter_of(config).value_or(framing.filter));
  return framing;
}

inline void apply_hub_config(const HubConfig& config, const RecognizeClassifierOptions& options,
                             ClassifierCard& card) {
  const std::string file = config.file.string();
  require(config.other_classifier.empty(), file, ": it has ", config.other_classifier,
          ", which Encoding cannot compute; training's `pretrained` can take its backbone");
  require(config.other_crop.empty() || options.crop, file, ": it has ", config.other_crop,
          ", but Encoding classifies a central square; choose one with `crop`");
  require(config.interpolation.empty() || filter_of(config) || options.filter, file,
          ": it has the interpolation ", printable(config.interpolation),
          ", which Encoding lacks; give `filter` bilinear or bicubic");
  card.framing = framing_of(config, options);
  if (std::ssize(config.class_names) == card.spec.classes) card.class_names = config.class_names;
}

}  // namespace detail

/// Gives a classifier's tensors our names, and tells its card. Encoding's own record decides, or
/// else a hub model's config.json, or else the tensors. Throws InputError if `file`, from which the
/// weights were read, holds no classifier that the library can compute.
///
///     const std::filesystem::path file = fetch_weights("timm/resnet50.a1_in1k");
///     Weights weights = read_weights(file);
///     const ClassifierCard card = recognize_classifier(file, weights).card;
inline RecognizedClassifier recognize_classifier(const std::filesystem::path& file,
                                                 Weights& weights,
                                                 const RecognizeClassifierOptions& options = {},
                                                 const ModelCatalog& catalog = built_in_catalog()) {
  const PretrainedBackbone backbone = recognize_backbone(file, weights, catalog);
  to_own_classifier_names(weights.state, catalog);
  if (const auto card = classifier_card_in(file, weights.metadata)) {
    catalog.require_registered(file, "", card->spec.backbone);
    return {*card};
  }

  const std::optional<ClassifierSpec> spec = infer_classifier_spec(weights.state, catalog);
  if (!spec) {
    detail::refuse(
        file.string(),
        " holds no image classifier; training's `pretrained` can take a backbone from it");
  }
  detail::require(!spec->backbone.empty(), file.string(), ": its backbone is not one of ",
                  detail::one_of_names(catalog.backbone_names()));
  detail::naming_file(file, [&] { detail::require_no_outer_layers(weights.metadata); });
  RecognizedClassifier found{
      {*spec, backbone.normalization.value_or(Normalization::imagenet(spec->in_channels)),
       options.fallback}};
  if (backbone.hub) {
    if (!backbone.name.empty()) found.card.spec.backbone = backbone.name;
    detail::apply_hub_config(*backbone.hub, options, found.card);
  } else {
    found.assumed =
        detail::assumed_variant(spec->backbone, spec->deepten ? "--backbone" : "--model");
  }
  if (!backbone.normalization) found.assumed.push_back(detail::assumed_normalization());
  if (!backbone.hub || backbone.hub->crop == 0) {
    found.assumed.push_back({"the crop size", "--crop-size"});
    found.assumed.push_back({"the scale before the crop", "--base-size"});
  }
  if (!backbone.hub || backbone.hub->interpolation.empty()) {
    found.assumed.push_back({"the interpolation", "--interpolation"});
  }
  detail::add_assumed_of_wrappers(weights.metadata, found.assumed);
  return found;
}

}  // namespace encoding
