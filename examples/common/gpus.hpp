#pragma once

// What cuda.cu gives the code that nvcc does not compile.

#include <functional>
#include <string>
#include <vector>

#include "common/device.hpp"

namespace program {

struct Gpus {
  std::vector<std::string> names;
  std::string why_none;
};

Gpus find_gpus();

/// Calls `body(host, gpu)` on a thread for each GPU, with `host` joining all machines' threads.
void run_on_cluster(int gpus, const Cluster& cluster,
                    const std::function<void(CommunicatorRef, int)>& body, RankOptions options);

}  // namespace program
