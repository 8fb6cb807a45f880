#pragma once

#include <cmath>
#include <concepts>
#include <cstdint>
#include <memory>
#include <numeric>
#include <string>
#include <utility>
#include <vector>

#include "encoding/data/classification/batch.hpp"
#include "encoding/data/classification/recipe.hpp"
#include "encoding/data/loader.hpp"

namespace encoding {

struct LabelledImage {
  Image image;
  std::int32_t label = 0;
  std::string name;
};

/// Labelled images by position. `load` is called from several threads at once.
template <class T>
concept ClassDataset = requires(const T& data, Index index) {
  { data.size() } -> std::convertible_to<Index>;
  { data.class_count() } -> std::convertible_to<Index>;
  { data.load(index) } -> std::same_as<LabelledImage>;
};

using ClassLoader = Prefetcher<ClassBatch>;

/// How a batch's labels become its targets.
struct TargetOptions {
  float label_smoothing = 0;  ///< the share of a target that is spread over all classes
  double mixup = 0;           ///< above 0, images mix in shares drawn from Beta(mixup, mixup)
};

namespace detail {

/// The logarithm of a draw from Gamma(shape), by Marsaglia and Tsang's method. A small shape gives
/// draws too close to 0 for a double.
inline double log_gamma_draw(double shape, Random& random) {
  const double d = shape + 2.0 / 3;
  while (true) {
    const double z = random.normal();
    const double v = std::pow(1 + z / std::sqrt(9 * d), 3);
    if (v > 0 && std::log(1 - random.uniform()) < z * z / 2 + d - d * v + d * std::log(v)) {
      return std::log(d * v) + std::log(1 - random.uniform()) / shape;
    }
  }
}

inline double beta_draw(double shape, Random& random) {
  const double first = log_gamma_draw(shape, random);
  return 1 / (1 + std::exp(log_gamma_draw(shape, random) - first));
}

/// Row i becomes `share` of itself, and the rest of row `partners[i]`.
inline void mix_rows(std::vector<float>& values, const std::vector<Index>& partners, float share) {
  const Index length = std::ssize(values) / std::ssize(partners);
  std::vector<bool> done(partners.size());
  std::vector<float> first_row;
  for (Index first = 0; first < std::ssize(partners); ++first) {
    if (done[first]) continue;
    first_row.assign(values.begin() + first * length, values.begin() + (first + 1) * length);
    for (Index row = first; !done[row]; row = partners[row]) {
      done[row] = true;
      float* const own = &values[row * length];
      const float* const other =
          partners[row] == first ? first_row.data() : &values[partners[row] * length];
      for (Index i = 0; i < length; ++i) own[i] = share * own[i] + (1 - share) * other[i];
    }
  }
}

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
    for (Index c = 0; c < lesser<Index>(batch.shape.channels, 3); ++c) {
      lit.mean[c] -= crop.lighting[c];
    }
    normalize_rows(crop.image, lit, &batch.images[n * side * row], row);
    batch.labels.push_back(sample.label);
    batch.names.push_back(std::move(sample.name));
  }
  return batch;
}

}  // namespace detail

/// Gives a batch its targets. With mixup, each image and its target take a part of another's.
inline void set_targets(ClassBatch& batch, Index classes, const TargetOptions& options,
                        Random& random) {
  const Index count = batch.shape.batch;
  batch.targets.assign(count * classes, options.label_smoothing / static_cast<float>(classes));
  for (Index n = 0; n < count; ++n) {
    batch.targets[n * classes + batch.labels[n]] += 1 - options.label_smoothing;
  }
  if (options.mixup <= 0 || count == 0) return;
  const auto share = static_cast<float>(detail::beta_draw(options.mixup, random));
  std::vector<Index> partners(count);
  std::iota(partners.begin(), partners.end(), 0);
  detail::shuffle(partners, random);
  detail::mix_rows(batch.images, partners, share);
  detail::mix_rows(batch.targets, partners, share);
}

/// As for segmentation, except that mixup stays within each rank's share.
template <ClassDataset Data>
ClassLoader training_batches(Data data, const ClassAugmentation& augmentation,
                             const TargetOptions& targets, const LoaderOptions& options) {
  validate(augmentation.framing);
  const auto shared = std::make_shared<const Data>(std::move(data));
  return detail::shuffled_batches<ClassBatch>(
      shared->size(), options, [=](const std::vector<Index>& indices, const auto& chance_of) {
        ClassBatch batch =
            detail::stack_crops(*shared, indices, augmentation.framing.crop, options.normalization,
                                [&](Image image, Index index) {
                                  Random random = chance_of(index);
                                  return augmentation(std::move(image), random);
                                });
        Random random = chance_of(-1 - indices.front());  // No sample has this position.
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
      shared->size(), options, [=](const std::vector<Index>& indices, const auto& /*chance_of*/) {
        return detail::stack_crops(*shared, indices, framing.crop, options.normalization,
                                   [&](const Image& image, Index /*index*/) {
                                     return LitImage{central_view(image, framing)};
                                   });
      });
}

}  // namespace encoding
