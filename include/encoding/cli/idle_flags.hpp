#pragma once

// Notices for flags that were given and cannot act in this call.

#include <string>

#include "encoding/cli/launch.hpp"

namespace encoding::detail::program {

/// Says "notice: --FLAG has no effect: WHY" for each of the flags that this call was given.
inline void notice_idle(const CommandOptions& options, const Process& process,
                        std::initializer_list<const char*> flags, const std::string& why) {
  for (const std::string flag : flags) {  // NOLINT(performance-implicit-conversion-in-loop)
    if (options.given.contains(flag)) process.say("notice: " + flag + " has no effect: " + why);
  }
}

/// For those of `add_machine_flags` and `add_train_dist_flags`.
inline void notice_idle_machine_flags(const CommandOptions& options, const DeviceRank& rank) {
  const auto idle = [&](std::initializer_list<const char*> flags, const char* why) {
    notice_idle(options, rank, flags, why);
  };
  if (!rank.device.gpu) {
    idle({"--autotune", "--no-graphs"}, "it is for GPUs, and this call runs on the CPU");
  }
  if (options.machine.cluster.machines == 1) idle({"--dist-url"}, "it needs --world-size");
  if (rank.ranks == 1) idle({"--rank-timeout"}, "there is only one rank");
  idle({"--dist-backend", "--test-val", "--test-batch-size", "--test-folder"},
       "it is taken only so that PyTorch-Encoding's command lines run");
}

}  // namespace encoding::detail::program
