#pragma once

// From options and weights files to the description of a segmentation network.

#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "encoding/models/zoo.hpp"
#include "encoding/train/weights_source.hpp"

namespace encoding {

/// Which segmentation network is meant. What is left empty comes from the weights, if there are
/// any, and else from the model's defaults. Each field but `name` has the meaning of
/// `SegmenterSpec`'s.
struct SegmenterChoice {
  std::string name{};  ///< The model's.
  std::string backbone{};
  std::optional<Index> output_stride{};
  std::optional<bool> aux{};
  std::optional<bool> se_loss{};
  std::optional<bool> lateral{};
  std::optional<bool> rectify{};
  std::optional<bool> rectify_avg{};
  std::optional<bool> align_corners{};
  std::map<std::string, double> options{};
  /// An entry of `zoo_entries`, whose options come before the model's defaults.
  std::string zoo{};
  std::optional<float> stochastic_depth{};
};

namespace detail {

inline RecognizeOptions given_names(const SegmenterChoice& choice) {
  const SegmenterSpec zoo = choice.zoo.empty() ? SegmenterSpec{"", ""} : zoo_entry(choice.zoo).spec;
  return {choice.name.empty() ? zoo.model : choice.name,
          choice.backbone.empty() ? zoo.backbone : choice.backbone};
}

inline SegmenterSpec with_choice(SegmenterSpec spec, const SegmenterChoice& choice,
                                 const ModelCatalog& catalog) {
  spec.output_stride = choice.output_stride.value_or(spec.output_stride);
  spec.aux = choice.aux.value_or(spec.aux);
  spec.se_loss = choice.se_loss.value_or(spec.se_loss);
  spec.lateral = choice.lateral.value_or(spec.lateral);
  spec.rectify = choice.rectify.value_or(spec.rectify);
  spec.rectify_avg = choice.rectify_avg.value_or(spec.rectify_avg);
  spec.align_corners = choice.align_corners.value_or(spec.align_corners);
  spec.stochastic_depth = choice.stochastic_depth.value_or(spec.stochastic_depth);
  for (const auto& [name, value] : choice.options) spec.options[name] = value;
  catalog.validate(spec);
  return spec;
}

/// The network of the options alone. `backbone` replaces the model's default one, unless it is
/// empty.
inline SegmenterSpec new_spec(const SegmenterChoice& choice, const std::string& dataset,
                              const std::string& backbone, const ModelCatalog& catalog) {
  require(!catalog.models().empty(), "this program has no model; register one");
  const ModelCatalog::Model& model =
      choice.name.empty() ? catalog.models().front() : catalog.model(choice.name);
  SegmenterSpec spec = model.defaults;
  if (!backbone.empty() && choice.backbone.empty() && model.takes_backbone) {
    spec.backbone = backbone;
    catalog.suit_to_backbone(spec);
  }
  if (spec.model == "encnet")
    spec.lateral = lateral_by_default(dataset) && choice.output_stride.value_or(8) == 8;
  if (!choice.zoo.empty()) spec = zoo_entry(choice.zoo).spec;
  apply_given_names(given_names(choice), spec, catalog);
  return with_choice(spec, choice, catalog);
}

/// The fields of a choice that are given, and so need not be assumed.
inline std::set<std::string> settled_by(const SegmenterChoice& choice) {
  std::set<std::string> settled;
  const bool zoo = !choice.zoo.empty();
  if (zoo || !choice.backbone.empty()) settled.insert("backbone");
  if (zoo || choice.output_stride) settled.insert("output_stride");
  if (zoo || choice.align_corners) settled.insert("align_corners");
  if (zoo || choice.rectify || choice.rectify_avg) settled.insert("rectify");
  return settled;
}

inline Assumption assumed_class_names() { return {"numbers for the class names"}; }

/// A bare state dict of a whole network that the user names. Its first and last convolutions give
/// the channels and the classes; if they mislead, loading the tensors fails.
inline RecognizedSegmenter take_as_named(const StateDict& state, SegmenterSpec spec) {
  bool is_first = true;
  for (const NamedArray& array : state) {
    if (array.shape.size() != 4) continue;
    if (std::exchange(is_first, false)) spec.in_channels = array.shape[1];
    spec.classes = array.shape[0];
  }
  return {.spec = std::move(spec), .assumed = {assumed_normalization()}};
}

inline RecognizedSegmenter recognize_chosen(WeightsSource& source, const SegmenterChoice& choice,
                                            const ModelCatalog& catalog) {
  if (!choice.name.empty()) {
    const ModelCatalog::Model& model = catalog.model(choice.name);
    if (!model.takes_backbone && model.signatures.empty())
      return take_as_named(source.state, model.defaults);
  }
  return naming_file(source.file,
                     [&] { return recognize_segmenter(source, given_names(choice), catalog); });
}

/// Such as "fcn on resnet18".
inline std::string model_title(const SegmenterSpec& spec) {
  return spec.backbone.empty() ? spec.model : spec.model + " on " + spec.backbone;
}

/// The card of weights that another program wrote. Their tensors get this library's names.
inline SegmenterCard infer_card(WeightsSource& source, const SegmenterChoice& choice,
                                const ModelCatalog& catalog, std::vector<Assumption>& assumed,
                                const Process& process) {
  const std::optional<HubConfig> hub = read_hub_config(source.file);
  const RecognizedSegmenter found = recognize_chosen(source, choice, catalog);
  process.say(text("the weights are of ", model_title(found.spec), ", with ", found.spec.classes,
                   " classes"));
  assumed.insert(assumed.begin(), found.assumed.begin(), found.assumed.end());
  const Index channels = found.spec.in_channels;
  SegmenterCard card{found.spec, Normalization::imagenet(channels)};
  card.number_classes();
  if (!found.mean.empty()) card.normalization = {found.mean, found.deviation};
  if (const auto configured = hub ? normalization_of(*hub, channels) : std::nullopt) {
    card.normalization = *configured;
    std::erase(assumed, assumed_normalization());
  }
  if (!found.class_names.empty()) std::erase(assumed, assumed_class_names());
  if (!found.class_names.empty()) card.class_names = found.class_names;
  if (!found.colors.empty()) card.colors = found.colors;
  if (!choice.zoo.empty()) {
    std::erase(assumed, assumed_normalization());
    const ZooEntry entry = zoo_entry(choice.zoo);
    card.base_size = entry.base_size;
    card.crop = {entry.crop_size, entry.crop_size};
  }
  return card;
}

/// The network of some weights, as the choice changes it. The tensors get this library's names.
/// `assumed` is what the caller itself must guess if another program wrote the weights.
inline SegmenterCard card_of(WeightsSource& source, const SegmenterChoice& choice,
                             const ModelCatalog& catalog, const Process& process,
                             std::vector<Assumption> assumed = {}) {
  std::optional<SegmenterCard> card = segmenter_card_in(source.file, source.metadata);
  if (card) {
    undo_export_names(source.state, card->spec, catalog);
  } else {
    card = infer_card(source, choice, catalog, assumed, process);
    say_assumed(source.file, assumed, settled_by(choice), process);
  }
  apply_given_names(given_names(choice), card->spec, catalog);
  catalog.require_registered(source.file, card->spec.model, card->spec.backbone);
  card->spec = with_choice(card->spec, choice, catalog);
  card->class_names = composed_names(std::move(card->class_names));
  return *card;
}

}  // namespace detail

}  // namespace encoding
