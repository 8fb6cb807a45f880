#pragma once

// Checks that every kind of rank must pass. `run(body)` runs the body on three ranks.

#include <doctest/doctest.h>

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "encoding/comm/host_collectives.hpp"
#include "encoding/core/error.hpp"
#include "encoding/core/random.hpp"

namespace encoding::testing {

/// Terms of very different sizes, so that their order shows in the sum.
inline float term_of(int rank, std::size_t at) {
  const float scale = rank == 1 ? 1e4F : 1;
  return RandomKey(7).fork(rank).uniform(static_cast<Index>(at)) * scale;
}

inline void check_collectives(CommunicatorRef world) {
  for (const std::size_t count : {0, 1, 2, 8192, 8193, 16385, 100'003}) {
    std::vector<float> values(count);
    std::vector<float> sums(count);
    std::vector<float> joined;
    for (int rank = 0; rank < world.size(); ++rank) {
      for (std::size_t i = 0; i < count; ++i) {
        joined.push_back(term_of(rank, i));
        sums[i] += joined.back();
        if (rank == world.rank()) values[i] = joined.back();
      }
    }
    CHECK((gather_values<float>(world, values) == joined));
    world.all_reduce(values);
    CHECK((values == sums));
  }

  const auto name_of = [](int rank) { return std::string(static_cast<std::size_t>(rank), 'x'); };
  const std::vector<std::string> names = gather(world, name_of(world.rank()));
  REQUIRE(std::ssize(names) == world.size());
  for (int rank = 0; rank < world.size(); ++rank) CHECK(names[rank] == name_of(rank));

  constexpr std::int64_t large = (std::int64_t{1} << 55) + 1;
  std::vector<std::int64_t> counts(70'000, large);
  sum_counts(world, counts);
  CHECK(std::ranges::count(counts, large * world.size()) == 70'000);

  CHECK(any_rank(world, world.rank() == world.size() - 1));
  CHECK_FALSE(any_rank(world, false));
}

/// Several sums are under way at once, larger ones behind smaller, with other collectives between.
inline void check_started_sums(CommunicatorRef world) {
  std::vector<std::shared_ptr<std::vector<float>>> buffers;
  for (const std::size_t count : {8193, 100'003, 0, 5, 300'001, 8192, 20'000}) {
    const auto& values = buffers.emplace_back(std::make_shared<std::vector<float>>(count));
    for (std::size_t i = 0; i < count; ++i) (*values)[i] = term_of(world.rank(), i);
    world.start_all_reduce(*values, values);
    if (world.rank() == 1) world.advance_all_reduces();
    if (count == 5) CHECK(any_rank(world, world.rank() == 0));
    if (count == 300'001) check_collectives(world);
  }
  world.finish_all_reduces();
  for (const auto& values : buffers) {
    std::vector<float> sums(values->size());
    for (int rank = 0; rank < world.size(); ++rank) {
      for (std::size_t i = 0; i < sums.size(); ++i) sums[i] += term_of(rank, i);
    }
    CHECK((*values == sums));
    CHECK(values.use_count() == 1);
  }
}

template <class Run>
void check_failures(const Run& run) {
  const auto one_throws = [](CommunicatorRef world) {
    rank_barrier(world);
    if (world.rank() == 1) throw InputError("bad mask");
    for (std::vector<float> values(50'000);;) world.all_reduce(values);
  };
  CHECK_THROWS_WITH_AS(run(one_throws), "rank 1: bad mask", InputError);

  const auto last_throws_late = [](CommunicatorRef world) {
    if (world.rank() == 2) throw OutOfMemory("no room");
  };
  CHECK_THROWS_WITH_AS(run(last_throws_late), "rank 2: no room", OutOfMemory);

  const auto all_throw = [](CommunicatorRef) { throw InputError("no such folder"); };
  CHECK_THROWS_WITH_AS(run(all_throw), "no such folder", InputError);

  const auto unequal_sizes = [](CommunicatorRef world) {
    std::vector<float> values(world.rank() == 2 ? 50'000 : 3);
    world.all_reduce(values);
  };
  CHECK_THROWS_WITH_AS(run(unequal_sizes),
                       "the ranks are out of step: rank 0 called all_reduce on 3 values, but "
                       "rank 2 called all_reduce on 50000 values",
                       Error);

  const auto one_returns = [](CommunicatorRef world) {
    if (world.rank() != 1) rank_barrier(world);
  };
  CHECK_THROWS_WITH_AS(
      run(one_returns),
      "the ranks are out of step: rank 0 called all_gather on 4 bytes, but rank 1 has returned",
      Error);
}

}  // namespace encoding::testing
