#pragma once

// From the machine's flags to running ranks, be they threads or MPI processes.

#include <algorithm>
#include <chrono>
#include <concepts>
#include <cstdint>
#include <cstdlib>
#include <exception>
#include <functional>
#include <iostream>
#include <memory>
#include <numeric>
#include <set>
#include <sstream>
#include <string>
#include <vector>

#include "encoding/cli/hardware.hpp"
#include "encoding/cli/options.hpp"
#include "encoding/cli/slurm.hpp"
#include "encoding/comm/mpi_launch.hpp"
#include "encoding/comm/thread_ranks.hpp"
#include "encoding/train/profile_table.hpp"
#include "encoding/train/rank.hpp"

#ifdef ENCODING_WITH_MPI
#include "encoding/mpi.hpp"
#endif

namespace encoding::detail::program {

/// A process of a program, which knows the program's models.
struct ProgramProcess : Process {
  const ModelCatalog& catalog;
  bool on_gpus = false;
  int cores = 1;  ///< That compute for a job on the CPU, over all its ranks.
};

/// A rank with its device.
struct DeviceRank : Rank {
  DeviceSettings device;
  const ProgramBackend* backend = nullptr;
  std::string device_note;  ///< Said when a network is made.

  template <std::derived_from<Network> Interface>
  [[nodiscard]] std::unique_ptr<Interface> make_network(const typename Interface::Spec& spec,
                                                        std::uint64_t seed) const {
    say(device_note);
    return std::any_cast<const NetworkMaker<Interface>&>(backend->make)(spec, device, host, seed);
  }
};

/// What a command does on each rank.
using Work = std::function<void(const DeviceRank&)>;
/// Runs once in each process, to read what its ranks share, and returns the work of a rank.
using Command = std::function<Work(const ProgramProcess&)>;

/// Prints an error and returns its exit code.
inline int report(const std::exception_ptr& error) { return Failure::of(error).print(); }

inline void agree_on_flags(const Rank& rank, const Flags& flags) {
  std::string own;
  for (const auto& entry : flags) own += entry.first + ' ';
  std::set<std::string> names;
  for (const std::string& given : gather(rank.host, own)) {
    std::istringstream words(given);
    for (std::string name; words >> name;) names.insert(name);
  }
  for (const std::string& name : names) {
    std::string values = flags.contains(name) ? "" : "none";
    if (flags.contains(name)) {
      for (const std::string& value : flags.at(name)) values += (values.empty() ? "" : " ") + value;
    }
    rank.agree(name, values);
  }
}

inline RankOptions rank_options(const MachineOptions& options) {
  return {.timeout = std::chrono::duration<double>(options.rank_timeout)};
}

/// `share` has the rank's place on its machine, and the threads that it has by default.
inline void run_rank(const MachineOptions& options, const Hardware& hardware, CommunicatorRef host,
                     DeviceSettings share, const Work& work) {
  Profile profile;
  share.threads = options.threads.value_or(share.threads);
  share.gpu = hardware.gpu_of(share.local_rank, share.local_ranks);
  share.autotune = options.autotune;
  share.graphs = options.graphs;
  share.rank_options = rank_options(options);
  share.memory_limit = options.memory_limit;
  share.profile = options.profile && host.rank() == 0 ? &profile : nullptr;
  const Rank rank{{host.size(), host.rank() == 0},
                  host,
                  options.workers.value_or(default_workers(share.threads, share.gpu.has_value())),
                  share.threads,
                  hardware.has_process_for_each_rank() || share.local_rank == 0};
  rank.agree("--device", share.gpu ? "cuda" : "cpu");
  agree_on_flags(rank, options.shared);
  hardware.check_places(host, share);
  share.precision = hardware.precision(host, share.gpu, options.precision);
  rank.say_notices(hardware.notices(share, options.precision));
  work({rank, share, &hardware.backend(), hardware.note(share)});
  if (share.profile == nullptr) return;
  std::cerr << profile_table(profile);
  if (!share.gpu) std::cerr << hardware.backend().platform.describe_peaks(share.threads);
}

inline int launch_threads(const MachineOptions& options, const ProgramBackends& backends,
                          const Command& command) {
  const Cluster& cluster = options.cluster;
  require_slurm_tasks_joined(cluster.machines);
  const Hardware hardware(options.device, backends, Hardware::Ranks::threads);
  const int ranks = options.ranks.value_or(std::max(1, hardware.gpus()));
  hardware.check(cluster, ranks);
  const DeviceSettings share{.threads = std::max(1, hardware.usable_threads() / ranks),
                             .local_ranks = ranks};
  const Work work =
      command({{ranks * cluster.machines, cluster.machine == 0},
               hardware.backend().catalog,
               hardware.gpus() > 0,
               options.threads ? std::min(*options.threads * ranks, hardware.usable_threads())
                               : hardware.usable_threads()});
  const auto body = [&](CommunicatorRef host, int local_rank) {
    DeviceSettings own = share;
    own.local_rank = local_rank;
    run_rank(options, hardware, host, own, work);
  };
  if (cluster.machines > 1) {
    hardware.backend().platform.run_on_cluster(ranks, cluster, body, rank_options(options));
    return 0;
  }
  run_ranks(ranks, [&](ThreadRank& world) { body(world, world.rank()); }, rank_options(options));
  return 0;
}

#ifdef ENCODING_WITH_MPI
inline int launch_mpi(const MachineOptions& options, const ProgramBackends& backends,
                      const Command& command) {
  MpiSession mpi;
  const bool threads_are_set = std::getenv("OMP_NUM_THREADS") != nullptr;
  const auto body = [&](MpiRank& world) {
    require(options.ranks.value_or(mpi.size()) == mpi.size(), "--ranks is ",
            options.ranks.value_or(0), ", but MPI started ", mpi.size(), "; leave --ranks out");
    require(options.cluster.machines == 1, "mpirun joins the machines; leave --world-size out");
    // An MPI that does not speak srun's protocol makes each task a world of its own. Under mpirun,
    // Slurm's tasks are only its daemons.
    if (mpi.size() == 1 && std::getenv("OMPI_COMM_WORLD_SIZE") == nullptr) {
      require_slurm_tasks_joined(1);
    }
    const Hardware hardware(options.device, backends, Hardware::Ranks::mpi_processes);
    const DeviceSettings share{
        .threads = threads_are_set ? hardware.usable_threads() : mpi.threads(),
        .local_rank = mpi.local_rank(),
        .local_ranks = mpi.local_size()};
    const std::vector<int> threads = gather(world, options.threads.value_or(share.threads));
    run_rank(options, hardware, world, share,
             command({{mpi.size(), mpi.rank() == 0},
                      hardware.backend().catalog,
                      hardware.gpus() > 0,
                      std::accumulate(threads.begin(), threads.end(), 0)}));
  };
  try {
    mpi.run(body, rank_options(options));
    return 0;
  } catch (...) {
    // All ranks have this error. It is printed before the session ends, which holds the others
    // back from the exit that would make the launcher kill rank 0.
    if (mpi.rank() == 0) return report(std::current_exception());
    const auto kind = Failure::of(std::current_exception()).kind;
    return kind == Failure::Kind::input ? 2 : 1;
  }
}

#else
inline int launch_mpi(const MachineOptions& /*options*/, const ProgramBackends& /*backends*/,
                      const Command& /*command*/) {
  throw InputError("this program was built without MPI; use --ranks, or install MPI and rebuild");
}

#endif

/// Runs the command, prints any error, and returns the exit code.
inline int launch(const MachineOptions& options, const ProgramBackends& backends,
                  const Command& command) {
  // Many clusters offer MPI to every task of srun, also to those that --world-size is to join.
  const bool joined_by_url = options.cluster.machines > 1 && slurm_tasks() > 1;
  return launched_by_mpi() && !joined_by_url ? launch_mpi(options, backends, command)
                                             : launch_threads(options, backends, command);
}

}  // namespace encoding::detail::program
