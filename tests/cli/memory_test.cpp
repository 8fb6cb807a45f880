#include "cli/program.hpp"

namespace encoding::testing {
namespace {

void check_flat(const Outcome& brief, const Outcome& lengthy) {
  MESSAGE("peak kB: ", brief.peak_kilobytes, ", then ", lengthy.peak_kilobytes);
  CHECK(lengthy.peak_kilobytes > 50'000);  // The weights alone take that.
  CHECK(lengthy.peak_kilobytes < 1.1 * static_cast<double>(brief.peak_kilobytes));
}

}  // namespace

TEST_SUITE("full") {
  TEST_CASE("peak memory is the same for 5 epochs and for 50, of 2,000 steps") {
    const Workspace space("80 4 32");
    const std::string run = "exec " + train +
                            "--output-stride 32 --freeze-backbone --val-epochs 5 "
                            "--checkpoint-steps 200 --overwrite --out run --epochs ";
    const Outcome brief = space.run(run + "5");
    check_flat(brief, space.run(run + "50"));
    CHECK(space.losses("run").size() == 2000);
  }

  TEST_CASE("peak memory is the same for 200 validation images and for 2,000, of 1,024 sizes") {
    const Workspace few("1 200 16 32");
    const Workspace many("1 2000 16 32");
    const std::string eval =
        "exec $segment eval --data-root data --output-stride 32" + trained_weights();
    check_flat(few.run(eval), many.run(eval));
  }
}

}  // namespace encoding::testing
