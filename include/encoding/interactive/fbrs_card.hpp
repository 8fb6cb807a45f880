#pragma once

// What f-BRS weights record of their network and its input.

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "encoding/data/batch.hpp"
#include "encoding/inference/card_checks.hpp"
#include "encoding/interactive/fbrs_spec.hpp"
#include "encoding/io/weights/metadata.hpp"
#include "encoding/models/recognition/assumption.hpp"

namespace encoding {

/// All that it takes to run f-BRS weights as they were trained.
struct FbrsCard {
  FbrsSpec spec{};
  Normalization normalization{};
  /// The label reading and the class list that options gave training; else they are empty. What a
  /// set's own files say is left out, since the network also serves sets of other classes.
  std::string label_reading{};
  std::vector<std::string> class_names{};
  /// What another program's file does not say. It is empty for Encoding's own.
  std::vector<Assumption> assumed{};
};

namespace detail {

inline constexpr const char* fbrs_key = "encoding.fbrs";

}  // namespace detail

/// An f-BRS card as metadata, for `write_checkpoint` or `export_weights`.
inline Metadata to_metadata(const FbrsCard& card) {
  return detail::versioned_entry(detail::fbrs_key, {{"backbone", card.spec.backbone},
                                                    {"output_stride", card.spec.output_stride},
                                                    {"mean", card.normalization.mean},
                                                    {"deviation", card.normalization.deviation},
                                                    {"label_reading", card.label_reading},
                                                    {"class_names", card.class_names}});
}

/// The card that the weights record, or else what their tensors tell. Throws an InputError if they
/// are not f-BRS's. `file` is for messages.
inline FbrsCard fbrs_card_of(const std::filesystem::path& file, const Weights& weights) {
  const std::optional<FbrsSpec> spec = infer_fbrs_spec(weights.state);
  if (!spec) {
    std::vector<std::string> names;
    for (const NamedArray& array : weights.state) names.push_back(detail::printable(array.name));
    detail::refuse(file.string(), " holds no f-BRS network on a ResNet: that has rgb_conv, ",
                   "feature_extractor and head, but this has ", detail::listed(names, 3),
                   "; give the weights of encoding-interact train. A backbone alone is for "
                   "training's `pretrained`");
  }
  const auto read = [&](const nlohmann::json& json) {
    FbrsCard card{{json.at("backbone"), json.at("output_stride"), spec->width}};
    // Format 1 has no normalisation, and always used ImageNet's.
    card.normalization = {json.value("mean", card.normalization.mean),
                          json.value("deviation", card.normalization.deviation)};
    detail::require_normalization(card.normalization, 3);
    card.label_reading = json.value("label_reading", "");
    card.class_names = json.value("class_names", card.class_names);
    return card;
  };
  if (auto recorded = detail::read_entry(file, weights.metadata, detail::fbrs_key, read))
    return *recorded;

  FbrsCard card{
      .spec = *spec,
      .assumed = {{detail::text("output stride ", spec->output_stride), "--output-stride"},
                  detail::assumed_normalization()}};
  for (const Assumption& variant : detail::assumed_variant(spec->backbone, "--backbone")) {
    if (variant.flag == "--backbone") card.assumed.push_back(variant);  // f-BRS is never rectified.
  }
  return card;
}

}  // namespace encoding
