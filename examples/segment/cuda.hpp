#pragma once

// What cuda.cu gives the rest of the program, which nvcc does not compile.

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "encoding/comm/rank_failure.hpp"
#include "segment/network.hpp"

namespace segment {

struct Gpus {
  std::vector<std::string> names;
  std::string why_none;
};

/// --world-size, --rank and --dist-url.
struct Cluster {
  int machines = 1;
  int machine = 0;
  std::string url = "tcp://localhost:23456";
};

Gpus find_gpus();

std::unique_ptr<Network> make_cuda_network(const encoding::SegmenterSpec& spec, std::uint64_t seed,
                                           const Device& device, encoding::CommunicatorRef host);

/// Calls `body(host, gpu)` on a thread for each GPU, with `host` joining all machines' threads.
void run_on_cluster(int gpus, const Cluster& cluster,
                    const std::function<void(encoding::CommunicatorRef, int)>& body,
                    encoding::RankOptions options);

}  // namespace segment
