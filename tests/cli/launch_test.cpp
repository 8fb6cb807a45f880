// How a program starts its ranks, on made-up GPUs and under a made-up Slurm.

#include "encoding/cli/launch.hpp"

#include <doctest/doctest.h>

#include <cstdlib>
#include <optional>
#include <string>
#include <vector>

namespace encoding::testing {
namespace {

using detail::program::Hardware;

detail::Gpus made_up_gpus(const std::vector<int>& capabilities, int permitted = 0) {
  detail::Gpus gpus{.permitted = permitted};
  for (const int capability : capabilities) {
    gpus.devices.push_back({"card", capability, detail::text("uuid ", gpus.devices.size())});
  }
  return gpus;
}

/// Its machines are joined at once, each as a job of its own.
detail::program::ProgramBackends backend_with(const detail::Gpus& gpus) {
  detail::program::ProgramBackends backends(1);
  backends[0].platform.find_gpus = [gpus] { return gpus; };
  backends[0].platform.run_on_cluster = [](int, const auto&, const auto& body, RankOptions) {
    run_ranks(1, [&](ThreadRank& host) { body(host, 0); });
  };
  return backends;
}

/// Gives the precision of each rank that started.
std::vector<Precision> launch_on(const std::vector<int>& capabilities,
                                 const detail::program::MachineOptions& options = {}) {
  std::vector<Precision> precisions;
  detail::program::launch(options, backend_with(made_up_gpus(capabilities)), [&](const auto&) {
    return [&](const detail::program::DeviceRank& rank) {
      std::vector<Precision> all = gather(rank.host, rank.device.precision);
      if (rank.leads) precisions = std::move(all);
    };
  });
  return precisions;
}

/// Sets an environment variable until the end of the scope.
struct Exported {
  Exported(const char* variable, const char* value) : name(variable) { ::setenv(name, value, 1); }
  ~Exported() { ::unsetenv(name); }
  const char* name;
};

TEST_CASE("TF32 is the default only if every GPU of the job has it") {
  CHECK(launch_on({86, 90}) == std::vector(2, Precision::tf32));
  CHECK(launch_on({75}) == std::vector{Precision::fp32});
  CHECK(launch_on({86, 75}) == std::vector(2, Precision::fp32));
  CHECK(launch_on({86, 75}, {.ranks = 1}) == std::vector{Precision::tf32});
  CHECK(launch_on({75}, {.precision = Precision::tf32}) == std::vector{Precision::fp32});
  CHECK(launch_on({86}, {.precision = Precision::bf16}) == std::vector{Precision::bf16});
}

TEST_CASE("a task of srun is refused unless it is joined to the others") {
  const Exported allocation("SLURM_NTASKS", "4");
  CHECK(launch_on({90}).size() == 1);  // as in a batch script

  const Exported step("SLURM_STEP_NUM_TASKS", "4");
  CHECK_THROWS_WITH_AS(launch_on({90}), doctest::Contains("4 tasks, but nothing joins them"),
                       InputError);
  CHECK_THROWS_WITH_AS(launch_on({90}, {.cluster = {.machines = 2}}),
                       doctest::Contains("only 2 are joined"), InputError);
  CHECK(launch_on({90}, {.cluster = {.machines = 4}}).size() == 1);
  const Exported offered_mpi("PMIX_RANK", "0");
  CHECK(launch_on({90}, {.cluster = {.machines = 4}}).size() == 1);
}

TEST_CASE("a wrong address is refused before the command reads anything") {
  CHECK_THROWS_WITH_AS(launch_on({90}, {.cluster = {.machines = 2, .url = "env://"}}),
                       doctest::Contains("tcp://HOST:PORT"), InputError);
}

TEST_CASE("processes that share a GPU, or are kept from each other's, are refused") {
  // Each of two processes sees one GPU.
  const auto check = [](std::vector<std::string> machines, std::vector<std::string> uuids,
                        int permitted) {
    run_ranks(2, [&](ThreadRank& host) {
      const detail::Gpus gpus{{{"card", 90, uuids[host.rank()]}}, "", permitted};
      detail::program::check_gpu_places(host, machines[host.rank()], gpus, 0);
    });
  };
  CHECK_THROWS_WITH_AS(check({"a", "a"}, {"x", "x"}, 1),
                       doctest::Contains("ranks 0 and 1 would share one card of a"), InputError);
  CHECK_THROWS_WITH_AS(check({"a", "a"}, {"x", "y"}, 1), doctest::Contains("--gpus-per-node"),
                       InputError);
  CHECK_NOTHROW(check({"a", "a"}, {"x", "y"}, 2));
  CHECK_NOTHROW(check({"a", "a"}, {"x", "y"}, 0));
  CHECK_NOTHROW(check({"a", "b"}, {"x", "x"}, 1));
}

TEST_CASE("GPUs that MPI leaves idle, and TF32 that a GPU lacks, give a notice") {
  const auto backends = backend_with(made_up_gpus(std::vector(8, 75)));
  const Hardware processes("auto", backends, Hardware::Ranks::mpi_processes);
  CHECK(processes.notices({.local_ranks = 1}, {}).at(0).starts_with("only 1 of this machine's 8"));
  CHECK(processes.notices({.local_ranks = 8}, {}).empty());
  const Hardware threads("auto", backends, Hardware::Ranks::threads);
  CHECK(threads.notices({.local_ranks = 1}, Precision::fp32).empty());
  CHECK(threads.notices({}, Precision::tf32).at(0).starts_with("--precision tf32 has no effect"));
}

}  // namespace
}  // namespace encoding::testing
