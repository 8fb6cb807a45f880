#pragma once

// All that the commands ask of a back end.

#include <functional>
#include <memory>
#include <vector>

#include "common/network.hpp"
#include "encoding/detection/decode.hpp"
#include "encoding/detection/scan_batch.hpp"
#include "encoding/detection/second_options.hpp"
#include "encoding/train/schedule.hpp"

namespace detect3d {

using namespace program;

/// SECOND on one rank's device.
class Network : public program::Network {
 public:
  static std::unique_ptr<Network> on_cpu(const SecondOptions& spec, const Placement& placement);
  static std::unique_ptr<Network> on_cuda(const SecondOptions& spec, const Placement& placement);

  [[nodiscard]] virtual std::vector<Detection> detect(const PointCloud& scan,
                                                      const DecodeOptions& options) = 0;

  /// Each step then takes its momentum from the cycle.
  virtual void follow(const Schedule& cycle) = 0;
  /// Each step then ends with this call, which is told how many are done.
  virtual void after_each_step(std::function<void(Index)> call) = 0;
  /// As `measure_norm_statistics`.
  virtual void measure_norms(const ScanBatch& batch, Index earlier) = 0;
  /// Adds a batch to those of the next step.
  virtual void feed(const ScanBatch& batch) = 0;
};

}  // namespace detect3d
