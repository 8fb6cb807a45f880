#pragma once

// All that the commands ask of a back end. Only cpu.cpp and cuda.cu compile the model.

#include <memory>
#include <span>
#include <vector>

#include "common/network.hpp"
#include "encoding/interactive/click_batch.hpp"
#include "encoding/interactive/engine.hpp"
#include "encoding/interactive/fbrs_spec.hpp"

namespace interact {

using namespace program;

struct ScoredLogits {
  std::vector<float> logits;
  double loss = 0;
};

/// An f-BRS network on one rank's device. It is a `ClickEngine`.
class Network : public program::Network {
 public:
  static std::unique_ptr<Network> on_cpu(const FbrsSpec& spec, const Placement& placement);
  static std::unique_ptr<Network> on_cuda(const FbrsSpec& spec, const Placement& placement);

  /// Adds a batch to those of the next step.
  virtual void feed(const ClickBatch& batch) = 0;
  [[nodiscard]] virtual ScoredLogits score(const ClickBatch& batch) = 0;

  virtual Index prepare(const ClickInput& input) = 0;
  virtual std::vector<float> forward(std::span<const float> variables, bool differentiate) = 0;
  virtual std::vector<float> backward(std::span<const float> d_logits) = 0;
};

}  // namespace interact
