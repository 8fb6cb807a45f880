#pragma once

#include <cstddef>
#include <optional>
#include <string>

#include "encoding/comm/communicator.hpp"
#include "encoding/comm/rank_failure.hpp"
#include "encoding/core/element.hpp"
#include "encoding/core/profile.hpp"

namespace program {

using namespace encoding;

/// One rank's share of a machine.
struct Device {
  Precision precision = Precision::fp32;
  int threads = 1;
  int local_rank = 0;
  int local_ranks = 1;
  std::size_t memory_limit = 0;  ///< bytes of tensors; 0 for all that the share has
  Profile* profile = nullptr;
  std::optional<int> gpu;  ///< none for the CPU
  bool autotune = false;
  bool graphs = true;
  RankOptions rank_options;
};

/// --world-size, --rank and --dist-url.
struct Cluster {
  int machines = 1;
  int machine = 0;
  std::string url = "tcp://localhost:23456";
};

/// Measures what the processor can do at best, to hold a profile against.
std::string describe_cpu_peaks(int threads);

}  // namespace program
