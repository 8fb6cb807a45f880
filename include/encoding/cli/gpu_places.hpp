#pragma once

// Refuses ranks whose GPUs NCCL could not join, in words that say how to start them.

#include <algorithm>
#include <cstddef>
#include <cstdlib>
#include <string>
#include <vector>

#include "encoding/comm/host_collectives.hpp"
#include "encoding/comm/platform.hpp"
#include "encoding/comm/rendezvous/socket.hpp"

namespace encoding::detail::program {

/// The name by which NCCL tells machines apart. NCCL_HOSTID lets one machine stand for several.
inline std::string nccl_host_name() {
  const char* const given = std::getenv("NCCL_HOSTID");
  return given != nullptr ? given : host_name();
}

/// All ranks call it, each with its machine's name, the GPUs that it sees and the one that it
/// takes.
inline void check_gpu_places(CommunicatorRef host, const std::string& machine, const Gpus& gpus,
                             int gpu) {
  const std::vector<std::string> machines = gather(host, machine);
  const std::vector<std::string> uuids = gather(host, gpus.devices.at(gpu).uuid);
  const auto own = static_cast<std::size_t>(host.rank());
  for (std::size_t other = 0; other < machines.size(); ++other) {
    require(other == own || machines[other] != machine || uuids[other] != uuids[own], "ranks ",
            std::min(own, other), " and ", std::max(own, other), " would share one ",
            gpus.devices.at(gpu).name, " of ", machine,
            "; start no more ranks on a machine than it has GPUs, or use --device cpu");
  }
  const auto neighbours = std::ranges::count(machines, machine);
  require(gpus.permitted == 0 || gpus.permitted >= neighbours, machine, " has ", neighbours,
          " ranks, but this process may open only ", gpus.permitted,
          " of its GPUs, and NCCL needs those of the other ranks too; under Slurm, ask for GPUs "
          "with --gpus-per-node, not --gpus-per-task or --gpu-bind");
}

}  // namespace encoding::detail::program
