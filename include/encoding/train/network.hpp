#pragma once

// A network, its optimiser and its back end behind one interface. A task adds what it feeds and
// asks. Planning, validation and the command lines then compile once, for all models and back ends.

#include <functional>
#include <optional>
#include <string>

#include "encoding/core/state_dict.hpp"
#include "encoding/models/recognition/tensor_names.hpp"
#include "encoding/nn/initialize.hpp"
#include "encoding/train/flagged_loss.hpp"
#include "encoding/train/training_options.hpp"

namespace encoding::detail {

/// What loading weights and training must know of a model.
struct Architecture {
  std::string description;  ///< For errors: "`model = fcn` `backbone = resnet18`".
  std::string backbone;
  std::string backbone_prefix = "pretrained.";  ///< Begins the names of its tensors.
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
  /// Draws first values for those parameters that had none when the network was handed over.
  virtual void reset(const Parameters& which) = 0;
  /// `load` and `save` take any of the parameters, or of the optimiser's state.
  virtual void load(const Parameters& which, const StateDict& state) = 0;
  [[nodiscard]] virtual LazyStateDict save(const Parameters& which) = 0;

  /// Makes the optimiser, and returns its state. The options must have their defaults filled in.
  virtual Parameters start_training(const TrainingOptions& options) = 0;
  /// Begins a `WeightAverage` of the present weights, which each step updates, and returns it.
  virtual Parameters start_averaging(float decay) = 0;
  /// `WeightAverage::swap`, if there is an average.
  virtual void swap_average() = 0;
  /// Trains on the batches fed since the last step, and returns a function that waits for the loss.
  /// All ranks give a `flag`, which then comes back with the loss, or none does.
  virtual std::function<FlaggedLoss()> step(Index step, double rate, std::optional<bool> flag) = 0;
  /// Whether the back end is a GPU, which works on after the calls that start it have returned.
  [[nodiscard]] virtual bool runs_ahead() const = 0;
};

}  // namespace encoding::detail
