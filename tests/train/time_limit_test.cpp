#include "encoding/train/time_limit.hpp"

#include <doctest/doctest.h>

#include "encoding/comm/thread_ranks.hpp"
#include "support/scratch.hpp"
#include "train/counter_task.hpp"

namespace encoding::testing {
namespace {

/// A Counter with a clock of its own, which only its steps and validations move.
struct ClockedCounter : Counter {
  double now = 6;  ///< Starting has taken so long.
  double step_seconds = 1;
  Index slower_from = 1000;  ///< The step from which each takes twice as long.

  std::function<double()> step(Index number, double rate) {
    now += step_seconds * (number < slower_from ? 1 : 2);
    return Counter::step(number, rate);
  }
  std::optional<Validation> validate() {
    now += 5;
    return Validation{weight, {{"score", weight}}};
  }
};

RunOptions cosine_run(const std::filesystem::path& folder) {
  return {.folder = {folder},
          .schedule = {.decay = RateDecay::cosine, .base = 1, .warmup_steps = 4},
          .steps_per_epoch = 10,
          .validate_every = 25,
          .out = nullptr};
}

RunOptions within_minutes(double minutes, ClockedCounter& task,
                          const std::filesystem::path& folder) {
  RunOptions options = cosine_run(folder);
  options.time_limit = {minutes, [&task] { return task.now; }};
  return options;
}

/// The weight after a run that is told the length from its start.
float weight_with_length(const TimedLength& length, const std::filesystem::path& folder) {
  RunOptions options = cosine_run(folder);
  options.schedule = detail::with_length(options.schedule, length);
  ClockedCounter task;
  run_training(task, {}, options);
  return task.weight;
}

TEST_CASE("a schedule holds its rate, and may end before its fall does") {
  const Schedule rate{.decay = RateDecay::cosine,
                      .base = 1,
                      .steps = 25,
                      .warmup_steps = 2,
                      .hold_steps = 10,
                      .cut_steps = 5};
  CHECK(rate(1) == 0.5);
  CHECK(rate(2) == 1);
  CHECK(rate(10) == 1);
  CHECK(rate(20) == doctest::Approx(0.5));
  CHECK(rate(30) == doctest::Approx(0));
}

TEST_CASE("a timed run fills its time, and one that is told its length repeats it") {
  const Scratch folder;
  ClockedCounter task;
  bool slows_down = false;
  SUBCASE("at a steady pace") {}
  SUBCASE("when the machine slows down") {
    task.slower_from = 50;
    slows_down = true;
  }
  const RunResult result = run_training(task, {}, within_minutes(2, task, folder / "timed"));
  const TimedLength length = result.state.length.value();
  CHECK(result.end == RunEnd::finished);
  CHECK(task.now <= 120);
  CHECK(task.now >= 112);
  CHECK(length.steps == task.steps);
  CHECK(length.hold_steps == 33);  // With a validation, they take a third of the 114 seconds left.
  CHECK((length.cut_steps > 0) == slows_down);
  CHECK(result.validation.value().score == task.weight);
  CHECK(weight_with_length(length, folder / "told") == task.weight);
}

TEST_CASE("a timed run resumes with the length that it came to, or finds one") {
  for (const Index pause : {10, 40}) {
    CAPTURE(pause);
    const Scratch folder;
    ClockedCounter task;
    RunOptions options = within_minutes(2, task, folder / "run");
    options.max_steps = pause;
    const std::optional<TimedLength> known = run_training(task, {}, options).state.length;
    CHECK(known.has_value() == (pause == 40));

    options.max_steps = 0;
    options.folder.resumed_from = folder / "run" / RunFolder::checkpoint_name;
    task.now = 0;
    task.step_seconds = 3;
    const RunState state = read_checkpoint(options.folder.resumed_from).run.value();
    const TimedLength length = run_training(task, {}, options, state).state.length.value();
    if (known) CHECK(length == *known);
    if (!known) CHECK(task.now <= 120);
    CHECK(weight_with_length(length, folder / "told") == task.weight);
  }
}

TEST_CASE("a time that is too short still gives weights, and the slowest rank sets the length") {
  const Scratch folder;
  ClockedCounter hurried;
  const RunResult result =
      run_training(hurried, {}, within_minutes(0.05, hurried, folder / "short"));
  CHECK(result.state.step == 3);
  CHECK(weight_with_length(result.state.length.value(), folder / "told") == hurried.weight);

  std::array<ClockedCounter, 2> tasks;
  tasks[1].step_seconds = 2;
  run_ranks(2, [&](ThreadRank& host) {
    ClockedCounter& task = tasks.at(host.rank());
    run_training(task, host, within_minutes(2, task, folder / "ranks"));
  });
  CHECK(tasks[0].steps == tasks[1].steps);
  CHECK(tasks[1].now <= 120);
  CHECK(tasks[1].now >= 112);
}

}  // namespace
}  // namespace encoding::testing
