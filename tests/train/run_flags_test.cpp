// Runs on several ranks whose task sends a flag with its loss.

#include <doctest/doctest.h>

#include <algorithm>
#include <array>
#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "support/refusals.hpp"
#include "support/scratch.hpp"
#include "train/counter_task.hpp"
#include "train/watched_rank.hpp"

namespace encoding::testing {
namespace {

/// A Counter that joins flags over `device`, and notes what the host does around its steps.
struct FlaggingCounter : Counter {
  ThreadRank* device = nullptr;
  CountingRank host{};
  std::vector<Index> met_before{};  ///< the steps before which the host made a collective
  Index losses_read = 0;

  [[nodiscard]] bool can_feed(Index ahead) const {
    const Index fed = steps + 1;
    return missing_sample_at <= fed || missing_sample_at > fed + ahead;
  }
  std::function<FlaggedLoss()> step_with_flag(Index number, double rate, bool flag) {
    if (std::exchange(host.calls, 0) > 0) met_before.push_back(number + 1);
    return [this, loss = step(number, rate), any = any_rank(*device, flag)] {
      ++losses_read;
      return FlaggedLoss{loss(), any};
    };
  }
};

/// Twelve steps on three ranks, with no validation.
struct FlaggedRun : Scratch {
  RunOptions options{.folder = {path()},
                     .schedule = {.base = 1, .steps = 12, .power = 0},
                     .steps_per_epoch = 2,
                     .late_loss = true,
                     .out = nullptr};
  std::array<FlaggingCounter, 3> tasks{};
  std::array<RunResult, 3> results{};
  Index interrupt_after = -1;  ///< on rank 1, which says so only once

  void run() {
    run_ranks(3, [&](ThreadRank& world) {
      FlaggingCounter& task = tasks.at(world.rank());
      task.device = task.host.ranks = &world;
      task.host.on_call = [&] { CHECK(task.losses_read == task.steps); };  // No step is running.
      RunOptions own = options;
      own.interrupted = [&] { return world.rank() == 1 && task.steps == interrupt_after; };
      results.at(world.rank()) = run_training(task, task.host, own);
    });
  }
  /// Checks that the checkpoint holds the weights of that very step.
  void check_saved(Index step) const {
    const Checkpoint saved = read_checkpoint(path() / RunFolder::checkpoint_name);
    CHECK(saved.run->step == step);
    CHECK(saved.weights.state.at(0).values == std::vector{static_cast<float>(step)});
  }
};

TEST_CASE("ranks that send flags agree on the length that fits a time") {
  FlaggedRun run;
  run_ranks(3, [&](ThreadRank& world) {
    FlaggingCounter& task = run.tasks.at(world.rank());
    task.device = task.host.ranks = &world;
    RunOptions own = run.options;
    own.time_limit = {1, [&] { return static_cast<double>(task.steps * (world.rank() + 1)) / 3; }};
    run.results.at(world.rank()) = run_training(task, task.host, own);
  });
  const TimedLength length = run.results[0].state.length.value();
  CHECK(length.steps >= 57);
  CHECK(length.steps <= 60);
  for (const RunResult& result : run.results) CHECK(result.state.length == length);
  CHECK(run.tasks[0].met_before.size() < 10);
  run.check_saved(length.steps);
}

TEST_CASE("ranks that send flags meet only at the start, and to save or validate") {
  FlaggedRun run;
  std::vector<Index> wanted{1, 2};
  SUBCASE("never") {}
  SUBCASE("to save") {
    run.options.checkpoint_every = 5;
    wanted = {1, 2, 6, 11};
  }
  SUBCASE("to validate") {
    run.options.validate_every = 8;
    for (FlaggingCounter& task : run.tasks) task.scores.push_back(4);
    wanted = {1, 2, 9};
  }
  run.run();
  for (const FlaggingCounter& task : run.tasks) CHECK(task.met_before == wanted);
  run.check_saved(12);
  CHECK(std::ranges::count(content_of(run / "log.jsonl"), '\n') ==
        (run.options.validate_every > 0 ? 14 : 12));
}

TEST_CASE("one rank's interrupt stops all that send flags at one step, at most two later") {
  for (Index step = 1; step < 10; ++step) {
    FlaggedRun run;
    run.interrupt_after = step;
    run.options.checkpoint_every = 6;
    run.run();
    // After steps 1 and 6, the ranks meet anyway.
    const Index last = step == 1 ? 1 : step == 5 || step == 6 ? 6 : step + 2;
    for (const RunResult& result : run.results) {
      CHECK(result.end == RunEnd::interrupted);
      CHECK(result.state.step == last);
    }
    run.check_saved(last);
  }
}

TEST_CASE("a sample that one rank cannot load costs no step of those that send flags") {
  for (Index step = 2; step <= 12; ++step) {
    FlaggedRun run;
    run.options.checkpoint_every = 6;
    run.tasks.at(step % 3).missing_sample_at = step;
    const std::string message = refusal([&] { run.run(); });
    CHECK(message == detail::text("rank ", step % 3, ": a is gone. The checkpoint of step ",
                                  step - 1, " is saved, for `resume`"));
    run.check_saved(step - 1);
  }
}

TEST_CASE("ranks that send flags save by the clock, and stop at a loss that is not finite") {
  FlaggedRun run;
  run.options.checkpoint_minutes = 1e-12;
  for (FlaggingCounter& task : run.tasks) task.infinite_loss_at = 7;
  CHECK_THROWS_WITH(run.run(), doctest::Contains("step 7, on the samples a, a, a"));
  run.check_saved(6);

  FlaggedRun unsaved;
  for (FlaggingCounter& task : unsaved.tasks) task.infinite_loss_at = 7;
  CHECK_THROWS_WITH(unsaved.run(), doctest::Contains("step 7, on the samples a, a, a"));
}

}  // namespace
}  // namespace encoding::testing
