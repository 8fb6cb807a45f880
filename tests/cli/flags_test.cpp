#include "cli/program.hpp"

namespace encoding::testing {

TEST_CASE("numbers in flags are decimal and finite") {
  const Workspace space;
  space.run(train + "--epochs 010 --max-steps 01 --no-val --out run", {"30 in all"});
  for (const std::string flag : {"--rotate nan", "--hflip nan", "--lr inf", "--epochs 0x10",
                                 "--lr 0x1p-4", "--seed -1", "--crop-size 3000000000"}) {
    space.refused(train + flag, {flag.substr(0, flag.find(' ')), flag.substr(flag.find(' ') + 1)});
  }
  space.refused(train + "--pipeline mmseg --ratio-range 1 nan", {"--ratio-range", "nan"});
}

TEST_CASE("a flag that cannot act says so, in the call that gives it") {
  const Workspace space;
  space.run(train +
                "--max-steps 1 --no-val --out run --lr-step 1 --aux-weight 1 --val-steps 2 "
                "--ohem-threshold 0.5 --autotune --checkname x",
            {"--lr-step has no effect", "--aux-weight has no", "--val-steps has no",
             "--ohem-threshold has no", "--autotune has no", "--checkname has no"});
  const std::string resume = "$segment train --resume run/checkpoint.safetensors --no-val ";
  CHECK(space.run(resume + "--max-steps 2").err.find("notice") == std::string::npos);
  space.run(resume + "--max-steps 2 --pretrained absent.pth --batch-size 3",
            {"--pretrained has no effect", "--batch-size has no effect"});
  space.run("$segment eval --data-root data --crop-size 8 --acc-bn-batches 1" + trained_weights(),
            {"--crop-size has no effect", "--acc-bn-batches has no effect"});
}

TEST_CASE("a printed command can be pasted, and names cannot control the terminal") {
  const Workspace space;
  for (const std::string folder : {R"("it's \$(a) b")", R"sh("$(printf 'a\033[2Jb')")sh"}) {
    const std::string said = space.run(train + "--max-steps 1 --no-val --out " + folder).err;
    CHECK(said.find('\x1b') == std::string::npos);
    write_file(space / "paste.sh",
               "\"$1\" train --max-steps 1 " + said.substr(said.rfind("--resume")));
    space.run("bash paste.sh $segment", {"resuming after step 1"});
  }
}

}  // namespace encoding::testing
