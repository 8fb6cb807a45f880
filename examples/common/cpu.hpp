#pragma once

// For a program's cpu.cpp.

#include <cstddef>

#include "common/network_on.hpp"
#include "encoding/comm/host_limits.hpp"
#include "encoding/cpu.hpp"

namespace program {

template <>
class Engine<Cpu> {
 public:
  static constexpr bool runs_ahead = false;

  explicit Engine(const Placement& placement)
      : context_(options_for(placement.device)), host_(placement.host) {
    // The back end keeps its own plans. By default oneDNN would pile up 1,024 more as sizes vary.
    dnnl_set_primitive_cache_capacity(64);
  }

  [[nodiscard]] Context<Cpu>& context() { return context_; }
  [[nodiscard]] CommunicatorRef world() const { return host_; }

 private:
  static CpuOptions options_for(const Device& device) {
    const std::size_t share = host_limits().memory / device.local_ranks;
    return {.threads = device.threads,
            .precision = device.precision,
            .memory_limit = device.memory_limit > 0 ? device.memory_limit : share,
            .profile = device.profile};
  }

  Context<Cpu> context_;
  CommunicatorRef host_;
};

}  // namespace program
