#pragma once

#include <algorithm>
#include <cmath>
#include <concepts>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "encoding/data/sample.hpp"
#include "encoding/io/band_statistics.hpp"

namespace encoding {

/// A level v of channel c enters a network as (v / 255 - mean[c]) / deviation[c]. A `FloatImage`'s
/// values are not divided by 255, and those with no data enter as 0.
struct Normalization {
  std::vector<float> mean{0.485F, 0.456F, 0.406F};
  std::vector<float> deviation{0.229F, 0.224F, 0.225F};

  /// ImageNet's numbers for red, green and blue, and their average for any other channel.
  static Normalization imagenet(Index channels = 3) {
    Normalization result;
    if (channels < 3) result = {{}, {}};
    result.mean.resize(channels, 0.449F);
    result.deviation.resize(channels, 0.226F);
    return result;
  }
  /// Gives each band of deep images the mean 0 and the deviation 1.
  static Normalization of(const std::vector<BandStatistics>& bands) {
    Normalization result{{}, {}};
    for (const BandStatistics& band : bands) {
      const auto deviation = static_cast<float>(band.deviation());
      result.mean.push_back(static_cast<float>(band.mean));
      result.deviation.push_back(deviation > 0 ? deviation : 1);
    }
    return result;
  }
  friend bool operator==(const Normalization&, const Normalization&) = default;
};

/// Samples as a network takes them.
struct Batch {
  Shape shape{};
  std::vector<float> images{};         ///< NHWC, normalised.
  std::vector<std::int32_t> labels{};  ///< NHW; -1 is ignored.
  std::vector<Index> indices{};        ///< Each sample's position in its data set.
  std::vector<std::string> names{};
  std::vector<Size> sizes{};  ///< Each sample's size before the batch padded it.
  Index step = 0;             ///< From 0, over all epochs.
  Index epoch = 0;            ///< From 0.
};

namespace detail {

/// Writes an image's rows `row_stride` floats apart.
template <ImageOfAnyDepth Pixels>
void normalize_rows(const Pixels& image, const Normalization& normalization, float* target,
                    Index row_stride) {
  require(std::ssize(normalization.mean) == image.channels &&
              std::ssize(normalization.deviation) == image.channels,
          "the image has ", image.channels, " channels, but the normalisation has ",
          normalization.mean.size(), " means and ", normalization.deviation.size(), " deviations");
  require_whole(image, "the image");
  // Spelled out for a whole row, so that the loop vectorises for any number of channels.
  const Index length = image.size.width * image.channels;
  std::vector<float> means(length);
  std::vector<float> deviations(length);
  for (Index i = 0; i < length; ++i) {
    means[i] = normalization.mean[i % image.channels];
    deviations[i] = normalization.deviation[i % image.channels];
  }
  for (Index y = 0; y < image.size.height; ++y, target += row_stride) {
    const auto* const row = image.at(y);
    for (Index i = 0; i < length; ++i) {
      if constexpr (std::same_as<Pixels, Image>) {
        target[i] = (static_cast<float>(row[i]) / 255 - means[i]) / deviations[i];
      } else {
        target[i] = std::isnan(row[i]) ? 0 : (row[i] - means[i]) / deviations[i];
      }
    }
  }
}

}  // namespace detail

/// One image as a network takes it: height x width x channels.
inline std::vector<float> normalize(const Image& image, const Normalization& normalization = {}) {
  std::vector<float> values(image.values.size());
  detail::normalize_rows(image, normalization, values.data(), image.size.width * image.channels);
  return values;
}
/// The same for a deep image, whose normalisation is in its own units.
inline std::vector<float> normalize(const FloatImage& image, const Normalization& normalization) {
  std::vector<float> values(image.values.size());
  detail::normalize_rows(image, normalization, values.data(), image.size.width * image.channels);
  return values;
}

/// Stacks samples. Smaller ones are padded on the right and below, with zeros that are ignored.
inline Batch make_batch(std::span<const Sample> samples, const Normalization& normalization = {}) {
  Batch batch{.shape = {std::ssize(samples), 0, 0, std::ssize(normalization.mean)}};
  Shape& shape = batch.shape;
  for (const Sample& sample : samples) {
    detail::require_aligned(sample);
    const Size size = sample.mask.size;
    shape.height = std::max({shape.height, size.height, sample.padded_size.height});
    shape.width = std::max({shape.width, size.width, sample.padded_size.width});
    batch.names.push_back(sample.name);
    batch.sizes.push_back(size);
  }
  batch.images.resize(shape.count());
  batch.labels.assign(shape.rows(), -1);
  for (Index n = 0; n < shape.batch; ++n) {
    const Mask& mask = samples[n].mask;
    detail::with_image(samples[n], [&](const auto& image) {
      detail::normalize_rows(image, normalization,
                             batch.images.data() + shape.row(n, 0, 0) * shape.channels,
                             shape.width * shape.channels);
    });
    for (Index y = 0; y < mask.size.height; ++y) {
      std::transform(mask.at(y), mask.at(y + 1), batch.labels.data() + shape.row(n, y, 0),
                     [](std::int32_t label) { return label == ignored ? -1 : label; });
    }
  }
  return batch;
}

}  // namespace encoding
