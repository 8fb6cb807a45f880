#include "encoding/train/run.hpp"

#include <doctest/doctest.h>

#include <cmath>
#include <sstream>

#include "encoding/comm/thread_ranks.hpp"
#include "encoding/train/model_card_file.hpp"
#include "support/scratch.hpp"

namespace encoding::testing {
namespace {

/// One weight that adds up the rates, and scripted scores. It is no segmentation task.
struct Counter {
  float weight = 0;
  Index steps = 0;
  std::vector<double> scores{1, 3, 2, 2, 2};  ///< after steps 2, 4, ...
  Index infinite_loss_at = -1;
  Index infinite_weight_at = -1;
  Index interrupt_validation_at = -1;
  std::string sample = "a";

  [[nodiscard]] std::vector<std::string> feed() const { return {sample}; }
  std::function<double()> step(Index step, double rate) {
    steps = step + 1;
    weight += steps == infinite_weight_at ? NAN : static_cast<float>(rate);
    return [loss = steps == infinite_loss_at ? HUGE_VAL : 1.0 / static_cast<double>(steps)] {
      return loss;
    };
  }
  [[nodiscard]] std::optional<Validation> validate() const {
    if (steps == interrupt_validation_at) return std::nullopt;
    const double score = scores.at(steps / 2 - 1);
    return Validation{score, {{"score", score}}, "scored"};
  }
  [[nodiscard]] LazyStateDict weights() const {
    return {{"weight", {1}, [this] { return std::vector{weight}; }}};
  }
  static Metadata metadata() { return {{"task", "counter"}}; }
  static LazyStateDict optimizer_state() {
    return {{"weight", {1}, [] { return std::vector{7.0F}; }}};
  }
};

RunOptions five_epochs(const std::filesystem::path& folder) {
  return {.folder = {folder},
          .schedule = {.base = 1, .steps = 10, .power = 0},
          .steps_per_epoch = 2,
          .validate_every = 2,
          .out = nullptr};
}

RunResult resume_counter(RunOptions options, const std::filesystem::path& from) {
  options.folder.resumed_from = from / RunFolder::checkpoint_name;
  const Checkpoint checkpoint = read_checkpoint(options.folder.resumed_from);
  Counter task{checkpoint.weights.state.at(0).values.at(0), checkpoint.run->step};
  return run_training(task, {}, options, *checkpoint.run);
}

std::string untimed_log(const std::filesystem::path& folder) {
  std::istringstream lines(content_of(folder / "log.jsonl"));
  std::string all;
  for (std::string line; std::getline(lines, line);) all += line.substr(0, line.find("seconds"));
  return all;
}

float best_weight(const std::filesystem::path& folder) {
  return read_weights(folder / RunFolder::best_name).state.at(0).values.at(0);
}

}  // namespace

TEST_CASE("schedules give their formulas' rates") {
  Schedule rate{.base = 0.1, .steps = 110, .warmup_steps = 10};
  CHECK(rate(0) == 0);
  CHECK(rate(5) == doctest::Approx(0.05));
  CHECK(rate(10) == doctest::Approx(0.1));
  CHECK(rate(60) == doctest::Approx(0.0535887));
  rate.minimum = 0.02;
  rate.decay = Decay::cosine;
  CHECK(rate(60) == doctest::Approx(0.06));
  CHECK(rate(110) == doctest::Approx(0.02));
  rate = {.decay = Decay::step, .base = 1, .steps = 100, .period = 30};
  CHECK(rate(29) == 1);
  CHECK(rate(60) == doctest::Approx(0.01));
}

TEST_CASE("a run that is broken off anywhere ends as an unbroken one") {
  const Scratch folder;
  Counter unbroken;
  const RunResult wanted = run_training(unbroken, {}, five_epochs(folder / "whole"), {"id"});
  CHECK(wanted.end == RunEnd::finished);
  CHECK(wanted.state.best_score == 3);
  CHECK(best_weight(folder / "whole") == 4);

  for (Index stop = 1; stop < 10; ++stop) {
    for (int way = 0; way < 4; ++way) {
      const auto path = folder / detail::text(stop, '-', way);
      RunOptions options = five_epochs(path);
      options.late_loss = stop % 3 == 0;
      Counter task;
      if (way == 0) options.max_steps = stop;
      if (way == 1) options.interrupted = [&] { return task.steps == stop; };
      if (way == 2) task.interrupt_validation_at = round_up(stop, Index{2});
      if (way == 3) {  // A crash, which leaves steps and half a line past the checkpoint.
        task.infinite_loss_at = greater<Index>(stop + 1, 3);
        CHECK_THROWS_AS(run_training(task, {}, options, {"id"}), Error);
        std::ofstream(path / "log.jsonl", std::ios::app) << R"({"step":)";
      } else {
        CHECK(run_training(task, {}, options, {"id"}).end ==
              (way == 0 ? RunEnd::paused : RunEnd::interrupted));
      }
      CHECK(resume_counter(five_epochs(path), path).state == wanted.state);
      CHECK(untimed_log(path) == untimed_log(folder / "whole"));
      CHECK(best_weight(path) == 4);
    }
  }
}

TEST_CASE("patience ends a run, and a run that moves takes its best weights along") {
  const Scratch folder;
  RunOptions options = five_epochs(folder / "first");
  options.patience = 2;
  Counter task;
  const RunResult result = run_training(task, {}, options, {"id"});
  CHECK(result.end == RunEnd::stopped_early);
  CHECK(result.state.step == 8);
  CHECK(resume_counter(five_epochs(folder / "second"), folder / "first").end == RunEnd::finished);
  CHECK(best_weight(folder / "second") == 4);
}

TEST_CASE("what is not finite never replaces a checkpoint") {
  const Scratch folder;
  RunOptions options = five_epochs(folder.path());
  options.validate_every = 0;
  SUBCASE("a loss names its step and every rank's samples") {
    options.checkpoint_minutes = 1e-12;
    const auto body = [&](ThreadRank& world) {
      Counter task{.infinite_loss_at = 4, .sample = detail::text("image", world.rank())};
      run_training(task, world, options);
    };
    CHECK_THROWS_WITH(run_ranks(2, body),
                      doctest::Contains("step 4, on the samples image0, image1; lower --lr"));
  }
  SUBCASE("a weight") {
    options.checkpoint_every = 3;
    Counter task{.infinite_weight_at = 6};
    CHECK_THROWS_WITH(run_training(task, {}, options), doctest::Contains("weight is not finite"));
  }
  const Checkpoint kept = read_checkpoint(folder / RunFolder::checkpoint_name);
  CHECK(kept.run->step == 3);
  CHECK(kept.weights.state.at(0).values == std::vector{3.0F});
  CHECK(kept.optimizer.at(0).values == std::vector{7.0F});
}

TEST_CASE("a folder serves one run") {
  const Scratch folder;
  {
    RunFolder live({folder.path()}, {"one"});
    live.append({{"step", 1}});
    CHECK_THROWS_WITH(RunFolder({folder.path(), {}, true}, {"two"}), doctest::Contains("writing"));
  }
  Counter task;
  run_training(task, {}, five_epochs(folder.path()), {"two"});
  CHECK(content_of(folder / "log.1.jsonl") == "{\"step\":1}\n");
  CHECK_THROWS_AS(run_training(task, {}, five_epochs(folder.path()), {"three"}), InputError);
}

TEST_CASE("weights carry their card, and a newer format is refused") {
  ModelCard card{.spec = {.backbone = "resnet18", .classes = 2, .aux = true}, .crop = {5, 7}};
  card.number_classes();
  card.class_names[1] = "道路 \"wet\"";
  Metadata metadata = to_metadata(card);
  CHECK((model_card_in("m", metadata) == card));
  CHECK_FALSE(model_card_in("m", {}).has_value());
  card.class_names.pop_back();
  CHECK_THROWS_WITH(model_card_in("m", to_metadata(card)), doctest::Contains("m is damaged"));
  metadata["encoding.format"] = "2";
  CHECK_THROWS_WITH(model_card_in("m", metadata), doctest::Contains("format version 2"));
}

}  // namespace encoding::testing
