#pragma once

// All that the commands ask of a back end. Only the unit behind `make_cpu_network` and its like
// compiles models and kernels.

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "encoding/comm/communicator.hpp"
#include "encoding/comm/rank_failure.hpp"
#include "encoding/core/profile.hpp"
#include "encoding/core/state_dict.hpp"
#include "encoding/data/batch.hpp"
#include "encoding/models/spec.hpp"
#include "encoding/nn/initialize.hpp"
#include "encoding/train/prediction.hpp"
#include "segment/learning.hpp"

namespace segment {

/// One rank's share of a machine.
struct Device {
  encoding::Precision precision = encoding::Precision::fp32;
  int threads = 1;
  int local_rank = 0;
  int local_ranks = 1;
  std::size_t memory_limit = 0;  ///< bytes of tensors; 0 for all that the share has
  encoding::Profile* profile = nullptr;
  std::optional<int> gpu;  ///< none for the CPU
  bool autotune = false;
  bool graphs = true;
  encoding::RankOptions rank_options;
};

struct ScoredPrediction {
  encoding::Prediction prediction;
  double cross_entropy = 0;  ///< the mean over the labelled pixels
};

/// A segmentation network on one rank's device.
class Network {
 public:
  Network() = default;
  Network(const Network&) = delete;
  Network& operator=(const Network&) = delete;
  virtual ~Network() = default;

  [[nodiscard]] virtual encoding::Parameters parameters() = 0;
  /// Gives them first values; until then, or until they are loaded, they are zeros.
  virtual void reset(const encoding::Parameters& which) = 0;
  /// These two take any of the parameters or of the optimiser's state.
  virtual void load(const encoding::Parameters& which, const encoding::StateDict& state) = 0;
  [[nodiscard]] virtual encoding::LazyStateDict save(const encoding::Parameters& which) = 0;

  [[nodiscard]] virtual encoding::Prediction predict(encoding::Shape shape,
                                                     std::span<const float> images,
                                                     const encoding::PredictOptions& options) = 0;
  [[nodiscard]] virtual ScoredPrediction score(const encoding::Batch& batch) = 0;
  /// Makes the batch norms' statistics the means over this batch and the `earlier` ones.
  virtual void average_norms(const encoding::Batch& batch, encoding::Index earlier) = 0;

  /// Comes before the calls below. It returns the optimiser's state.
  virtual encoding::Parameters start_training(const Learning& learning) = 0;
  /// Adds a batch to those of the next step.
  virtual void feed(const encoding::Batch& batch) = 0;
  /// Returns a function that waits for the loss.
  virtual std::function<double()> step(encoding::Index step, double rate) = 0;
  /// Whether work goes on after the calls that start it have returned.
  [[nodiscard]] virtual bool runs_ahead() const { return false; }
};

/// `host` joins the ranks, and serves host memory.
std::unique_ptr<Network> make_cpu_network(const encoding::SegmenterSpec& spec, std::uint64_t seed,
                                          const Device& device, encoding::CommunicatorRef host);
/// Measures what the processor can do at best, to hold a profile against.
std::string describe_cpu_peaks(int threads);

}  // namespace segment
