#pragma once

// What every program asks of a back end. A program derives its own interface from Network, so that
// only its cpu.cpp and cuda.cu compile models and kernels.

#include <cstdint>
#include <functional>
#include <string>

#include "common/device.hpp"
#include "common/learning.hpp"
#include "encoding/core/state_dict.hpp"
#include "encoding/nn/initialize.hpp"

namespace program {

/// Where a network is made.
struct Placement {
  Device device;
  CommunicatorRef host;  ///< joins the ranks, and serves host memory
  std::uint64_t seed = 1;
};

/// What loading weights and training must know of a model.
struct Architecture {
  std::string flags;  ///< those that choose it, for errors: "--model fcn --backbone resnet18"
  std::string backbone;
  std::string backbone_prefix = "pretrained.";  ///< begins the names of the backbone's tensors
};

/// A network on one rank's device.
class Network {
 public:
  Network() = default;
  Network(const Network&) = delete;
  Network& operator=(const Network&) = delete;
  virtual ~Network() = default;

  [[nodiscard]] virtual const Architecture& architecture() const = 0;
  [[nodiscard]] virtual Parameters parameters() = 0;
  /// Gives them first values; until then, or until they are loaded, they are zeros.
  virtual void reset(const Parameters& which) = 0;
  /// These two take any of the parameters or of the optimiser's state.
  virtual void load(const Parameters& which, const StateDict& state) = 0;
  [[nodiscard]] virtual LazyStateDict save(const Parameters& which) = 0;

  /// Comes before `step`. It returns the optimiser's state.
  virtual Parameters start_training(const Learning& learning) = 0;
  /// Trains on the batches fed since the last step, and returns a function that waits for the loss.
  virtual std::function<double()> step(Index step, double rate) = 0;
  /// Whether work goes on after the calls that start it have returned.
  [[nodiscard]] virtual bool runs_ahead() const = 0;
};

}  // namespace program
