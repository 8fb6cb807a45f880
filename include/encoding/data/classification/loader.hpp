#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "encoding/data/classification/recipe.hpp"
#include "encoding/data/classification/sample.hpp"
#include "encoding/data/classification/targets.hpp"
#include "encoding/data/loader.hpp"

namespace encoding {

/// Batches in order, as a `Loader` gives them.
using ClassLoader = Prefetcher<ClassBatch>;

namespace detail {

/// `view(image, index)` gives each sample's crop.
template <ClassDataset Data, class Crop>
ClassBatch stack_crops(const Data& data, const std::vector<Index>& indices, Index side,
                       const Normalization& normalization, const Crop& view) {
  ClassBatch batch{.shape = {std::ssize(indices), side, side, std::ssize(normalization.mean)}};
  const Index row = side * batch.shape.channels;
  batch.images.resize(batch.shape.count());
  for (Index n = 0; n < batch.shape.batch; ++n) {
    LabelledImage sample = data.load(indices[n]);
    require(sample.label >= 0 && sample.label < data.class_count(), sample.name, " has the label ",
            sample.label, ", outside the classes 0-", data.class_count() - 1);
    const LitImage crop = view(std::move(sample.image), indices[n]);
    Normalization lit = normalization;
    for (Index c = 0; c < min_of<Index>(batch.shape.channels, 3); ++c) {
      lit.mean[c] -= crop.lighting[c];
    }
    normalize_rows(crop.image, lit, &batch.images[n * side * row], row);
    batch.labels.push_back(sample.label);
    batch.names.push_back(std::move(sample.name));
  }
  return batch;
}

}  // namespace detail

/// Shuffled batches for a classifier, as for segmentation. Mixup pairs images within one rank's
/// share.
template <ClassDataset Data>
ClassLoader training_batches(Data data, const ClassAugmentation& augmentation,
                             const TargetOptions& targets, const LoaderOptions& options) {
  validate(augmentation.framing);
  const auto shared = std::make_shared<const Data>(std::move(data));
  return detail::shuffled_batches<ClassBatch>(
      shared->size(), options, [=](const std::vector<Index>& indices, const auto& generator_for) {
        ClassBatch batch =
            detail::stack_crops(*shared, indices, augmentation.framing.crop, options.normalization,
                                [&](Image image, Index index) {
                                  Random random = generator_for(index);
                                  return augmentation(std::move(image), random);
                                });
        Random random = generator_for(-1 - indices.front());  // No sample has this position.
        set_targets(batch, shared->class_count(), targets, random);
        return batch;
      });
}

/// One pass over the central crops, each of which goes to exactly one rank.
template <ClassDataset Data>
ClassLoader evaluation_batches(Data data, const Framing& framing, const LoaderOptions& options) {
  validate(framing);
  const auto shared = std::make_shared<const Data>(std::move(data));
  return detail::ordered_batches<ClassBatch>(
      shared->size(), options,
      [=](const std::vector<Index>& indices, const auto& /*generator_for*/) {
        return detail::stack_crops(*shared, indices, framing.crop, options.normalization,
                                   [&](const Image& image, Index /*index*/) {
                                     return LitImage{central_view(image, framing)};
                                   });
      });
}

}  // namespace encoding
