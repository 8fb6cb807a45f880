#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <numeric>
#include <optional>
#include <utility>
#include <vector>

#include "encoding/data/augmentation.hpp"
#include "encoding/data/dataset.hpp"
#include "encoding/data/loader.hpp"

namespace encoding::detail {

/// Draws values, each with a chance in proportion to its weight.
class WeightedChoice {
 public:
  void add(Index value, double weight) {
    values_.push_back(value);
    sums_.push_back(weight + (sums_.empty() ? 0 : sums_.back()));
  }
  [[nodiscard]] bool empty() const { return values_.empty(); }
  Index operator()(Random& random) const {
    return values_[std::ranges::lower_bound(sums_, random.uniform(0, sums_.back())) -
                   sums_.begin()];
  }

 private:
  std::vector<Index> values_;
  std::vector<double> sums_;
};

/// The training samples of `Pipeline::patches`. Decoding a photograph can take longer than training
/// on a crop of it, so shrunk pictures are kept in memory. That changes no sample. Threads may draw
/// at once.
class PatchSampler {
 public:
  /// For `options.rare_crops`, the data must have been opened with its check.
  PatchSampler(SegmentationData data, const AugmentOptions& options, std::size_t cache_bytes)
      : data_(std::move(data)),
        options_(options),
        after_crop_(transform_after_patch(options)),
        pictures_with_(data_.class_count()),
        cache_(data_.size()),
        free_bytes_(cache_bytes) {
    if (options.rare_crops > 0) weigh_classes();
  }

  /// A sample of picture `index`, which wraps around, or of another that has a rare class.
  Sample operator()(Index index, Random& random) const {
    std::optional<std::uint16_t> wanted;
    if (!classes_.empty() && random.chance(options_.rare_crops)) {
      wanted = static_cast<std::uint16_t>(classes_(random));
      index = pictures_with_[*wanted](random);
    }
    index %= data_.size();
    if (data_.window(index)) return after_crop_(patch_of_window(index, wanted, random), random);
    const std::shared_ptr<const Sample> picture = shrunk(index);
    return after_crop_(cut_patch(*picture, options_.crop, options_.scale, wanted, random), random);
  }

 private:
  void weigh_classes() {
    // Rarer classes count as having this share, so that a few stray pixels do not take every draw.
    constexpr double least_share = 0.002;
    for (Index index = 0; index < data_.size(); ++index) {
      for (const auto& [label, pixels] : data_.classes_in(index)) {
        pictures_with_[label].add(index, std::sqrt(static_cast<double>(pixels)));
      }
    }
    const std::vector<Index>& pixels = data_.info().pixels_per_class;
    const double total = std::accumulate(pixels.begin(), pixels.end(), 0.0);
    for (Index label = 0; label < std::ssize(pixels); ++label) {
      const double share = static_cast<double>(pixels[label]) / total;
      if (pixels[label] > 0) classes_.add(label, 1 / std::sqrt(max_of(share, least_share)));
    }
  }

  /// Of a large scene, only the pixels of the crop are read, and none are kept.
  Sample patch_of_window(Index index, std::optional<std::uint16_t> wanted, Random& random) const {
    const Size own = data_.window(index).value().size;
    const Size scaled = randomly_zoomed(own, data_.info().median_size, options_.scale, random);
    const std::optional<Index> pixel =
        wanted ? random_pixel_of(data_.load_targets(index), *wanted, random) : std::nullopt;
    const PixelBox crop = place_patch(own, scaled, options_.crop, pixel, random);
    const Index top = crop.top * own.height / scaled.height;
    const Index left = crop.left * own.width / scaled.width;
    const Size covered{ceil_div(crop.bottom() * own.height, scaled.height) - top,
                       ceil_div(crop.right() * own.width, scaled.width) - left};
    return resized(data_.load_part(index, {top, left, covered}), crop.size, {.size = crop.size});
  }

  std::shared_ptr<const Sample> shrunk(Index index) const {
    std::unique_lock lock(mutex_);
    if (cache_[index]) return cache_[index];
    lock.unlock();
    auto sample = std::make_shared<const Sample>(shrunk_to_fit(data_.load(index), options_.scale));
    const std::size_t bytes = sample->image.values.size() +
                              sizeof(float) * sample->deep_image.values.size() +
                              sizeof(std::uint16_t) * sample->mask.values.size();
    lock.lock();
    if (!cache_[index] && bytes <= free_bytes_) {
      free_bytes_ -= bytes;
      cache_[index] = sample;
    }
    return sample;
  }

  SegmentationData data_;
  AugmentOptions options_;
  AnyTransform after_crop_;
  WeightedChoice classes_;
  std::vector<WeightedChoice> pictures_with_;  // for each class
  mutable std::mutex mutex_;
  mutable std::vector<std::shared_ptr<const Sample>> cache_;
  mutable std::size_t free_bytes_;
};

/// As `training_batches`, with epochs of `samples` patches. The sampler must outlive the loader.
inline Loader patch_batches(const PatchSampler& sampler, Index samples,
                            const LoaderOptions& options) {
  const auto make = [&sampler, options](const std::vector<Index>& indices,
                                        const auto& generator_for) {
    std::vector<Sample> patches;
    for (const Index index : indices) {
      Random random = generator_for(index);
      patches.push_back(
          naming_sizes_if_too_large("a sample", [&] { return sampler(index, random); }));
    }
    return stacked(patches, indices, options.normalization);
  };
  return shuffled_batches<Batch>(samples, options, make);
}

}  // namespace encoding::detail
