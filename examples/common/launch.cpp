#include "common/launch.hpp"

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <iostream>
#include <set>
#include <sstream>
#include <vector>

#include "common/hardware.hpp"
#include "encoding/comm/host_collectives.hpp"
#include "encoding/comm/mpi_launch.hpp"
#include "encoding/comm/thread_ranks.hpp"
#include "encoding/core/standard_error.hpp"
#include "encoding/train/profile_table.hpp"

#ifdef ENCODING_WITH_MPI
#include "encoding/mpi.hpp"
#endif

namespace program {
namespace {

using detail::require;

void agree_on_flags(const Rank& rank, const Flags& flags) {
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

RankOptions rank_options(const MachineOptions& options) {
  return {.timeout = std::chrono::duration<double>(options.rank_timeout)};
}

/// `share` has the rank's place on its machine, and the threads that it has by default.
void run_rank(const MachineOptions& options, const Hardware& hardware, CommunicatorRef host,
              Device share, const Work& work) {
  Profile profile;
  share.threads = options.threads.value_or(share.threads);
  share.gpu = hardware.gpu_of(share.local_rank, share.local_ranks);
  share.precision = options.precision.value_or(share.gpu ? Precision::tf32 : Precision::fp32);
  share.autotune = options.autotune;
  share.graphs = options.graphs;
  share.rank_options = rank_options(options);
  share.memory_limit = options.memory_limit;
  share.profile = options.profile && host.rank() == 0 ? &profile : nullptr;
  const Rank rank{{host.size(), host.rank() == 0},
                  host,
                  share,
                  options.workers.value_or(share.gpu ? std::clamp(share.threads - 1, 1, 16)
                                                     : std::clamp(share.threads / 4, 1, 8)),
                  launched_by_mpi() || share.local_rank == 0,
                  hardware.note(share)};
  rank.agree("--device", share.gpu ? "cuda" : "cpu");
  agree_on_flags(rank, options.shared);
  work(rank);
  if (share.profile == nullptr) return;
  std::cerr << profile_table(profile);
#ifdef ENCODING_WITH_CPU
  if (!share.gpu) std::cerr << describe_cpu_peaks(share.threads);
#endif
}

int launch_threads(const MachineOptions& options, const Command& command) {
  const Hardware hardware(options.device);
  const Cluster& cluster = options.cluster;
  const int ranks = options.ranks.value_or(std::max(1, hardware.gpus()));
  hardware.check(cluster, ranks);
  const Device share{.threads = std::max(1, usable_threads() / ranks), .local_ranks = ranks};
  const Work work = command({ranks * cluster.machines, cluster.machine == 0});
  const auto body = [&](CommunicatorRef host, int local_rank) {
    Device own = share;
    own.local_rank = local_rank;
    run_rank(options, hardware, host, own, work);
  };
#ifdef ENCODING_WITH_CUDA
  if (cluster.machines > 1) {
    run_on_cluster(ranks, cluster, body, rank_options(options));
    return 0;
  }
#endif
  run_ranks(ranks, [&](ThreadRank& world) { body(world, world.rank()); }, rank_options(options));
  return 0;
}

#ifdef ENCODING_WITH_MPI
int launch_mpi(const MachineOptions& options, const Command& command) {
  MpiSession mpi;
  const bool threads_are_set = std::getenv("OMP_NUM_THREADS") != nullptr;
  const Device share{.threads = threads_are_set ? usable_threads() : mpi.threads(),
                     .local_rank = mpi.local_rank(),
                     .local_ranks = mpi.local_size()};
  const auto body = [&](MpiRank& world) {
    require(options.ranks.value_or(mpi.size()) == mpi.size(), "--ranks is ",
            options.ranks.value_or(0), ", but MPI started ", mpi.size(), "; leave --ranks out");
    require(options.cluster.machines == 1, "mpirun joins the machines; leave --world-size out");
    run_rank(options, Hardware(options.device), world, share,
             command({mpi.size(), mpi.rank() == 0}));
  };
  try {
    mpi.run(body, rank_options(options));
    return 0;
  } catch (...) {
    // All ranks have this error. It is printed before the session ends, which holds the others
    // back from the exit that would make the launcher kill rank 0.
    if (mpi.rank() == 0) return report(std::current_exception());
    const auto kind = detail::Failure::of(std::current_exception()).kind;
    return kind == detail::Failure::Kind::input ? 2 : 1;
  }
}
#else
int launch_mpi(const MachineOptions& /*options*/, const Command& /*command*/) {
  throw InputError("this program was built without MPI; use --ranks, or install MPI and rebuild");
}
#endif

}  // namespace

void Process::say(const std::string& line) const {
  if (leads) detail::print_error_line(line);
}

void Process::say_notices(const std::vector<std::string>& notices) const {
  for (const std::string& notice : notices) say("notice: " + notice);
}

void Rank::agree(const std::string& what, const std::string& value) const {
  const std::vector<std::string> all = gather(host, value);
  for (std::size_t other = 1; other < all.size(); ++other) {
    require(all[other] == all[0], "the ranks differ in ", what, ": rank 0 has ", all[0],
            ", and rank ", other, " has ", all[other], "; give all the same");
  }
}

int launch(const MachineOptions& options, const Command& command) {
  return launched_by_mpi() ? launch_mpi(options, command) : launch_threads(options, command);
}

int report(const std::exception_ptr& error) { return detail::Failure::of(error).print(); }

}  // namespace program
