#include <cmath>

#include "cli/program.hpp"

namespace encoding::testing {
namespace {

const std::string deeplab =
    train + "--model deeplab --aux --base-size 80 --crop-size 64 --epochs 4 --no-val ";

void check_close(const std::vector<double>& got, const std::vector<double>& wanted, double first) {
  REQUIRE(got.size() == wanted.size());
  REQUIRE_FALSE(got.empty());
  for (std::size_t i = 0; i < got.size(); ++i) {
    CHECK(std::abs(got[i] / wanted[i] - 1) < (i == 0 ? first : 5e-3));
  }
}

}  // namespace

TEST_CASE("1 x 6 and 3 x 2 log the same losses, with augmentation and dropout") {
  const Workspace space("18 1 64");
  space.run(deeplab + "--max-steps 3 --batch-size 6 --out one");
  space.run(deeplab + "--max-steps 3 --batch-size 2 --ranks 3 --out three");
  REQUIRE(space.losses("one").size() == 3);
  check_close(space.losses("three"), space.losses("one"), 1e-4);
  CHECK(space.log("three")[0]["lr"] == 0.01 / 16 * 6);
#ifdef ENCODING_WITH_MPI
  const Outcome mpi = space.run("$mpiexec -n 3 " + deeplab + "--max-steps 3 --out mpi --json");
  CHECK(mpi.json()["step"] == 3);
  check_close(space.losses("mpi"), space.losses("one"), 1e-4);
#endif
}

TEST_CASE("resuming on other ranks keeps the global batch and the rate") {
  const Workspace space("18 1 64");
  const std::string start = deeplab + "--batch-size 6 --lr 0.002 ";
  space.run(start + "--max-steps 1 --out one");
  const std::string resume = start + "--max-steps 4 --resume one/checkpoint.safetensors ";
  space.refused(resume + "--ranks 4 --out four", {"global batch of 6", "--ranks"});
  space.run(resume + "--ranks 3 --out three");
  space.run(resume + "--out one");
  const std::vector<double> unbroken = space.losses("one");
  check_close(space.losses("three"), {unbroken.begin() + 1, unbroken.end()}, 1e-4);
  CHECK(space.log("three").back()["lr"] == space.log("one").back()["lr"]);
}

TEST_CASE("a pooled branch needs two images in the global batch, not on each rank") {
  const Workspace space("9 1 40");
  space.refused(train + "--model psp --batch-size 1 --out a", {"--batch-size"});
  space.run(train + "--model psp --batch-size 1 --ranks 2 --lr 0.001 --max-steps 1 --out b");
  CHECK(space.log("b")[0]["lr"] == 0.002);
  space.run(train + "--model psp --batch-size 4 --epochs 1 --no-val --out c");
  CHECK(space.losses("c").size() == 2);
}

TEST_CASE("each image is scored once, on any number of ranks") {
  const std::string eval = "$segment eval --data-root data --json --confusion" + trained_weights();
  const Json one = trained().run(eval).json();
  for (const std::string ranks : {"2", "3", "8"}) {
    CHECK(trained().run(eval + "--ranks " + ranks).json()["confusion"] == one["confusion"]);
  }
}

TEST_CASE("one of several tasks of srun does not train alone") {
  const Workspace space;
  const std::string task = "SLURM_STEP_NUM_TASKS=2 SLURM_NTASKS=2 ";
  space.refused(task + train + "--out run", {"Slurm started 2 tasks", "--mpi=pmix", "--dist-url"});
#ifdef ENCODING_WITH_MPI
  // Open MPI ignores this protocol's variable, and makes a world of one.
  space.refused(task + "PMI_SIZE=2 " + train + "--out run", {"nothing joins them"});
  CHECK_FALSE(fs::exists(space / "run"));
  space.run(task + "$mpiexec -n 2 " + train + "--max-steps 1 --no-val --out run");
#endif
}

#ifdef ENCODING_WITH_MPI
TEST_CASE("MPI ranks that were given different things say so") {
  const Workspace space;
  space.run("$make_shapes other 7 3 40");
  const std::string both = "$mpiexec -n 1 " + train + "--out run : -n 1 " + train + "--out run ";
  space.refused(both + "--lr 0.5", {"ranks differ", "--lr", "0.5"});
  space.refused(both + "--data-root other", {"ranks differ", "data"});
  space.refused("$mpiexec -n 2 " + train + "--ranks 3", {"--ranks is 3"});
  CHECK_FALSE(fs::exists(space / "run"));
}

TEST_CASE("a killed or silent MPI rank ends the others") {
  const Workspace space;
  const std::string rank = "sh -c 'echo $$ > $0; exec \"$@\"' ";
  const std::string endless = train + "--epochs 100000 --checkpoint-steps 100000 --no-val ";
  int signal = SIGKILL;
  std::string flags = "--out run";
  SUBCASE("killed") {}
  SUBCASE("silent") {
    signal = SIGSTOP;
    flags += " --rank-timeout 8";
  }
  Child job(space.path(), "exec $mpiexec -n 1 " + rank + "pid0 " + endless + flags + " : -n 1 " +
                              rank + "pid1 " + endless + flags);
  space.wait_for_a_step("run");
  ::kill(std::stoi(content_of(space / "pid1")), signal);
  const Outcome outcome = job.wait();
  CHECK(outcome.code != 0);
  check_says(outcome, {"rank 1", signal == SIGSTOP ? "--rank-timeout" : "signal 9"});
  for (const char* const file : {"pid0", "pid1"}) {
    // An ended process whose parent is gone may stay listed, but has no command line.
    const pid_t pid = std::stoi(content_of(space / file));
    for (int tries = 0; tries < 500 && !about_process(pid, "cmdline").empty(); ++tries) {
      std::this_thread::sleep_for(std::chrono::milliseconds(10));
    }
    CHECK(about_process(pid, "cmdline").empty());
  }
}
#endif

}  // namespace encoding::testing
