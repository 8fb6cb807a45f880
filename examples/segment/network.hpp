#pragma once

// All that the commands ask of a back end.

#include <memory>
#include <span>
#include <vector>

#include "common/network.hpp"
#include "encoding/data/batch.hpp"
#include "encoding/io/onnx/traceable.hpp"
#include "encoding/models/spec.hpp"
#include "encoding/train/loss_options.hpp"
#include "encoding/train/prediction.hpp"

namespace segment {

using namespace program;

struct ScoredPrediction {
  Prediction prediction;
  double cross_entropy = 0;  ///< the mean over the labelled pixels
};

/// A segmentation network on one rank's device.
class Network : public program::Network {
 public:
  static std::unique_ptr<Network> on_cpu(const SegmenterSpec& spec, const Placement& placement);
  static std::unique_ptr<Network> on_cuda(const SegmenterSpec& spec, const Placement& placement);

  [[nodiscard]] virtual Prediction predict(Shape shape, std::span<const float> images,
                                           const PredictOptions& options) = 0;
  /// One plain pass, whose result is brought to the size of the truth's labels.
  [[nodiscard]] virtual ScoredPrediction score(Shape shape, std::span<const float> images,
                                               const Batch& truth) = 0;
  [[nodiscard]] virtual detail::Traceable traceable() = 0;
  /// Makes the batch norms' statistics the means over this batch and the `earlier` ones.
  virtual void average_norms(const Batch& batch, Index earlier) = 0;

  /// With no `class_weights`, all are 1.
  virtual void set_loss(const SegmentationLossOptions& loss,
                        const std::vector<float>& class_weights) = 0;
  /// Adds a batch to those of the next step.
  virtual void feed(const Batch& batch) = 0;
};

}  // namespace segment
