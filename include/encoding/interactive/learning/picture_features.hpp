#pragma once

#include <cstddef>
#include <optional>
#include <string>

#include "encoding/data/resample.hpp"
#include "encoding/inference/input_scale.hpp"
#include "encoding/interactive/embedding_cache.hpp"
#include "encoding/interactive/learning/network.hpp"
#include "encoding/models/backbones/dinov2_layers.hpp"

namespace encoding::detail {

/// From pictures to their DINOv2 features, through the cache.
struct PictureFeatures {
  /// About 2,000 patches, which take a second on two cores.
  static constexpr InputScale scale{{39 * dinov2_patch, 52 * dinov2_patch}};
  /// The head reads the stored maps from this one on.
  static constexpr std::size_t first_map = 2;

  std::string weights;  ///< Names them and the precision in the cache.
  Normalization normalization;
  EmbeddingCache cache;

  [[nodiscard]] StoredFeatures operator()(ProposalNetwork& network, const Image& picture) const {
    const Image input = resize(picture, size_at_ratio(picture.size, scale.ratio_for(picture.size)));
    const std::string key = EmbeddingCache::key_of(weights, input);
    if (const std::optional<std::string> bytes = cache.find(key))
      return parse(*bytes, input.size, network.width());
    StoredFeatures features = network.features(input.size, normalize(input, normalization));
    std::string bytes;
    for (const StoredMap& map : features.maps) bytes += map.bytes;
    cache.store(key, std::move(bytes));
    return features;
  }

 private:
  static StoredFeatures parse(const std::string& bytes, Size size, Index width) {
    StoredFeatures features{.image_size = size};
    const std::size_t each = bytes.size() / (features.maps.size() - first_map);
    for (std::size_t i = first_map; i < features.maps.size(); ++i) {
      features.maps[i] = {.shape = {1, ceil_div(size.height, dinov2_patch),
                                    ceil_div(size.width, dinov2_patch), width},
                          .bytes = bytes.substr((i - first_map) * each, each)};
    }
    return features;
  }
};

}  // namespace encoding::detail
