#pragma once

// A backbone's feature maps in the host's memory, where they outlast a step.

#include <algorithm>
#include <array>
#include <cstddef>
#include <string>

#include "encoding/autograd/context.hpp"
#include "encoding/io/picture.hpp"
#include "encoding/nn/features.hpp"

namespace encoding::detail {

struct StoredMap {
  Shape shape{};
  ElementType type = ElementType::bfloat16;
  std::string bytes{};  ///< NHWC; empty for a map that is not kept

  [[nodiscard]] std::size_t pixel_bytes() const {
    return static_cast<std::size_t>(shape.channels) * size_of(type);
  }
  /// Gives it that shape, and fills it with zeros.
  void reset(Shape wanted) {
    shape = wanted;
    bytes.assign(static_cast<std::size_t>(shape.rows()) * pixel_bytes(), 0);
  }
  /// Copies a box of another map's only image to the top left of this one's image `n`.
  void paste(Index n, const StoredMap& source, const PixelBox& box) {
    const auto pixel = static_cast<Index>(pixel_bytes());
    for (Index y = 0; y < box.size.height; ++y) {
      std::copy_n(source.bytes.data() + source.shape.row(0, box.top + y, box.left) * pixel,
                  box.size.width * pixel, bytes.data() + shape.row(n, y, 0) * pixel);
    }
  }
};

struct StoredFeatures {
  std::array<StoredMap, 5> maps{};  ///< The stem's, then c1 to c4.
  Size image_size{};

  [[nodiscard]] std::size_t bytes() const {
    std::size_t sum = 0;
    for (const StoredMap& map : maps) sum += map.bytes.size();
    return sum;
  }
};

struct StoreOptions {
  Index finest_map = 0;  ///< As `ModelInfo::finest_map`.
  bool exact = false;    ///< Keeps the maps' own element type, and does not round them to bf16.
};

template <Backend B>
StoredFeatures store_features(Context<B>& context, const Features& features,
                              const StoreOptions& options) {
  StoredFeatures stored{.image_size = features.image_size};
  for (Index i = options.finest_map; i < std::ssize(stored.maps); ++i) {
    const Variable& given = i == 0 ? features.stem : features[i - 1];
    if (!given) continue;
    StoredMap& map = stored.maps[i];
    if (options.exact) map.type = given.value().type();
    map.reset(given.shape());
    const Tensor dense = context.dense(given.value(), map.type);
    context.backend().download(map.bytes.data(), dense.data<void>(), map.bytes.size());
  }
  return stored;
}

template <Backend B>
Features restore_features(Context<B>& context, const StoredFeatures& stored) {
  Features features;
  features.image_size = stored.image_size;
  for (Index i = 0; i < std::ssize(stored.maps); ++i) {
    const StoredMap& map = stored.maps[i];
    if (map.bytes.empty()) continue;
    const Tensor tensor = context.empty(map.shape, map.type);
    context.backend().upload(tensor.mutable_data<void>(), map.bytes.data(), map.bytes.size());
    (i == 0 ? features.stem : features[i - 1]) = context.dense(tensor, context.activation_type());
  }
  return features;
}

}  // namespace encoding::detail
