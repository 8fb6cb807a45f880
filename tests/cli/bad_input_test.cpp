#include "cli/program.hpp"

namespace encoding::testing {

TEST_CASE("a wrong call exits with 2 and names the flag") {
  const Workspace space;
  space.refused("$segment", {"train", "predict"});
  space.refused("$segment trian", {"trian"});
  space.refused(train + "--bogus", {"--bogus"});
  space.refused(train + "--model deeplap", {"deeplap", "--model"});
  space.refused(train + "--backbone resnet19", {"resnet19", "--backbone"});
  space.refused(train + "--dataset cocoa", {"cocoa"});
  for (const std::string flag :
       {"--lr nan", "--lr=-1", "--batch-size 0", "--epochs 1.5", "--ranks 0", "--crop-size 0",
        "--precision fp16", "--seed=-1", "--class-weights 1,x", "--class-weights 1,2",
        "--lr-scheduler step", "--warmup-epochs 99", "--ft", "--min-lr 5", "--se-loss",
        "--model-zoo none"}) {
    space.refused(train + flag, {flag.substr(0, flag.find_first_of(" ="))});
  }
  space.refused("$segment eval --data-root data", {"--weights"});
  space.refused(train + "--resume gone.safetensors", {"gone.safetensors"});
  CHECK_FALSE(fs::exists(space / "runs"));
  for (const std::string command : {"train", "eval", "predict", "export", "check"}) {
    CHECK(space.run("$segment " + command + " --help").out.find("Example") != std::string::npos);
  }
}

TEST_CASE("bad data stops a run before step 1") {
  const Workspace space;
  SUBCASE("a label outside the classes") {
    space.put("val/2.png", {40, 40}, 7);
    space.refused(train + "--out run --ranks 2", {"masks/val/2.png", "7", "--ignore-index"});
  }
  SUBCASE("a mask of another size") {
    write_png(space / "data/masks/train/1.png", Mask({20, 20}), voc_palette());
    space.refused(train + "--out run", {"1.png", "40x40", "20x20"});
  }
  SUBCASE("a cut-off image") {
    fs::resize_file(space / "data/images/train/3.png", 200);
    space.refused(train + "--out run", {"3.png", "--skip-bad"});
  }
  SUBCASE("a missing mask") {
    fs::remove(space / "data/masks/train/0.png");
    space.refused(train + "--out run", {"0.png", "--skip-bad"});
  }
  SUBCASE("no labelled pixel") {
    for (int i = 0; i < 6; ++i) space.put(detail::text("train/", i, ".png"), {40, 40}, 255);
    space.refused(train + "--out run", {"--ignore-index"});
  }
  SUBCASE("fewer images than a batch") {
    space.refused(train + "--out run --ranks 2 --batch-size 4", {"8", "6", "--batch-size"});
  }
  CHECK_FALSE(fs::exists(space / "run"));
}

TEST_CASE("an error in a loader's worker ends all ranks") {
  const Workspace space;
  space.put("train/5.png", {40, 40}, 7);
  space.refused(train + "--no-check --ranks 3 --out run", {"rank", "5.png", "7"});
}

TEST_CASE("weights that do not fit are refused, never half loaded") {
  const Workspace space;
  const std::string eval = "$segment eval --data-root data";
  space.refused(eval + trained_weights() + "--backbone resnet34",
                {"--backbone resnet34", "--backbone resnet18", "pretrained.layer1.2.conv1.weight",
                 "[64, 64, 3, 3]"});
  const std::string best = (trained() / "run/model_best.safetensors").string();
  space.refused(train + "--backbone resnet34 --pretrained " + best, {"--backbone", "layer1.2"});
  space.refused(train + "--resume " + best, {"--ft"});

  std::string bytes = content_of(best);
  bytes[bytes.size() / 2] ^= 1;
  write_file(space / "altered.safetensors", bytes);
  space.refused(eval + " --weights altered.safetensors", {"altered.safetensors", "checksum"});
  fs::resize_file(space / "altered.safetensors", bytes.size() / 2);
  space.refused(eval + " --weights altered.safetensors", {"altered.safetensors"});
}

TEST_CASE("running out of memory gives the bytes and the way out") {
  const Workspace space;
  const std::string capped = train + "--memory-limit 320MB --epochs 1 --batch-size 6 ";
  space.expect(1, capped + "--crop-size 1024 --out a", {"bytes", "--batch-size"});

  space.put("val/large.png", {2000, 2000}, 1);
  space.expect(1, capped + "--base-size 2000 --out b", {"bytes", "the image '0'"});
  CHECK(fs::exists(space / "b/checkpoint.safetensors"));
  const std::string predict = "$segment predict data/images/val/large.png --out p" +
                              trained_weights() +
                              "--memory-limit 320MB --output-stride 32 --native-size";
  space.expect(1, predict, {"bytes", "large.png", "--tile"});
  space.run(predict + " --tile 500 --tile-overlap 0");
}

}  // namespace encoding::testing
