#include "cli/program.hpp"

namespace encoding::testing {

TEST_CASE("a paused run, resumed with no other flag, equals an unbroken one bit for bit") {
  const Workspace space("7 2 40");
  std::string flags = "--aux --epochs 2 --seed 5 --rotate 10 --no-align-corners ";
  SUBCASE("SGD") {}
  SUBCASE("AdamW, with a batch left over in each epoch") {
    flags += "--optimizer adamw --batch-size 1 --accumulate 2 --clip-norm 1 --warmup-steps 2 ";
  }
  space.run(train + flags + "--out whole");
  space.run(train + flags + "--out 'in parts é' --max-steps 4", {"paused after step 4"});
  space.run("cd 'in parts é'; $segment train --threads 1 --resume checkpoint.safetensors");
  CHECK(space.losses("whole").size() == 6);
  CHECK(space.log("in parts é") == space.log("whole"));
  for (const std::string file : {"/checkpoint.safetensors", "/model_best.safetensors"}) {
    CHECK(same(space.tensors("in parts é" + file), space.tensors("whole" + file)));
  }
}

TEST_CASE("SIGINT, SIGTERM and a hang-up finish the step and write a checkpoint") {
  const Workspace space;
  const std::string endless = train + "--epochs 100000 --checkpoint-steps 100000 --no-val ";
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) {
    const std::string run = detail::text("run", signal);
    Child child(space.path(),
                "exec env --default-signal=HUP " + endless + "--json --ranks 2 --out " + run);
    space.wait_for_a_step(run);
    child.signal(signal);
    const Outcome stopped = child.wait();
    CHECK(stopped.code == 1);
    check_says(stopped, {"interrupted", "--resume"});
    const std::size_t steps = stopped.json()["step"];
    CHECK(space.losses(run).size() == steps);
    space.run(detail::text(endless, "--ranks 2 --resume ", run, "/checkpoint.safetensors ",
                           "--max-steps ", steps + 1),
              {detail::text("resuming after step ", steps)});
    CHECK(space.losses(run).size() == steps + 1);
  }
}

TEST_CASE("a failed save, a diverging run and a second run all leave the checkpoint alone") {
  const Workspace space;
  const std::string start = train + "--no-val --checkpoint-steps 1000 --out run ";
  space.run(start + "--max-steps 1");
  const std::string before = content_of(space / "run/checkpoint.safetensors");
  const std::string resume = start + "--resume run/checkpoint.safetensors ";
  space.expect(1, "ulimit -f 1000; " + resume + "--max-steps 2",
               {"checkpoint.safetensors", "File too large"});
  space.expect(1, resume + "--lr 1e9", {"not finite", "step", "--lr", "step 1 is kept"});
  space.refused(start, {"holds another run", "--resume", "--overwrite"});
  space.refused(start + "--resume '" + (trained() / "run/checkpoint.safetensors").string() + "'",
                {"holds another run"});
  CHECK((content_of(space / "run/checkpoint.safetensors") == before));
  CHECK(std::distance(fs::directory_iterator(space / "run"), {}) == 7);

  space.run(resume + "--max-steps 2");
  CHECK(space.losses("run").size() == 2);
  space.run(start + "--max-steps 1 --overwrite");
  CHECK(space.losses("run").size() == 1);
}

TEST_CASE("a run outlives its terminal") {
  const Workspace space;
  const std::string run = train + "--iters 3 --out ";
  space.run(run + "open");
  space.run(run + "closed <&- >&- 2>&-");
  space.run(run + "piped 2>&1 | sed '/the report is/q'");
  CHECK(space.log("closed") == space.log("open"));
  CHECK(space.log("piped") == space.log("open"));
}

TEST_CASE("a run never replaces the weights that it starts from, nor writes into its data") {
  const Workspace space;
  space.run(train + "--iters 1 --out run");
  space.refused(train + "--weights run/model_best.safetensors --out run --overwrite",
                {"model_best.safetensors", "an input"});
  space.refused(train + "--out data/masks/train/run --overwrite", {"part of the data set"});
  CHECK_FALSE(exists(space / "data/masks/train/run"));
}

TEST_CASE("paths of any bytes survive a resume and a config, and stay out of the best weights") {
  const Workspace space;
  const std::string name =
      "priv\xE9"
      "e \x7F%41";
  fs::rename(space / "data", space / name);
  space.run(train + "--data-root '" + name + "' --iters 3 --max-steps 2 --out run");
  space.check_config_repeats("$segment", "run");
  space.run("$segment train --resume run/checkpoint.safetensors --no-val",
            {"finished after step 3; the weights, of step 3, are run/model_best"});
  for (const auto& [key, value] : read_safetensors(space / "run/model_best.safetensors").metadata) {
    CHECK_MESSAGE(value.find(space.path().string()) == std::string::npos, key);
  }
}

TEST_CASE("another validation set or scale starts the best score anew") {
  const Workspace space;
  space.run(train + "--iters 9 --val-steps 1 --max-steps 1 --out run");
  const std::string resume = "$segment train --resume run/checkpoint.safetensors --json ";
  CHECK(space.run(resume + "--max-steps 2").err.find("notice") == std::string::npos);
  space.put("val/more.png", {40, 40}, 3);
  CHECK(space.run(resume + "--max-steps 3", {"starts anew"}).json()["best_step"] == 3);
  CHECK(space.run(resume + "--max-steps 4 --base-size 24", {"starts anew"}).json()["best_step"] ==
        4);
}

}  // namespace encoding::testing
