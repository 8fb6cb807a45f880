#pragma once

#include <mpi.h>
#include <sched.h>

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <vector>

#include "encoding/comm/host_limits.hpp"
#include "encoding/comm/mpi_binding.hpp"
#include "encoding/comm/mpi_launch.hpp"
#include "encoding/comm/mpi_rank.hpp"

namespace encoding {

/// MPI, from start to end; if the caller has started MPI, the caller ends it too. Make it before
/// any other thread, since threads inherit the cores that it settles.
///
///     MpiSession mpi;
///     try {
///       mpi.run([&](MpiRank& world) { train(world); });
///     } catch (const std::exception& error) {
///       if (mpi.rank() == 0) std::cerr << error.what() << '\n';
///       return 1;
///     }
class MpiSession {
 public:
  MpiSession() {
    int state = 0;
    MPI_Finalized(&state);
    detail::require(state == 0, "MPI cannot start twice: keep one MpiSession for the process");
    MPI_Initialized(&state);
    owns_mpi_ = state == 0;
    if (owns_mpi_) {
      detail::undo_default_binding();
      MPI_Init_thread(nullptr, nullptr, MPI_THREAD_SERIALIZED, &state);
    }
    MPI_Comm_dup(MPI_COMM_WORLD, &comm_);
    MPI_Comm_set_errhandler(comm_, MPI_ERRORS_ARE_FATAL);
    MPI_Comm_rank(comm_, &rank_);
    MPI_Comm_size(comm_, &size_);
    survey_machine();
  }
  MpiSession(const MpiSession&) = delete;
  MpiSession& operator=(const MpiSession&) = delete;
  ~MpiSession() {
    // Finalising waits for all ranks, and after an error outside `run` they may never come. The
    // launcher ends them when this process exits without it.
    if (std::uncaught_exceptions() > 0) return;
    MPI_Comm_free(&comm_);
    if (owns_mpi_) MPI_Finalize();
  }

  [[nodiscard]] int rank() const { return rank_; }
  [[nodiscard]] int size() const { return size_; }
  /// This rank's place among those on its machine.
  [[nodiscard]] int local_rank() const { return local_rank_; }
  /// The number of ranks on this machine.
  [[nodiscard]] int local_size() const { return local_size_; }
  /// The threads that this rank should use: its cores, divided among the ranks that share them.
  [[nodiscard]] int threads() const { return threads_; }

  /// Calls `body(world)`, as every rank must. If one throws, all throw its error, naming that rank.
  /// If a rank stays silent, the error is printed and the job is aborted with its exit code.
  template <std::invocable<MpiRank&> Body>
  void run(Body body, RankOptions options = {}) {
    MpiRank world(comm_, rank_, size_, options);
    try {
      body(world);
      world.finish();
    } catch (...) {
      world.fail(std::current_exception());
    }
  }

 private:
  struct Cores {  // A std::vector<cpu_set_t> crashes nvcc 13.
    cpu_set_t set{};
  };

  void survey_machine() {
    MPI_Comm machine = MPI_COMM_NULL;
    MPI_Comm_split_type(comm_, MPI_COMM_TYPE_SHARED, rank_, MPI_INFO_NULL, &machine);
    MPI_Comm_rank(machine, &local_rank_);
    MPI_Comm_size(machine, &local_size_);
    const cpu_set_t mine = detail::allowed_cores();
    std::vector<Cores> all(static_cast<std::size_t>(local_size_));
    MPI_Allgather(&mine, sizeof mine, MPI_BYTE, all.data(), sizeof mine, MPI_BYTE, machine);
    MPI_Comm_free(&machine);
    int sharers = 0;
    for (auto& [common] : all) {
      CPU_AND(&common, &common, &mine);
      if (CPU_COUNT(&common) > 0) ++sharers;
    }
    // Where ranks share a set of cores, OpenMP would bind all their main threads to the same one.
    if (sharers > 1) detail::spread_over_allowed_cores();
    // A container's quota is for all its ranks together, whichever cores they are on.
    const std::int64_t own_cores = host_limits().cores / std::max(1, sharers);
    const auto quota = detail::own_control_groups().core_limit();
    threads_ = static_cast<int>(
        std::max<std::int64_t>(1, quota ? std::min(own_cores, *quota / local_size_) : own_cores));
  }

  MPI_Comm comm_ = MPI_COMM_NULL;
  bool owns_mpi_ = false;
  int rank_ = 0;
  int size_ = 1;
  int local_rank_ = 0;
  int local_size_ = 1;
  int threads_ = 1;
};

}  // namespace encoding
