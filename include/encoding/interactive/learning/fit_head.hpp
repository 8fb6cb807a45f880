#pragma once

// Fitting the head to a few labelled pictures in seconds, much as the recipe for a frozen DINOv2
// does.

#include <algorithm>
#include <cmath>
#include <concepts>
#include <cstdint>
#include <numbers>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "encoding/data/patch.hpp"
#include "encoding/interactive/learning/picture_features.hpp"
#include "encoding/train/class_weights.hpp"

namespace encoding::detail {

/// A labelled picture as the head learns from it.
struct FitExample {
  /// Along a patch's side: twice the logits' resolution.
  static constexpr Index labels_per_patch = 4;

  StoredFeatures features;
  Size picture;
  Mask labels;

  FitExample(StoredFeatures of_picture, const Mask& mask)
      : features(std::move(of_picture)),
        picture(mask.size),
        labels(resize(mask,
                      {patches().height * labels_per_patch, patches().width * labels_per_patch})) {}

  [[nodiscard]] Size patches() const { return features.maps.back().shape.size(); }
};

class HeadFit {
 public:
  static constexpr Size crop{14, 14};  ///< in patches

  /// The examples must outlive it, and have no label past the classes.
  HeadFit(std::vector<const FitExample*> examples, Index classes)
      : examples_(std::move(examples)), pixels_(classes), holders_(classes) {
    for (const FitExample* example : examples_) {
      for (const std::uint16_t label : example->labels.values) {
        if (label == ignored) continue;
        ++pixels_.at(label);
        if (holders_[label].empty() || holders_[label].back() != example)
          holders_[label].push_back(example);
      }
    }
  }

  /// A step with many classes costs more, so there are fewer.
  [[nodiscard]] Index steps() const {
    const Index affordable = std::clamp<Index>(11000 / (12 + std::ssize(pixels_)), 60, 480);
    return min_of(100 + 40 * std::ssize(examples_), affordable);
  }

  /// Trains a fresh head. It gives false as soon as `goes_on` does, which it asks before each step.
  template <std::predicate GoesOn>
  bool run(ProposalNetwork& network, const GoesOn& goes_on) const {
    network.start_fit(class_weights(pixels_, ClassBalance::mild));
    Random random{RandomKey()};
    for (Index step = 0; step < steps(); ++step) {
      if (!goes_on()) return false;
      const auto [crops, truth] = draw_batch(random);
      const double done = static_cast<double>(step) / static_cast<double>(steps());
      const double warmth = min_of(1.0, 0.1 + 20 * done);
      network.step(crops, truth, step,
                   0.002 * warmth * (1 + std::cos(std::numbers::pi * done)) / 2);
    }
    return true;
  }

 private:
  static constexpr Index batch = 8;
  static constexpr Index fineness = FitExample::labels_per_patch;

  /// A picture smaller than a crop is padded with zeros, which the loss ignores.
  [[nodiscard]] std::pair<StoredFeatures, Batch> draw_batch(Random& random) const {
    StoredFeatures crops;
    const Index width = examples_.front()->features.maps.back().shape.channels;
    for (std::size_t i = PictureFeatures::first_map; i < crops.maps.size(); ++i)
      crops.maps[i].reset({batch, crop.height, crop.width, width});
    Batch truth{.shape = {batch, crop.height * fineness, crop.width * fineness, 1}};
    truth.labels.assign(truth.shape.rows(), -1);
    for (Index n = 0; n < batch; ++n) {
      const auto [example, box] = draw_crop(random);
      for (std::size_t i = PictureFeatures::first_map; i < crops.maps.size(); ++i)
        crops.maps[i].paste(n, example->features.maps[i], box);
      for (Index y = 0; y < box.size.height * fineness; ++y) {
        const std::uint16_t* const row =
            example->labels.at(box.top * fineness + y, box.left * fineness);
        std::transform(row, row + box.size.width * fineness,
                       truth.labels.data() + truth.shape.row(n, y, 0),
                       [](std::int32_t label) { return label == ignored ? -1 : label; });
      }
    }
    return {std::move(crops), std::move(truth)};
  }

  /// Half of the crops lie around a pixel of a random class, so that rare ones are seen.
  [[nodiscard]] std::pair<const FitExample*, PixelBox> draw_crop(Random& random) const {
    const auto wanted = static_cast<std::uint16_t>(random.integer(0, std::ssize(holders_) - 1));
    const bool seeks_class = !holders_[wanted].empty() && random.chance(0.5);
    const std::vector<const FitExample*>& among = seeks_class ? holders_[wanted] : examples_;
    const FitExample* const example = among[random.integer(0, std::ssize(among) - 1)];
    const Size size = example->labels.size;
    const std::optional<Index> pixel = seeks_class
                                           ? random_pixel_of(example->labels, wanted, random)
                                           : random.integer(0, size.area() - 1);
    return {example, place_patch(size, example->patches(), crop, pixel, random)};
  }

  std::vector<const FitExample*> examples_;
  std::vector<Index> pixels_;                            // of each class
  std::vector<std::vector<const FitExample*>> holders_;  // of each class
};

}  // namespace encoding::detail
