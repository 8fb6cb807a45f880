#include <doctest/doctest.h>

#include <map>

#include "encoding/comm/thread_ranks.hpp"
#include "support/refusals.hpp"
#include "support/scratch.hpp"
#include "train/counter_task.hpp"

namespace encoding::testing {
namespace {

std::map<std::string, std::string> files_of(const std::filesystem::path& folder) {
  std::map<std::string, std::string> files;
  for (const auto& entry : std::filesystem::directory_iterator(folder)) {
    files[entry.path().filename()] = entry.is_directory() ? "" : content_of(entry);
  }
  return files;
}

RunResult run_counter(const RunOptions& options, Counter task = {}) {
  return run_training(task, {}, options);
}

Index saved_step(const std::filesystem::path& folder) {
  return read_checkpoint(folder / RunFolder::checkpoint_name).run->step;
}

RunOptions paused_at(Index step, const std::filesystem::path& folder) {
  RunOptions options = five_epochs(folder);
  options.max_steps = step;
  return options;
}

}  // namespace

TEST_CASE("runs that are given no identity do not take each other's folders") {
  const Scratch folder;
  const RunResult first = run_counter(paused_at(2, folder / "a"));
  CHECK(first.state.identity != run_counter(paused_at(2, folder / "b")).state.identity);
  check_mentions(refusal([&] { resume_counter(five_epochs(folder / "b"), folder / "a"); }),
                 {"holds another run"});
  CHECK(resume_counter(five_epochs(folder / "a"), folder / "a").state.identity ==
        first.state.identity);
}

TEST_CASE("a folder goes back to an earlier step only when asked") {
  const Scratch folder;
  run_counter(paused_at(3, folder / "a"));
  resume_counter(five_epochs(folder / "b"), folder / "a");
  const auto before = files_of(folder / "b");
  RunOptions options = paused_at(3, folder / "b");
  check_mentions(refusal([&] { resume_counter(options, folder / "a"); }),
                 {"step 10", "step 3", "`overwrite`"});
  CHECK(files_of(folder / "b") == before);
  options.folder.overwrite = true;
  CHECK(resume_counter(options, folder / "a").best_step == 2);
  CHECK(saved_step(folder / "b") == 3);
  CHECK(best_weight(folder / "b") == 2);
}

TEST_CASE("a run that is overwritten stays whole until the new one has a checkpoint") {
  const Scratch folder;
  RunOptions options = five_epochs(folder / "run");
  options.description.config = "seed = 1\n";
  run_counter(options);
  auto before = files_of(folder / "run");
  options.folder.overwrite = true;
  options.description.config = "seed = 2\n";
  options.validate_every = 0;
  options.checkpoint_every = 3;

  SUBCASE("a failure") {
    for (const Index step : {1, 3}) {
      CHECK_THROWS_AS(run_counter(options, {.infinite_loss_at = step}), Error);
      auto after = files_of(folder / "run");
      after[".encoding-outputs"] = before[".encoding-outputs"];
      CHECK(after == before);
    }
  }
  SUBCASE("a kill") {
    options.interrupted = [&] {
      std::filesystem::copy(folder / "run", folder / "killed",
                            std::filesystem::copy_options::recursive);
      return true;
    };
    run_counter(options);
    CHECK(resume_counter(five_epochs(folder / "killed"), folder / "killed").best_step == 4);
    CHECK(content_of(folder / "killed/log.jsonl") == before["log.jsonl"]);
  }
  SUBCASE("its first checkpoint replaces the best weights too") {
    CHECK_THROWS_AS(run_counter(options, {.infinite_loss_at = 5}), Error);
    CHECK(saved_step(folder / "run") == 3);
    CHECK(best_weight(folder / "run") == 3);
    CHECK_FALSE(exists(folder / "run/.replaced"));
  }
}

TEST_CASE("a run that fails in its first step leaves no folder") {
  const Scratch folder;
  CHECK_THROWS_AS(run_counter(five_epochs(folder / "runs/a"), {.missing_sample_at = 1}),
                  InputError);
  CHECK(files_of(folder.path()).empty());
}

TEST_CASE("a run spares a report, a log and a config that are someone's own") {
  const Scratch folder;
  for (const char* const name : {"report.html", "log.jsonl"}) {
    write_file(folder / "run" / name, "mine\n");
    check_mentions(refusal([&] { run_counter(five_epochs(folder / "run")); }),
                   {name, "`overwrite`"});
    CHECK(std::filesystem::remove(folder / "run" / name));
  }
  RunOptions options = paused_at(2, folder / "run");
  options.description.config = "# saved\n";
  run_counter(options);
  write_file(folder / "run/config.toml", "# saved\nseed = 3\n");
  options.folder.inputs = {folder / "run/config.toml"};
  resume_counter(options, folder / "run");
  CHECK(content_of(folder / "run/config.toml") == "# saved\nseed = 3\n");
  CHECK(content_of(folder / "run/config.used.toml") == "# saved\n");
  options.folder.inputs.clear();
  resume_counter(options, folder / "run");
  CHECK(content_of(folder / "run/config.1.toml") == "# saved\nseed = 3\n");
}

TEST_CASE("a run follows its folder through a rename, and says when it is gone") {
  const Scratch folder;
  RunOptions options = five_epochs(folder / "run");
  Counter task;
  SUBCASE("renamed") {
    options.interrupted = [&] {
      if (task.steps != 3) return false;
      std::filesystem::rename(folder / "run", folder / "old");
      run_counter(paused_at(1, folder / "run"));
      return false;
    };
    CHECK(equivalent(run_training(task, {}, options).folder, folder / "old"));
    CHECK(saved_step(folder / "old") == 10);
    CHECK(saved_step(folder / "run") == 1);
  }
  SUBCASE("deleted") {
    options.interrupted = [&] { return std::filesystem::remove_all(folder / "run") == 0; };
    CHECK_THROWS_WITH(run_training(task, {}, options), doctest::Contains("run is gone"));
    CHECK_FALSE(exists(folder / "run"));
  }
}

TEST_CASE("a log that cannot be read stops a resume") {
  const Scratch folder;
  run_counter(paused_at(3, folder.path()));
  std::filesystem::remove(folder / "log.jsonl");
  std::filesystem::create_symlink("/proc/self/mem", folder / "log.jsonl");  // Reading gives EIO.
  check_mentions(refusal([&] { resume_counter(five_epochs(folder.path()), folder.path()); }),
                 {"log.jsonl", "cannot be read"});
}

TEST_CASE("a sample that one rank cannot load costs no step") {
  const Scratch folder;
  RunOptions options = five_epochs(folder.path());
  options.validate_every = 0;
  for (const int failing : {0, 1}) {
    options.late_loss = options.folder.overwrite = failing == 1;
    const auto body = [&](ThreadRank& world) {
      Counter task{.missing_sample_at = world.rank() == failing ? 6 + failing : -1};
      run_training(task, world, options);
    };
    check_mentions(refusal([&] { run_ranks(2, body); }), {"a is gone", "`resume`"});
    CHECK(saved_step(folder.path()) == 5 + failing);
  }
}

TEST_CASE("the best score counts only under one validation, and with its weights") {
  const Scratch folder;
  RunOptions options = paused_at(4, folder.path());
  options.validation_setting = "crops";
  run_counter(options);
  options.max_steps = 6;
  SUBCASE("unchanged") { CHECK(resume_counter(options, folder.path()).state.best_score == 3); }
  SUBCASE("another setting") {
    options.validation_setting = "whole";
    options.max_steps = 5;
    CHECK(resume_counter(options, folder.path()).best_step == 4);
    options.max_steps = 0;
    const RunResult result = resume_counter(options, folder.path());
    CHECK(result.state.best_score == 2);
    CHECK(result.best_step == 6);
    CHECK(best_weight(folder.path()) == 6);
  }
  SUBCASE("no weights") {
    std::filesystem::remove(folder / RunFolder::best_name);
    CHECK(resume_counter(options, folder.path()).state.best_score == 2);
    CHECK(best_weight(folder.path()) == 6);
  }
}

TEST_CASE("a resumed run keeps its event file, so an open TensorBoard reads on") {
  const Scratch folder;
  run_counter(paused_at(3, folder.path()));
  const auto files = detail::event_files(folder.path());
  const auto length = file_size(files.at(0));
  resume_counter(paused_at(3, folder.path()), folder.path());
  CHECK(detail::event_files(folder.path()) == files);
  CHECK(file_size(files.at(0)) == length);
}

}  // namespace encoding::testing
