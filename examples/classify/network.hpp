#pragma once

// All that the commands ask of a back end.

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "common/network.hpp"
#include "encoding/data/classification/batch.hpp"
#include "encoding/io/onnx/traceable.hpp"
#include "encoding/models/classifier_spec.hpp"

namespace classify {

using namespace program;

struct Design {
  ClassifierSpec spec;
  ClassifierRegularizers regularizers;
};

/// An image classifier on one rank's device.
class Network : public program::Network {
 public:
  static std::unique_ptr<Network> on_cpu(const Design& design, const Placement& placement);
  static std::unique_ptr<Network> on_cuda(const Design& design, const Placement& placement);

  /// A row for each image.
  [[nodiscard]] virtual std::vector<float> logits(Shape shape, std::span<const float> images) = 0;
  [[nodiscard]] virtual detail::Traceable traceable() = 0;
  /// Adds a batch to those of the next step.
  virtual void feed(const ClassBatch& batch) = 0;
};

}  // namespace classify
