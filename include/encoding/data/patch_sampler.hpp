#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <utility>
#include <vector>

#include "encoding/data/augmentation.hpp"
#include "encoding/data/dataset.hpp"
#include "encoding/data/loader.hpp"
#include "encoding/data/rare_classes.hpp"

namespace encoding::detail {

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
        cache_(data_.size()),
        free_bytes_(cache_bytes) {
    if (options.rare_crops > 0)
      rare_ = RareClasses(data_, evenly_spaced(data_.size(), data_.size()), options.rare_crops);
  }

  /// A sample of picture `index`, which wraps around, or of another that has a rare class.
  Sample operator()(Index index, Random& random) const {
    std::optional<std::uint16_t> wanted;
    if (const std::optional<RareClasses::Draw> rare = rare_(random)) {
      wanted = rare->label;
      index = rare->place;
    }
    index %= data_.size();
    if (data_.window(index)) return after_crop_(patch_of_window(index, wanted, random), random);
    const std::shared_ptr<const Sample> picture = shrunk(index);
    return after_crop_(cut_patch(*picture, options_.crop, options_.scale, wanted, random), random);
  }

 private:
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
  RareClasses rare_;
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
