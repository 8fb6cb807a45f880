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

TEST_CASE("SIGINT and SIGTERM finish the step and write a checkpoint") {
  const Workspace space;
  const std::string endless = train + "--epochs 100000 --checkpoint-steps 100000 --no-val ";
  for (const int signal : {SIGINT, SIGTERM}) {
    const std::string run = detail::text("run", signal);
    Child child(space.path(), "exec " + endless + "--json --ranks 2 --out " + run);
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
  CHECK(std::distance(fs::directory_iterator(space / "run"), {}) == 6);

  space.run(resume + "--max-steps 2");
  CHECK(space.losses("run").size() == 2);
  space.run(start + "--max-steps 1 --overwrite");
  CHECK(space.losses("run").size() == 1);
}

}  // namespace encoding::testing
