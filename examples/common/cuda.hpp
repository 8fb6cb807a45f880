#pragma once

// For a program's cuda.cu.

#include <optional>

#include "common/network_on.hpp"
#include "encoding/cuda.hpp"

namespace program {

template <>
class Engine<Cuda> {
 public:
  static constexpr bool runs_ahead = true;

  explicit Engine(const Placement& placement)
      : context_(options_for(placement.device)),
        host_(placement.host),
        rank_options_(placement.device.rank_options) {}

  [[nodiscard]] Context<Cuda>& context() { return context_; }
  /// Joining the GPUs takes seconds, and prediction does without.
  [[nodiscard]] CommunicatorRef world() {
    if (!world_) world_.emplace(context_.backend(), host_, rank_options_);
    return *world_;
  }

 private:
  static Cuda::Options options_for(const Device& device) {
    return {.device = device.gpu.value(),
            .precision = device.precision,
            .autotune = device.autotune,
            .graphs = device.graphs,
            .memory_limit = device.memory_limit,
            .profile = device.profile};
  }

  Context<Cuda> context_;
  CommunicatorRef host_;
  RankOptions rank_options_;
  std::optional<NcclRank> world_;
};

}  // namespace program
