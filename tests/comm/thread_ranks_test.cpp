#include "encoding/comm/thread_ranks.hpp"

#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <future>
#include <limits>

#include "comm/any_ranks.hpp"
#include "support/scratch.hpp"

namespace encoding::testing {

TEST_CASE("thread ranks gather and sum in rank order") {
  for (const int ranks : {1, 2, 3, 5}) run_ranks(ranks, check_collectives);
  run_ranks(3, check_started_sums);
  CHECK_THROWS_AS(run_ranks(0, check_collectives), InputError);
}

TEST_CASE("thread ranks stop with the first failure") {
  check_failures([](const auto& body) { run_ranks(3, body); });
}

TEST_CASE("a thread rank's exception keeps a type of the user's") {
  struct Diverged : Error {
    using Error::Error;
  };
  const auto throwing = [](auto error) {
    run_ranks(2, [&](ThreadRank& world) {
      if (world.rank() == 1) throw error;  // NOLINT(misc-throw-by-value-catch-by-reference)
    });
  };
  CHECK_THROWS_WITH_AS(throwing(Diverged("NaN")), "rank 1: NaN", Diverged);
  CHECK_THROWS_WITH_AS(throwing(std::out_of_range("at")), "rank 1: at", std::out_of_range);
  CHECK_THROWS_WITH_AS(throwing(std::bad_alloc()),
                       "rank 1: out of memory: the system refused to give this process more",
                       OutOfMemory);
}

TEST_CASE("a silent thread rank is named, and a slow one is waited for") {
  std::promise<void> gave_up;
  const auto silent = [&](ThreadRank& world) {
    if (world.rank() == 1) gave_up.get_future().wait();
    try {
      rank_barrier(world);
    } catch (const Error&) {
      if (world.rank() == 0) gave_up.set_value();
      throw;
    }
  };
  CHECK_THROWS_WITH_AS(run_ranks(2, silent, {.timeout = std::chrono::milliseconds(20)}),
                       "no word from rank 1 for 0.02 s; if that is only slowness, raise "
                       "`timeout`",
                       Error);

  const auto slow = [](ThreadRank& world) {
    const std::chrono::milliseconds brief(30);
    // The other rank waits first awake, then asleep.
    for (const auto delay : {brief, detail::time_awake(2) + brief}) {
      if (world.rank() == 1) std::this_thread::sleep_for(delay);
      rank_barrier(world);
    }
  };
  const std::chrono::duration<double> forever(std::numeric_limits<double>::infinity());
  CHECK_NOTHROW(run_ranks(2, slow, {.timeout = forever}));
}

TEST_CASE("thread ranks wait awake only if each has a core") {
  const auto cores = static_cast<std::size_t>(host_limits().cores);
  CHECK(detail::time_awake(cores).count() > 0);
  CHECK(detail::time_awake(cores + 1).count() == 0);
}

TEST_CASE("a thread rank that never stops does not keep the process alive") {
  const Scratch folder;
  const pid_t child = ::fork();
  if (child == 0) {
    ::alarm(60);
    if (std::freopen((folder / "said").c_str(), "w", stderr) == nullptr) ::_exit(3);
    std::setvbuf(stderr, nullptr, _IONBF, 0);
    const auto body = [](ThreadRank& world) {
      if (world.rank() == 1) throw InputError("bad mask");
      ::pause();
    };
    run_ranks(2, body, {.grace = std::chrono::milliseconds(10)});
    ::_exit(0);
  }
  int status = 0;
  ::waitpid(child, &status, 0);
  CHECK(WEXITSTATUS(status) == 2);
  CHECK(content_of(folder / "said").starts_with("error: rank 1: bad mask\n"));
}

}  // namespace encoding::testing
