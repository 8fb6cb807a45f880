#include <doctest/doctest.h>

#include <sstream>

#include "support/refusals.hpp"
#include "support/scratch.hpp"
#include "train/tiny_run.hpp"

namespace encoding::testing {
namespace {

const std::filesystem::path format_1_run = ENCODING_TESTS_DIR "/train/format_1_run";

std::vector<double> logged_losses(const std::filesystem::path& log) {
  std::istringstream lines(content_of(log));
  std::vector<double> losses;
  for (std::string line; std::getline(lines, line);) {
    const auto json = nlohmann::json::parse(line);
    if (json.contains("loss")) losses.push_back(json["loss"]);
  }
  return losses;
}

RunResult resume_tiny_run(const std::filesystem::path& from, const std::filesystem::path& out) {
  RunOptions options = TinyRun::options(out);
  options.folder.resumed_from = from / RunFolder::checkpoint_name;
  const Checkpoint checkpoint = read_checkpoint(options.folder.resumed_from);
  TinyRun task;
  task.load(checkpoint);
  return run_training(task, {}, options, *checkpoint.run);
}

}  // namespace

TEST_CASE("a run that was paused in format 1 ends as it would have then") {
  const Scratch folder;
  std::filesystem::copy(format_1_run / "paused", folder / "run");
  std::filesystem::copy(format_1_run / "paused", folder / "other");
  check_mentions(refusal([&] { resume_tiny_run(folder / "run", folder / "other"); }),
                 {"holds another run"});

  const RunResult result = resume_tiny_run(folder / "run", folder / "run");
  CHECK(result.best_step == 2);
  CHECK(result.state.best_score == 0.5);
  CHECK_FALSE(result.state.identity.empty());
  CHECK(content_of(folder / "run/log.jsonl")
            .starts_with(content_of(format_1_run / "paused/log.jsonl")));
  const std::vector<double> wanted = logged_losses(format_1_run / "whole/log.jsonl");
  const std::vector<double> losses = logged_losses(folder / "run/log.jsonl");
  REQUIRE(losses.size() == 10);
  for (std::size_t i = 0; i < losses.size(); ++i) {
    CHECK(losses[i] == doctest::Approx(wanted.at(i)).epsilon(1e-5));
  }
  CHECK(read_weights(folder / "run/model_best.safetensors").state.at(0).values ==
        read_weights(format_1_run / "paused/model_best.safetensors").state.at(0).values);
  CHECK(resume_tiny_run(folder / "run", folder / "run").best_step == 2);
}

TEST_CASE("weights in format 1 get the scale that they were trained at") {
  Metadata metadata = read_weights(format_1_run / "paused/model_best.safetensors").metadata;
  REQUIRE(metadata["encoding.format"] == "1");
  const auto scale = [&] { return segmenter_card_in("m", metadata)->scale; };
  CHECK(scale() == InputScale{{48, 48}});
  metadata["encoding.flags"] = R"({"--pipeline":["mmseg"],"--img-scale":["300x200"]})";
  CHECK(scale() == InputScale{{200, 300}, Filter::opencv});
  std::string& card = metadata["encoding.segmenter"];
  card.replace(card.find("folder"), 6, "citys");
  CHECK_FALSE(scale().resizes());
}

}  // namespace encoding::testing
