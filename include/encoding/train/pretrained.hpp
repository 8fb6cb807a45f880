#pragma once

// What the backbone in a weights file is, and how its input was prepared in training.

#include <algorithm>
#include <filesystem>
#include <numeric>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "encoding/inference/classifier_card.hpp"
#include "encoding/inference/segmenter_card_file.hpp"
#include "encoding/models/recognition/hub_config.hpp"
#include "encoding/models/recognition/recognize.hpp"

namespace encoding {

/// What a weights file, and any config.json beside it, say of the backbone in it.
struct PretrainedBackbone {
  std::string name{};  ///< one of `backbone_names`; empty if the library lacks it
  Index channels = 3;
  std::optional<Normalization> normalization{};  ///< none if they do not say
  std::optional<HubConfig> hub{};
};

/// A normalisation for another number of channels, to go with `adapt_input_channels`. Red, green
/// and blue keep their numbers, and any other channel gets the average.
inline Normalization adapt_normalization(Normalization normalization, Index channels) {
  const Index own = std::ssize(normalization.mean);
  if (own == channels) return normalization;
  if (normalization == Normalization::imagenet(own)) return Normalization::imagenet(channels);
  for (std::vector<float>* values : {&normalization.mean, &normalization.deviation}) {
    const double sum = std::accumulate(values->begin(), values->end(), 0.);
    if (channels < 3) values->clear();
    values->resize(channels, static_cast<float>(sum / static_cast<double>(own)));
  }
  return normalization;
}

namespace detail {

inline std::optional<Normalization> normalization_of(const HubConfig& config, Index channels) {
  if (config.mean.empty() && config.deviation.empty()) return std::nullopt;
  // timm leaves its three values in the config of a network for other channels.
  const Index listed = max_of(std::ssize(config.mean), std::ssize(config.deviation));
  const Index count = listed == 3 ? 3 : channels;
  Normalization result = Normalization::imagenet(count);  // timm's default for the missing one
  const auto take = [&](const std::vector<float>& given, std::vector<float>& values) {
    require(given.size() <= 1 || std::ssize(given) == count, config.file.string(),
            ": its normalisation has ", given.size(), " values, but the weights take ",
            counted(channels, "channel"), "; mend it");
    if (!given.empty()) values = given;
    values.resize(count, values.front());
  };
  take(config.mean, result.mean);
  take(config.deviation, result.deviation);
  return adapt_normalization(std::move(result), channels);
}

}  // namespace detail

/// Gives the tensors of any network the names of `to_own_segmenter_names`, and tells its backbone.
/// Encoding's own record decides, or else a hub model's config.json, or else the tensors. Throws
/// InputError if the config describes a network that the library cannot compute.
inline PretrainedBackbone recognize_backbone(const std::filesystem::path& file, Weights& weights,
                                             const ModelCatalog& catalog = built_in_catalog()) {
  detail::naming_file(file, [&] { detail::unwrap_network(weights, catalog); });
  catalog.to_own_names(weights.state);
  if (const auto card = classifier_card_in(file, weights.metadata)) {
    return {card->spec.backbone, card->spec.in_channels, card->normalization};
  }
  if (const auto card = segmenter_card_in(file, weights.metadata)) {
    // A deep normalisation is in the units of its own data, which say nothing of the next.
    if (card->takes_deep_images()) return {card->spec.backbone, card->spec.in_channels};
    return {card->spec.backbone, card->spec.in_channels, card->normalization};
  }
  PretrainedBackbone found{.name = catalog.infer_backbone(weights.state).value_or(""),
                           .channels = catalog.input_channels(weights.state),
                           .hub = read_hub_config(file)};
  if (found.hub) {
    const std::string& named = found.hub->backbone;
    // Of two backbones with the same tensors, the config tells which is meant.
    const BackboneInfo* const family = catalog.find_backbone(named);
    if (family != nullptr && family->recognize && family->recognize(named, weights.state)) {
      found.name = named;
    }
    detail::require(named.empty() || found.name.empty() || named == found.name,
                    found.hub->file.string(), " describes ", named, ", but ", file.string(),
                    " has the tensors of ", found.name, "; fetch both again, or mend the config");
    found.normalization = detail::normalization_of(*found.hub, found.channels);
    return found;
  }
  RecognizedSegmenter configured{{.in_channels = found.channels}};
  detail::take_wrapper_normalization(weights.metadata, configured);
  detail::naming_file(file, [&] {
    detail::take_mmseg_normalization(detail::MmsegConfig(weights.metadata), configured);
  });
  if (!configured.mean.empty()) found.normalization = {configured.mean, configured.deviation};
  return found;
}

}  // namespace encoding
