// These cases run under a launcher: see run.sh beside this file.

#include <unistd.h>

#include <chrono>
#include <csignal>
#include <memory>
#include <vector>

#include "comm/any_ranks.hpp"
#include "encoding/mpi.hpp"

namespace encoding::testing {

namespace {

/// Starts a sum of ones, too large to be sent at once, whose memory only the communicator holds.
std::weak_ptr<std::vector<float>> start_large_sum(MpiRank& world, std::size_t count = 1'000'000) {
  const auto values = std::make_shared<std::vector<float>>(count, 1.0F);
  world.start_all_reduce(*values, values);
  return values;
}

/// Starting does not wait for the sum, and polling alone completes it.
void check_sum_in_background(MpiRank& world) {
  const auto values = start_large_sum(world).lock();
  REQUIRE(values);
  CHECK(values->front() == 1);
  while (values.use_count() > 1) world.advance_all_reduces();
  CHECK((*values == std::vector(values->size(), 3.0F)));
  world.finish_all_reduces();
}

void check_failures_during_sums(MpiSession& mpi) {
  const auto one_throws = [](MpiRank& world) {
    start_large_sum(world);
    start_large_sum(world);
    if (world.rank() == 1) throw InputError("bad mask");
    world.finish_all_reduces();
  };
  CHECK_THROWS_WITH_AS(mpi.run(one_throws), "rank 1: bad mask", InputError);

  const auto one_skips_a_bucket = [](MpiRank& world) {
    start_large_sum(world);
    if (world.rank() != 2) start_large_sum(world, 50'000);
    world.finish_all_reduces();
  };
  CHECK_THROWS_WITH_AS(mpi.run(one_skips_a_bucket),
                       "the ranks are out of step: rank 0 called start_all_reduce on 50000 "
                       "values, but rank 2 called finish_all_reduces",
                       Error);

  mpi.run([](MpiRank& world) { start_large_sum(world); });  // None finishes it.
}

}  // namespace

TEST_CASE("plain") { CHECK_FALSE(launched_by_mpi()); }

TEST_CASE("three ranks") {
  REQUIRE(launched_by_mpi());
  MpiSession mpi;
  REQUIRE(mpi.size() == 3);
  CHECK(mpi.local_size() == 3);
  CHECK(mpi.local_rank() == mpi.rank());
  check_failures([&](const auto& body) { mpi.run(body); });
  check_failures_during_sums(mpi);
  // A message left over from those would spoil these.
  mpi.run(check_collectives);
  mpi.run(check_started_sums);
  mpi.run(check_sum_in_background);
}

TEST_CASE("threads") { MESSAGE("threads=", MpiSession().threads(), ";"); }

TEST_CASE("silent rank") {
  const auto body = [](MpiRank& world) {
    if (world.rank() == 1) ::sleep(60);
  };
  MpiSession().run(body, {.timeout = std::chrono::milliseconds(100)});
}

TEST_CASE("dead rank") {
  MpiSession().run([](MpiRank& world) {
    if (world.rank() == 1) std::raise(SIGKILL);
    rank_barrier(world);
  });
}

TEST_CASE("dead rank during a sum") {
  MpiSession().run([](MpiRank& world) {
    start_large_sum(world);
    if (world.rank() == 1) std::raise(SIGKILL);
    world.finish_all_reduces();
  });
}

TEST_CASE("silent rank during a sum") {
  const auto body = [](MpiRank& world) {
    start_large_sum(world);
    if (world.rank() == 1) ::sleep(60);
    world.finish_all_reduces();
  };
  MpiSession().run(body, {.timeout = std::chrono::seconds(1)});
}

TEST_CASE("silent rank behind the GPUs' time-out") {
  const auto body = [](MpiRank& world) {
    if (world.rank() == 1) ::sleep(60);
    throw detail::WaitedTooLong("waited for the other ranks");
  };
  MpiSession().run(body, {.timeout = std::chrono::seconds(7), .grace = std::chrono::seconds(1)});
}

TEST_CASE("busy rank") {
  const auto body = [](MpiRank& world) {
    if (world.rank() == 1) throw InputError("bad mask");
    ::sleep(60);
  };
  MpiSession().run(body, {.grace = std::chrono::milliseconds(100)});
}

}  // namespace encoding::testing
