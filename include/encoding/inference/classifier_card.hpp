#pragma once

#include <algorithm>
#include <filesystem>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <vector>

#include "encoding/data/batch.hpp"
#include "encoding/data/classification/recipe.hpp"
#include "encoding/inference/card_checks.hpp"
#include "encoding/io/weights/metadata.hpp"
#include "encoding/models/classifier_spec.hpp"

namespace encoding {

/// What a classifier's weights say of themselves, so that using them takes no flags.
struct ClassifierCard {
  ClassifierSpec spec{};
  Normalization normalization{};
  Framing framing{};
  std::vector<std::string> class_names{};  ///< none if they are unknown

  friend bool operator==(const ClassifierCard&, const ClassifierCard&) = default;
};

namespace detail {

inline constexpr const char* classifier_key = "encoding.classifier";

/// A file that lacks a field leaves its default.
template <class Card, class Field>
void classifier_fields(Card& card, Field field) {
  field("backbone", card.spec.backbone);
  field("deepten", card.spec.deepten);
  field("classes", card.spec.classes);
  field("in_channels", card.spec.in_channels);
  field("rectify", card.spec.rectify);
  field("rectify_avg", card.spec.rectify_avg);
  field("mean", card.normalization.mean);
  field("deviation", card.normalization.deviation);
  field("crop_size", card.framing.crop);
  field("base_size", card.framing.base);
  field("class_names", card.class_names);
}

inline std::vector<std::string> framing_names() { return {"resize", "eca", "shift"}; }

inline ClassifierCard parse_classifier_card(const nlohmann::json& json) {
  ClassifierCard card;
  classifier_fields(card, [&](const char* name, auto& member) {
    if (json.contains(name)) json[name].get_to(member);
  });
  const std::vector<std::string> styles = framing_names();
  const auto style = std::ranges::find(styles, json.at("pipeline").get<std::string>());
  require(style != styles.end(), "its pipeline is unknown");
  card.framing.style = static_cast<Framing::Style>(style - styles.begin());
  if (json.at("interpolation") == "bicubic") card.framing.filter = Filter::bicubic;
  validate(card.framing);
  require(card.spec.classes > 0 && card.spec.classes <= max_classes &&
              (card.class_names.empty() || std::ssize(card.class_names) == card.spec.classes),
          "its names do not describe ", card.spec.classes, " classes");
  require_normalization(card.normalization, card.spec.in_channels);
  return card;
}

}  // namespace detail

/// A classifier's card as metadata, for `write_checkpoint`, `export_weights` or `export_onnx`.
inline Metadata to_metadata(const ClassifierCard& card) {
  nlohmann::ordered_json json;
  detail::classifier_fields(card,
                            [&](const char* name, const auto& member) { json[name] = member; });
  json["pipeline"] = detail::framing_names().at(static_cast<std::size_t>(card.framing.style));
  json["interpolation"] = card.framing.filter == Filter::bicubic ? "bicubic" : "bilinear";
  return detail::versioned_entry(detail::classifier_key, json);
}

/// The card in the metadata of `file`; none if another program wrote it.
inline std::optional<ClassifierCard> classifier_card_in(const std::filesystem::path& file,
                                                        const Metadata& metadata) {
  return detail::read_entry(file, metadata, detail::classifier_key, detail::parse_classifier_card);
}

}  // namespace encoding
