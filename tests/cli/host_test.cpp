#include <sched.h>

#include "cli/program.hpp"

namespace encoding::testing {

TEST_CASE("training ends when OpenMP is told to give fewer threads") {
  const Workspace space;
  const std::string steps = train + "--max-steps 2 --no-val ";
  space.run(steps + "--out free");
  space.run("OMP_THREAD_LIMIT=1 timeout -s KILL 600 " + steps + "--threads 2 --out limited");
  CHECK(space.losses("limited") == space.losses("free"));
  space.run("OMP_DYNAMIC=true timeout -s KILL 600 " + steps + "--threads 8 --out dynamic");
  CHECK(space.losses("dynamic").at(0) == doctest::Approx(space.losses("free").at(0)).epsilon(1e-4));
}

TEST_CASE("under OMP_PROC_BIND, ranks and loaders may use all allowed cores") {
  cpu_set_t allowed{};
  ::sched_getaffinity(0, sizeof allowed, &allowed);
  for (const int ranks : {1, 2}) {
    const Workspace space;
    const Child child(space.path(),
                      detail::text("echo $$ >pid; export OMP_PROC_BIND=spread; exec ", train,
                                   "--workers 1 --epochs 9999 --no-val --checkpoint-steps 99999 "
                                   "--out run --ranks ",
                                   ranks));
    space.wait_for_a_step("run");
    const std::string pid = detail::text(std::stoi(content_of(space / "pid")));
    int spread = 0;
    for (const auto& task : fs::directory_iterator("/proc/" + pid + "/task")) {
      cpu_set_t cores{};
      ::sched_getaffinity(std::stoi(task.path().filename()), sizeof cores, &cores);
      spread += int{CPU_EQUAL(&cores, &allowed)};
    }
    CHECK(spread >= (ranks == 1 ? 1 : 2 * ranks));
  }
}

}  // namespace encoding::testing
