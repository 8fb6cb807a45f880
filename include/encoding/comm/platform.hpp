#pragma once

// What a program needs of a back end in order to start ranks on it. The command lines are compiled
// without any back end, and are given these.

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "encoding/comm/communicator.hpp"
#include "encoding/comm/rank_failure.hpp"
#include "encoding/core/element.hpp"
#include "encoding/core/profile.hpp"

namespace encoding::detail {

/// One rank's share of a machine.
struct DeviceSettings {
  Precision precision = Precision::fp32;
  int threads = 1;
  int local_rank = 0;
  int local_ranks = 1;
  std::size_t memory_limit = 0;  ///< bytes of tensors; 0 for all that the share has
  Profile* profile = nullptr;
  std::optional<int> gpu{};  ///< none for the CPU
  bool autotune = false;
  bool graphs = true;
  RankOptions rank_options{};
};

/// Machines that join over TCP, without MPI.
struct Cluster {
  int machines = 1;
  int machine = 0;
  std::string url = "tcp://localhost:23456";
};

struct Gpu {
  std::string name{};
  int capability = 0;  ///< 90 for compute capability 9.0
  std::string uuid{};
};

/// The GPUs that this process sees.
struct Gpus {
  std::vector<Gpu> devices{};
  std::string why_none{};
  int permitted = 0;  ///< how many of the machine's it may open, seen or not; 0 if that is unknown
};

/// A CPU back end fills in the first two functions, and a GPU back end the other two.
struct Platform {
  std::function<int()> default_threads{};
  /// Measures what so many threads can do at best, to hold a profile against.
  std::function<std::string(int threads)> describe_peaks{};
  std::function<Gpus()> find_gpus{};
  /// Calls `body(host, gpu)` on a thread for each GPU, with `host` joining all machines' threads.
  std::function<void(int gpus, const Cluster&,
                     const std::function<void(CommunicatorRef, int)>& body, RankOptions)>
      run_on_cluster{};
};

/// Each back end's platform.hpp specialises it, with:
///
///     static Platform platform();
///     static B::Options options(const DeviceSettings&);
///     // Gives a function that returns the ranks' communicator for the back end's memory.
///     static std::function<CommunicatorRef()> join(B&, CommunicatorRef host, RankOptions);
template <class B>
struct PlatformOf;

}  // namespace encoding::detail
