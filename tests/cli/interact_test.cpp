#include <doctest/doctest.h>

#include <fstream>
#include <string>
#include <vector>

#include "cli/program.hpp"
#include "encoding/io/export_weights.hpp"
#include "encoding/io/mask_file.hpp"

namespace encoding::testing {
namespace {

const std::string train_fbrs =
    "$interact train --data-root data --threads 1 --backbone resnet18 --output-stride 16 "
    "--width 16 --crop-size 40x32 --epochs 3 ";
const std::string fbrs_weights =
    " --weights run/model_best.safetensors --threads 1 --zoom-size 32 ";

/// A workspace with a finished run in `run`.
const Workspace& trained_fbrs() {
  static const Workspace space("8 3 40");
  if (!fs::exists(space / "run")) space.run(train_fbrs + "--batch-size 4 --workers 0 --out run");
  return space;
}

TEST_CASE("interact: a run is the same on two ranks with workers, and when resumed") {
  const Workspace& space = trained_fbrs();
  const std::vector<Json> steps = space.log("run", "step");
  REQUIRE(steps.size() == 6);
  CHECK(steps[4]["lr"].get<double>() * 1e5 == doctest::Approx(5));
  CHECK(steps[5]["lr"].get<double>() * 1e5 == doctest::Approx(0.5));
  CHECK(space.log("run", "iou").size() == 3);

  space.run(train_fbrs + "--batch-size 2 --ranks 2 --workers 4 --max-steps 2 --out two");
  for (const int step : {0, 1}) {
    CHECK(space.losses("two").at(step) == doctest::Approx(space.losses("run")[step]).epsilon(1e-3));
  }
  space.run(train_fbrs + "--batch-size 4 --max-steps 3 --out paused");
  space.run("$interact train --resume paused/checkpoint.safetensors --threads 1");
  CHECK(space.log("paused") == space.log("run"));
  space.check_config_repeats("$interact", "paused");
  CHECK(space.report_shows("paused", "<h1>f-BRS on resnet18</h1>"));
}

TEST_CASE("interact: masks are found and read as the flags say") {
  const Workspace space("4 2 40");
  fs::rename(space / "data/masks", space / "data/drawn");
  space.run(train_fbrs + "--mask-dir drawn --no-check --batch-size 2 --max-steps 2 --out run",
            {"image 2/2"});
  space.refused(train_fbrs + "--mask-dir drawn --ignore-index 70000", {"--ignore-index"});
}

TEST_CASE("interact: eval gives the same scores on any ranks") {
  const Workspace& space = trained_fbrs();
  const std::string eval = "$interact eval --data-root data --max-clicks 3 --json" + fbrs_weights;
  Json one = space.run(eval).json();
  Json two = space.run(eval + "--ranks 2").json();
  CHECK(one["seconds_per_click"] > 0);
  CHECK((one["noc85"] >= 1 && one["noc85"] <= one["noc90"] && one["noc90"] <= 3));
  CHECK(one["iou"].size() == 3);
  one["seconds_per_click"] = two["seconds_per_click"] = 0;
  CHECK(one == two);
}

TEST_CASE("interact: predict's mask follows its logits where nothing refines them") {
  const Workspace& space = trained_fbrs();
  space.put("odd.png", {33, 47}, 1);
  const std::string predict = "$interact predict data/images/odd.png --out mask.png" + fbrs_weights;
  const std::string clicks = "--click 46,32 --negative 3,4.5 --click 20,10 ";
  const Json result =
      space
          .run(predict + clicks +
               "--logits odd.npy --mode NoBRS --no-flip --zoom-size 0 --threshold 0.5 --json")
          .json();
  const Mask mask = read_mask(space / "mask.png");
  REQUIRE(mask.size == Size{33, 47});
  const std::string file = content_of(space / "odd.npy");
  CHECK(file.find("(33, 47, )") != std::string::npos);
  std::vector<float> logits(mask.values.size());
  file.copy(reinterpret_cast<char*>(logits.data()), 4 * logits.size(),
            file.size() - 4 * logits.size());
  CHECK(std::ranges::equal(logits, mask.values, [](float logit, int label) {
    return std::abs(logit) < 1e-6 || (logit > 0) == (label == 1);
  }));
  CHECK(result["pixels"] == std::ranges::count(mask.values, 1));

  for (const char* const mode : {"f-brs-a", "f-brs-c", "rgb-brs", "distmap-brs"}) {
    space.run(predict + clicks + "--mode " + mode, {"wrote mask.png"});
  }
  space.refused(predict + "--click 47,3", {"odd.png", "47,3", "47x33"});
  space.refused(predict + "--click 3,3 --negative -1,3", {"-1,3", "47x33"});
  space.refused(predict + "--click 3", {"--click", "X,Y"});
  space.refused(predict + clicks + "--backbone resnet34",
                {"is not for f-BRS with --backbone resnet34"});
  space.refused(predict + clicks + "--out data/images/odd.png", {"an input"});
}

TEST_CASE("interact: predict replaces only its own unedited files") {
  const Workspace& space = trained_fbrs();
  const std::string predict = "$interact predict data/images/val/0.png --click 3,3" + fbrs_weights;
  for (int call = 0; call < 2; ++call) space.run(predict + "--out own.png --logits own.npy");
  fs::copy_file(space / "data/masks/val/0.png", space / "truth.png");
  space.refused(predict + "--out truth.png --logits more.npy", {"truth.png", "--overwrite"});
  CHECK(content_of(space / "truth.png") == content_of(space / "data/masks/val/0.png"));
  CHECK_FALSE(fs::exists(space / "more.npy"));
  space.refused(predict + "--logits truth.png", {"truth.png", "--overwrite"});
  space.run(predict + "--out truth.png --overwrite");
  CHECK(content_of(space / "truth.png") == content_of(space / "own.png"));
  space.refused(predict + "--logits run/model_best.safetensors --overwrite", {"an input"});
  space.refused(predict + "--out both.png --logits ./both.png", {"both.png", "two names"});
}

TEST_CASE("interact: eval takes the split and the label reading from the weights") {
  const Workspace space(Workspace::Empty{});
  std::ofstream(space / "map.txt") << "7 1\n";
  for (int i = 0; i < 10; ++i) space.put(detail::text(i, ".png"), {8, 8}, 7);
  space.run(train_fbrs +
            "--val-fraction 0.3 --label-map map.txt --batch-size 2 --max-steps 1 "
            "--no-val --out run");
  const std::string eval = "$interact eval --data-root data --max-clicks 2 --json" + fbrs_weights;
  const Index held_out = space.run(eval).json()["objects"];
  const Index trained_on = space.run(eval + "--split train").json()["objects"];
  CHECK(held_out + trained_on == 10);
  CHECK(space.report_shows("run", detail::text(trained_on, " images")));
  space.refused(eval + "--val-fraction 0.6", {"--val-fraction", "0.3"});
  space.put("0.png", {8, 8}, 9);
  space.put("9.png", {8, 8}, 9);
  space.refused(eval + "--split trainval", {"9"});
}

TEST_CASE("interact: an exported .pth reads back the same, and a foreign one is assumed for") {
  const Workspace& space = trained_fbrs();
  const Weights weights = read_safetensors(space / "run/model_best.safetensors");
  export_weights(space / "own.pth", weights.state, weights.metadata);
  export_weights(space / "foreign.pth", weights.state);
  const auto logits = [&](const std::string& flags, const std::string& assumed) {
    const Outcome outcome = space.run(
        "$interact predict data/images/val/0.png --click 3,3 --logits pth.npy --threads 1 " +
        flags);
    CHECK((outcome.err.find("assumed") == std::string::npos) == assumed.empty());
    check_says(outcome, {assumed});
    return content_of(space / "pth.npy");
  };
  const std::string wanted = logits("--weights run/model_best.safetensors", "");
  CHECK(logits("--weights own.pth", "") == wanted);
  CHECK(logits("--weights foreign.pth", "output stride 8 (--output-stride)") != wanted);
  CHECK(logits("--weights foreign.pth --output-stride 16", "normalisation") == wanted);
}

TEST_CASE("interact: idle flags and a picture that is too large are named") {
  const Workspace& space = trained_fbrs();
  const std::string predict = "$interact predict data/images/val/0.png --click 3,3" + fbrs_weights;
  space.run(predict + "--logits idle.npy --threshold 0.7 --seed 3",
            {"--threshold has no effect", "--zoom-size has no effect", "--seed has no effect"});
  space.run(predict + "--out idle.png --mode rgb-brs", {"--mode has no effect"});
  write_png(space / "wide.png", Image({2000, 2000}, 3));
  space.expect(
      1, "$interact predict wide.png --click 3,3 --out x.png --memory-limit 150MB" + fbrs_weights,
      {"out of memory", "wide.png", "--max-size"});
}

TEST_CASE("interact: --pretrained brings its backbone, and is no network by itself") {
  const Workspace& space = trained_fbrs();
  StateDict backbone{{"fc.bias", {1}, {0}}};
  for (NamedArray array : space.tensors("run/model_best.safetensors")) {
    const std::string prefix = "feature_extractor.backbone.";
    if (!array.name.starts_with(prefix)) continue;
    array.name.erase(0, prefix.size());
    backbone.push_back(array);
  }
  write_safetensors(space / "backbone.safetensors", backbone);
  space.run(
      "$interact train --data-root data --pretrained backbone.safetensors --crop-size 32 "
      "--batch-size 2 --max-steps 1 --threads 1 --out started",
      {"f-BRS on resnet18", "loaded the backbone's 100 tensors"});
  space.refused("$interact eval --data-root data --weights backbone.safetensors",
                {"backbone.safetensors holds no f-BRS network", "--pretrained"});
}

TEST_CASE("interact: masks with no object are refused") {
  const Workspace space(Workspace::Empty{});
  for (const char* const name : {"train/a.png", "train/b.png", "val/c.png"})
    space.put(name, {8, 8}, 0);
  space.refused(train_fbrs + "--batch-size 2 --out run", {"no mask has an object"});
  space.refused("$interact eval --data-root data --weights '" +
                    (trained_fbrs() / "run/model_best.safetensors").string() + "'",
                {"the mask of c has no object", "--skip-bad"});
}

TEST_CASE("interact: predict and eval take SAM") {
  const Workspace space("1 3 40");
  const std::string sam =
      " --threads 1 --weights '" ENCODING_TESTS_DIR "/parity/cases/sam-tiny.safetensors' ";
  const std::string predict = "$interact predict data/images/val/0.png --out mask.png" + sam;
  space.run(predict + "--box 3,4,30,39 --no-flip", {"--no-flip has no effect"});
  const Mask of_box = read_mask(space / "mask.png");
  space.run(predict + "--box 3,4,30,39 --negative 9,9");
  CHECK(read_mask(space / "mask.png") != of_box);
  space.refused(predict + "--box 3,4,30,40", {"0.png", "3,4,30,40", "40x40"});
  for (const char* box : {"3,4,2,9", "3,4,9", "3,4,9,x"})
    space.refused(predict + "--box " + box, {box, "LEFT,TOP,RIGHT,BOTTOM"});
  space.refused(predict + "--negative 3,3", {"--click", "--box"});

  const std::string eval = "$interact eval --data-root data --max-clicks 2 --json" + sam;
  const Json scores = Json::parse(space.run(eval).out);
  CHECK(scores["protocol"] == "SAM, up to 2 clicks or IoU 0.9");
  CHECK(scores["seconds_per_image"] > 0);
  CHECK(Json::parse(space.run(eval + "--ranks 2").out)["iou"] == scores["iou"]);
  trained_fbrs().refused(
      "$interact predict data/images/val/0.png --box 1,1,9,9 --out x.png" + fbrs_weights,
      {"--box is for SAM"});
}

}  // namespace
}  // namespace encoding::testing
