#include "encoding/train/run.hpp"

#include <doctest/doctest.h>

#include <cmath>
#include <cstring>
#include <protozero/pbf_reader.hpp>
#include <sstream>

#include "encoding/comm/thread_ranks.hpp"
#include "encoding/inference/segmenter_card_file.hpp"
#include "support/scratch.hpp"
#include "train/counter_task.hpp"

namespace encoding::testing {
namespace {

std::string untimed_log(const std::filesystem::path& folder) {
  std::istringstream lines(content_of(folder / "log.jsonl"));
  std::string all;
  for (std::string line; std::getline(lines, line);) all += line.substr(0, line.find("seconds"));
  return all;
}

/// A line of step, tag and value for each scalar in the folder's event files, but for the times.
std::string untimed_events(const std::filesystem::path& folder) {
  std::string all;
  for (const auto& entry : std::filesystem::directory_iterator(folder)) {
    if (!entry.path().filename().string().starts_with("events.out.tfevents.")) continue;
    const std::string bytes = content_of(entry);
    for (std::size_t at = 0, length = 0; at < bytes.size(); at += length + 16) {
      std::memcpy(&length, &bytes[at], 8);
      protozero::pbf_reader event(&bytes.at(at + 12), length);
      if (!event.next(2)) continue;
      const Index step = event.get_int64();
      REQUIRE(event.next(5));
      for (protozero::pbf_reader summary = event.get_message(); summary.next(1);) {
        protozero::pbf_reader value = summary.get_message();
        REQUIRE(value.next(1));
        const std::string tag = value.get_string();
        REQUIRE(value.next(2));
        if (!tag.ends_with("seconds")) {
          all += detail::text(step, ' ', tag, ' ', value.get_float(), '\n');
        }
      }
    }
  }
  return all;
}

/// A report's charts before that of the times, and its validation.
std::string untimed_report(const std::filesystem::path& folder) {
  const std::string page = content_of(folder / RunFolder::report_name);
  const std::size_t charts = page.find("<div class=cards>");
  return page.substr(charts, page.find("Seconds a step") - charts) +
         page.substr(page.find("<section"));
}

bool report_has(const std::filesystem::path& folder, const char* words) {
  return content_of(folder / RunFolder::report_name).find(words) != std::string::npos;
}

}  // namespace

TEST_CASE("schedules give their formulas' rates") {
  Schedule rate{.base = 0.1, .steps = 110, .warmup_steps = 10};
  CHECK(rate(0) == 0);
  CHECK(rate(5) == doctest::Approx(0.05));
  CHECK(rate(10) == doctest::Approx(0.1));
  CHECK(rate(60) == doctest::Approx(0.0535887));
  rate.minimum = 0.02;
  rate.decay = RateDecay::cosine;
  CHECK(rate(60) == doctest::Approx(0.06));
  CHECK(rate(110) == doctest::Approx(0.02));
  rate = {.decay = RateDecay::step, .base = 1, .steps = 100, .period = 30};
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
  CHECK(untimed_events(folder / "whole")
            .starts_with("1 train/loss 1\n1 train/lr 1\n2 train/loss 0.5\n2 train/lr 1\n"
                         "2 val/score 1\n3 train/loss"));
  CHECK(report_has(folder / "whole", "Step 10 of 10, finished; best score 3.0000"));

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
        task.infinite_loss_at = max_of<Index>(stop + 1, 3);
        CHECK_THROWS_AS(run_training(task, {}, options, {"id"}), Error);
        CHECK(report_has(path, "failed (the loss is not finite"));
        std::ofstream(path / "log.jsonl", std::ios::app) << R"({"step":)";
      } else {
        CHECK(run_training(task, {}, options, {"id"}).end ==
              (way == 0 ? RunEnd::paused : RunEnd::interrupted));
      }
      CHECK(resume_counter(five_epochs(path), path).state == wanted.state);
      CHECK(untimed_log(path) == untimed_log(folder / "whole"));
      CHECK(untimed_events(path) == untimed_events(folder / "whole"));
      CHECK(untimed_report(path) == untimed_report(folder / "whole"));
      CHECK(best_weight(path) == 4);
    }
  }
}

TEST_CASE("a resumed report keeps its validation, unless that is past the checkpoint") {
  const Scratch folder;
  RunOptions options = five_epochs(folder / "run");
  options.max_steps = 3;
  Counter task;
  run_training(task, {}, options, {"id"});
  std::filesystem::copy(folder / "run", folder / "early");
  resume_counter(options, folder / "run");
  CHECK(report_has(folder / "run", "page of 2"));

  resume_counter(five_epochs(folder / "run"), folder / "run");
  CHECK(report_has(folder / "run", "page of 10"));
  options.folder.overwrite = true;
  resume_counter(options, folder / "early");
  CHECK(untimed_report(folder / "run") == untimed_report(folder / "early"));
  CHECK(untimed_events(folder / "run") == untimed_events(folder / "early"));

  std::filesystem::remove(folder / "early/.validation.json");
  resume_counter(five_epochs(folder / "run"), folder / "early");
  options.validate_every = 0;
  options.max_steps = 0;
  for (const char* const from : {"early", "run"}) {
    resume_counter(options, folder / from);
    CHECK_FALSE(report_has(folder / "run", "page of"));
  }
}

TEST_CASE("a log of a newer format is left as it is") {
  const Scratch folder;
  Counter task;
  run_training(task, {}, five_epochs(folder.path()), {"id"});
  const std::string newer = "{\"step\":11,\"format\":2}\n";
  write_file(folder / "log.jsonl", newer);
  CHECK_THROWS_WITH(resume_counter(five_epochs(folder.path()), folder.path()),
                    doctest::Contains("format version 2"));
  CHECK(content_of(folder / "log.jsonl") == newer);
}

TEST_CASE("a run goes on without its report, and spares a config that is not its own") {
  const Scratch folder;
  RunOptions options = five_epochs(folder.path());
  std::filesystem::create_directory(folder / RunFolder::report_name);
  write_file(folder / "config.toml", "# mine\n");
  options.description.config = "# saved\nseed = 2\n";
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> out(
      std::fopen((folder / "said").c_str(), "w"), std::fclose);
  options.out = out.get();
  Counter task;
  CHECK(run_training(task, {}, options, {"id"}).end == RunEnd::finished);
  const std::string said = content_of(folder / "said");
  CHECK(said.find("notice: the run goes on") != std::string::npos);
  CHECK(said.find("notice") == said.rfind("notice"));

  resume_counter(options, folder.path());
  CHECK(content_of(folder / "config.toml") == options.description.config);
  CHECK(content_of(folder / "config.1.toml") == "# mine\n");
  CHECK_FALSE(exists(folder / "config.2.toml"));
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
                      doctest::Contains("step 4, on the samples image0, image1; lower `lr`"));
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
  CHECK(content_of(folder / "log.1.jsonl") == "{\"step\":1,\"format\":1}\n");
  CHECK_THROWS_AS(run_training(task, {}, five_epochs(folder.path()), {"three"}), InputError);
}

TEST_CASE("weights carry their card, and a newer format is refused") {
  SegmenterCard card{.spec = {.backbone = "resnet18", .classes = 2, .aux = true}, .crop = {5, 7}};
  card.number_classes();
  card.class_names[1] = "道路 \"wet\"";
  Metadata metadata = to_metadata(card);
  CHECK((segmenter_card_in("m", metadata) == card));
  CHECK_FALSE(segmenter_card_in("m", {}).has_value());
  card.class_names.pop_back();
  CHECK_THROWS_WITH(segmenter_card_in("m", to_metadata(card)), doctest::Contains("m is damaged"));
  metadata["encoding.format"] = "3";
  CHECK_THROWS_WITH(segmenter_card_in("m", metadata), doctest::Contains("format version 3"));
}

}  // namespace encoding::testing
