#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "encoding/core/state_dict.hpp"
#include "encoding/data/batch.hpp"
#include "encoding/train/segmentation/stored_features.hpp"

namespace encoding::detail {

/// A frozen DINOv2 and a `LightHead` on one device, with all inputs and results in host memory.
/// Tensors have the names that they have in a `Segmenter`.
class ProposalNetwork {
 public:
  ProposalNetwork() = default;
  ProposalNetwork(const ProposalNetwork&) = delete;
  ProposalNetwork& operator=(const ProposalNetwork&) = delete;
  virtual ~ProposalNetwork() = default;

  /// The channels of each feature map.
  [[nodiscard]] virtual Index width() const = 0;
  /// The maps that the head reads, of one normalised RGB image.
  [[nodiscard]] virtual StoredFeatures features(Size size, std::span<const float> pixels) = 0;

  /// Makes a fresh head with a class for each weight, and its optimiser.
  virtual void start_fit(const std::vector<float>& class_weights) = 0;
  /// The loss is taken at the size of the truth's labels.
  virtual void step(const StoredFeatures& crops, const Batch& truth, Index number, double rate) = 0;

  [[nodiscard]] virtual StateDict backbone_state() = 0;
  [[nodiscard]] virtual StateDict head_state() = 0;
  virtual void load_head(Index classes, const StateDict& state) = 0;

  /// The class of each pixel of a picture of that size.
  [[nodiscard]] virtual Mask predict(const StoredFeatures& features, Size size) = 0;
  /// The mean over the picture of the probability that the head gives to all but its best class.
  [[nodiscard]] virtual double doubt(const StoredFeatures& features) = 0;
};

}  // namespace encoding::detail
