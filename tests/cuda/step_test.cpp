// What a warm training step of the headline network asks of its GPUs, at full size. The emulator
// only counts here, and computes nothing.

#include <doctest/doctest.h>

#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "../../bench/headline_training.hpp"
#include "cuda/emulator/machine.hpp"
#include "encoding/cuda.hpp"

namespace encoding::testing {
namespace {

using HeadlineTraining = bench::HeadlineTraining<Cuda>;

struct StepCost {
  int launches;  // kernels, calls of cuDNN and clears; not the uploads of the batch
  std::size_t peak_bytes;
};

StepCost cost_of_step(Precision precision, const char* switches) {
  emulator::machine().computes = false;
  Context<Cuda> context({.precision = precision,
                         .graphs = false,
                         .cache_memory = true,
                         .switches = detail::parse_switches(switches)});
  HeadlineTraining training(context, {});
  const auto total = [] {
    const emulator::Counts& counts = emulator::machine().counts;
    return counts.launches + counts.convolutions + counts.clears;
  };
  training.step();
  // The first step also tries each plan, on a scratch output. Ballast lifts the next peak above it.
  const std::size_t first_peak = context.backend().allocator()->peak_bytes_in_use();
  const Tensor ballast = context.empty({.channels = Index{1} << 28U});
  const int before = total();
  training.step();
  const StepCost cost{total() - before,
                      context.backend().allocator()->peak_bytes_in_use() - ballast.bytes()};
  MESSAGE(std::string(precision == Precision::bf16 ? "bf16 '" : "TF32 '"), std::string(switches),
          "': ", cost.launches, " launches; without cuDNN's workspaces ", cost.peak_bytes >> 20U,
          " MiB, and in the first step ", first_peak >> 20U);
  return cost;
}

TEST_CASE("a warm step makes at most 750 launches, and only bf16's buckets take more memory") {
  for (const Precision precision : {Precision::tf32, Precision::bf16}) {
    const StepCost plain = cost_of_step(precision, "all=0");
    const StepCost usual = cost_of_step(precision, "");
    CHECK(plain.launches > 1000);
    CHECK(usual.launches <= 750);
    CHECK(cost_of_step(precision, "all=1").launches <= 750);
    // One bucket of weights and one of gradients, in bf16; and the gates' small vectors.
    const std::size_t buckets = precision == Precision::bf16 ? 4 * detail::bucket_elements : 0;
    CHECK(usual.peak_bytes <= plain.peak_bytes + buckets + (std::size_t{1} << 20U));
  }
}

TEST_CASE("on eight ranks a warm step is one graph for each, and their threads meet twice") {
  constexpr int ranks = 8;
  constexpr int steps = 3;
  emulator::machine().computes = false;
  emulator::machine().devices = ranks;
  emulator::Counts before;
  emulator::Counts after;
  std::vector<std::uint64_t> meetings(ranks);
  run_ranks(ranks, [&](ThreadRank& host) {
    Context<Cuda> context(
        {.device = host.rank(),
         .precision = Precision::bf16,
         .cache_memory = true,
         .switches = detail::parse_switches("captured_collectives=1,overlapped_buckets=1")});
    NcclRank world(context.backend(), host);
    HeadlineTraining training(context, world);
    const auto note_counts = [&](emulator::Counts& counts) {
      rank_barrier(host);
      if (host.rank() == 0) {
        const emulator::Lock lock;
        counts = emulator::machine().counts;
      }
      rank_barrier(host);
    };
    for (int i = 0; i < 6; ++i) training.step();
    note_counts(before);
    const std::uint64_t earlier = detail::gpu::NcclAccess::thread_meetings(world);
    for (int i = 0; i < steps; ++i) training.step();
    meetings.at(host.rank()) = detail::gpu::NcclAccess::thread_meetings(world) - earlier;
    note_counts(after);
  });
  CHECK(after.graph_launches - before.graph_launches == ranks * steps);
  CHECK(after.convolutions == before.convolutions);
  CHECK(after.stalls == before.stalls);
  CHECK(after.allocations == before.allocations);
  CHECK(meetings == std::vector<std::uint64_t>(ranks, std::uint64_t{2} * steps));
}

}  // namespace
}  // namespace encoding::testing
