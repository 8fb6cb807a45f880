// Steps whose graphs hold their collectives, on ranks that do not behave alike or that fail.

#include <doctest/doctest.h>

#include <chrono>
#include <cstdint>
#include <functional>
#include <thread>
#include <vector>

#include "cuda/emulator/machine.hpp"
#include "cuda/emulator/nccl.hpp"
#include "support/operation.hpp"

namespace encoding::testing {
namespace {

/// A step adds the sums of two values over the ranks to a total, one of them in the background.
struct SummingRank {
  TestContext* context;
  NcclRank* world;
  Tensor total = context->zeros({});
  int steps = 0;

  void step(const std::function<void(SummingRank&)>& midway) {
    StepScope scope(*world);
    const Tensor first = context->empty({});
    context->upload(first, std::vector{static_cast<float>(++steps)});
    world->start_all_reduce({first.mutable_data(), 1}, detail::TensorAccess::storage(first));
    midway(*this);
    const Tensor second = context->empty({});
    context->backend().map({}, detail::Fill{second.sink(), static_cast<float>(world->rank())});
    world->all_reduce({second.mutable_data(), 1});
    world->finish_all_reduces();
    for (const Tensor& sum : {first, second}) {
      context->backend().map({}, detail::Copy{sum.source(), detail::adding_to(total)});
    }
    scope.end();
  }
};

enum class Hosts : std::uint8_t { one_process, three_processes };

/// Runs twelve steps on three ranks, checks their totals, and returns how many were graphs on each.
int graphs_in_steps(Hosts hosts, const std::function<void(SummingRank&)>& midway,
                    RankOptions options = {}, int rank_without_graphs = -1) {
  constexpr int steps = 12;
  const ncclUniqueId id = detail::gpu::make_group_id();
  const int before = emulator::machine().counts.captured_collectives;
  std::vector<float> totals(3);
  run_ranks(3, [&](ThreadRank& host) {
    TestContext context({.device = host.rank(),
                         .graphs = host.rank() != rank_without_graphs,
                         .cache_memory = true,
                         .switches = detail::parse_switches("all=1")});
    // The emulator reads an id up to its first zero, and threads find one another by all of it.
    ncclUniqueId own = id;
    if (hosts == Hosts::three_processes)
      own.internal[NCCL_UNIQUE_ID_BYTES - 1] = static_cast<char>(host.rank());
    NcclRank world(context.backend(), own, host.rank(), host.size(), options);
    SummingRank rank{&context, &world};
    for (int i = 0; i < steps; ++i) rank.step(midway);
    totals.at(host.rank()) = context.download(rank.total).at(0);
  });
  CHECK(totals == std::vector(3, 3.0F * steps * (steps + 1) / 2 + 3 * steps));
  return (emulator::machine().counts.captured_collectives - before) / (3 * 2);
}

void on_each_kind_of_host(const std::function<void(Hosts)>& check) {
  for (const Hosts hosts : {Hosts::one_process, Hosts::three_processes}) {
    INFO("processes: ", hosts == Hosts::one_process ? 1 : 3);
    check(hosts);
  }
}

bool is_at(const SummingRank& rank, int number, int step) {
  return rank.world->rank() == number && rank.steps == step;
}

TEST_CASE("ranks replay one graph from their third step on") {
  on_each_kind_of_host(
      [](Hosts hosts) { CHECK(graphs_in_steps(hosts, [](SummingRank&) {}) == 10); });
}

TEST_CASE("ranks capture together, although one's steps alternate") {
  const auto alternate = [](SummingRank& rank) {
    if (rank.world->rank() == 1 && rank.steps % 2 == 0) static_cast<void>(rank.context->zeros({}));
  };
  on_each_kind_of_host([&](Hosts hosts) { CHECK(graphs_in_steps(hosts, alternate) == 8); });
}

TEST_CASE("a rank that waits within a step takes all ranks out of the graph, for that step") {
  const auto wait_once = [](SummingRank& rank) {
    if (is_at(rank, 2, 6)) rank.context->backend().synchronize();
  };
  on_each_kind_of_host([&](Hosts hosts) { CHECK(graphs_in_steps(hosts, wait_once) == 9); });
}

TEST_CASE("after one rank has dropped its graphs, all capture anew") {
  const auto settle_once = [](SummingRank& rank) {
    if (is_at(rank, 0, 6)) detail::gpu::StreamAccess::of(rank.context->backend())->settle();
  };
  on_each_kind_of_host([&](Hosts hosts) { CHECK(graphs_in_steps(hosts, settle_once) == 7); });
}

TEST_CASE("no rank uses a graph if one cannot") {
  on_each_kind_of_host([](Hosts hosts) {
    CHECK(graphs_in_steps(hosts, [](SummingRank&) {}, {}, 1) == 0);
    emulator::machine().device_without_graphs = 1;
    CHECK(graphs_in_steps(hosts, [](SummingRank&) {}) == 0);
    emulator::machine().device_without_graphs = -1;
  });
}

TEST_CASE("a rank that fails in a warm step ends the run with its name") {
  const auto fail = [](SummingRank& rank) { detail::require(!is_at(rank, 1, 6), "a bad file"); };
  CHECK_THROWS_WITH_AS(graphs_in_steps(Hosts::one_process, fail), "rank 1: a bad file", InputError);
  CHECK_THROWS_WITH_AS(
      graphs_in_steps(Hosts::three_processes, fail, {.timeout = std::chrono::seconds(2)}),
      "rank 1: a bad file", InputError);
}

TEST_CASE("a rank that falls silent in a warm step is named") {
  using std::chrono::milliseconds;
  const auto dawdle = [](SummingRank& rank) {
    if (is_at(rank, 2, 6)) std::this_thread::sleep_for(milliseconds(2500));
  };
  CHECK_THROWS_WITH_AS(graphs_in_steps(Hosts::one_process, dawdle, {.timeout = milliseconds(1500)}),
                       doctest::Contains("no word from rank 2"), Error);
}

TEST_CASE("a lost network ends ranks that are stuck in their graphs") {
  const auto cut = [](SummingRank& rank) {
    if (is_at(rank, 0, 6)) emulator::break_network();
  };
  on_each_kind_of_host([&](Hosts hosts) {
    CHECK_THROWS_WITH_AS(graphs_in_steps(hosts, cut), doctest::Contains("remote process exited"),
                         Error);
  });
}

}  // namespace
}  // namespace encoding::testing
