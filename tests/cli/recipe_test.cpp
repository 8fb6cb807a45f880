#include "cli/program.hpp"

namespace encoding::testing {
namespace {

const std::string flagless = "$segment train --data-root data --threads 1 ";
const std::string offline = "HF_HUB_CACHE=hub HF_ENDPOINT=nowhere: HF_HUB_OFFLINE=0 ";

bool is_configured(const Workspace& space, const std::string& line,
                   const std::string& run = "run") {
  return content_of(space / run / "config.toml").find('\n' + line) != std::string::npos;
}

/// Six pictures whose classes from 1 on are upright stripes of some width.
void put_stripes(const Workspace& space, Size size, Index width, Index classes) {
  std::string names = "background\n";
  Mask mask(size);
  for (Index label = 1; label < classes; ++label) {
    names += detail::text("stripe", label, '\n');
    for (Index y = 0; y < size.height; ++y)
      std::fill_n(mask.at(y, size.width / 2 + (label - 1) * width), width, label);
  }
  write_file(space / "data/classes.txt", names);
  for (int i = 0; i < 6; ++i) {
    const std::string name = detail::text("train/", i, ".png");
    write_png(space / "data/images" / name, Image(size, 3, 40 * i));
    write_png(space / "data/masks" / name, mask, voc_palette());
  }
}

TEST_CASE("recipe: it says and saves its choices, and the run repeats and resumes") {
  const Workspace space("8 1 40");
  space.run("rm -r data/images/val data/masks/val");
  space.expect(1, offline + flagless + "--out none",
               {"--pretrained imagenet", "resnet18.a1_in1k/resolve/main/model.safetensors",
                "--pretrained none"});

  const std::string start = flagless + "--pretrained none --iters 4 ";
  space.run(start + "--out whole", {"recipe for", "--val-fraction 0.15 (there is no val)",
                                    "--optimizer adamw", "IoU without the background"});
  space.run(start + "--max-steps 2 --out run");
  const Outcome resumed =
      space.run("$segment train --threads 1 --resume run/checkpoint.safetensors");
  CHECK(resumed.err.find("recipe") == std::string::npos);
  CHECK(space.log("run") == space.log("whole"));
  for (const char* const line :
       {"#   optimiser: --optimizer adamw (", "recipe = false\n", "iters = 4\n",
        "backbone = \"resnet18\"\n", "val-fraction = 0.15\n"}) {
    CHECK_MESSAGE(is_configured(space, line, "whole"), line);
  }
  space.check_config_repeats("$segment", "whole");
  CHECK(space
            .run("$segment eval --json --threads 1 --data-root data --weights "
                 "run/model_best.safetensors")
            .json()["miou"] == space.log("run", "miou").back()["miou"]);

  space.run(start + "--ranks 2 --max-steps 1 --out ranks", {"global batch 4"});
  CHECK(space.losses("ranks").at(0) == doctest::Approx(space.losses("whole").at(0)));
}

TEST_CASE("recipe: thin objects keep their size, wide ones shrink, and flags come first") {
  const Workspace space(Workspace::Empty{});
  const std::string one_step = flagless + "--pretrained none --max-steps 1 --overwrite --out run ";
  put_stripes(space, {300, 400}, 2, 2);
  space.run(one_step, {"about 2.0 pixels wide", "--img-scale 400x300", "--model unet",
                       "--rare-crops", "--vflip"});
  put_stripes(space, {600, 800}, 60, 5);
  space.run(one_step, {"pictures shrink", "--model fcfpn"});
  CHECK_FALSE(is_configured(space, "img-scale = \"800x600\""));

  const Outcome given = space.run(one_step +
                                      "--model unet --backbone resnet34 --base-size 48 "
                                      "--batch-size 2 --lr 0.02 --epochs 3 --dice-weight 1",
                                  {"unet on resnet34", "--crop-size 36", "--optimizer sgd",
                                   "base rate 0.02", "global batch 2"});
  for (const char* const flag : {"--iters", "--pipeline", "--lovasz-weight", "--lr 0"})
    CHECK_MESSAGE(given.err.find(flag) == std::string::npos, flag);
}

TEST_CASE("recipe: wide objects get a frozen DINOv2, if its weights can be had") {
  const Workspace space(Workspace::Empty{});
  put_stripes(space, {21, 28}, 7, 3);
  const std::string start = offline + flagless + "--iters 4 --overwrite ";
  space.expect(1, start + "--out run", {"facebook/dinov2-small would suit", "resnet18"});

  space.run(start + "--model light --pretrained none --max-steps 1 --batch-size 1 --out seeded",
            {"light on dinov2_small", "--lr 0.0003"});
  const std::string seeded = "--pretrained seeded/model_best.safetensors ";
  space.run(start + seeded + "--no-cache-features --max-steps 1 --batch-size 1 --out run",
            {"--model light", "--lr 5e-05", "--layer-decay 0.9"});
  space.run(start + "--weights seeded/model_best.safetensors --max-steps 1 --out run",
            {"--cache-features", "--lr 0.002", "--weight-decay 1"});

  const std::string cached = "hub/models--facebook--dinov2-small/";
  const std::string commit(40, 'a');
  write_file(space / cached / "refs/main", commit);
  fs::create_directories(space / cached / "snapshots" / commit);
  fs::rename(space / "seeded/model_best.safetensors",
             space / cached / "snapshots" / commit / "model.safetensors");
  space.run(start + "--cache-views 5 --out whole",
            {"--img-scale 112x84", "--cache-features", "the features of 5 views"});
  space.run(start + "--cache-views 5 --max-steps 2 --out run");
  space.run("$segment train --threads 1 --resume run/checkpoint.safetensors");
  CHECK(space.log("run") == space.log("whole"));
  CHECK(is_configured(space, "cache-features = true\n"));
  CHECK(space
            .run("$segment eval --json --threads 1 --data-root data --weights "
                 "run/model_best.safetensors")
            .json()["miou"] == space.log("run", "miou").back()["miou"]);
  space.run("$segment export --threads 1 --weights run/model_best.safetensors --out run.onnx");

  put_stripes(space, {21, 28}, 2, 3);
  space.expect(1, start + "--out run", {"--model unet", "resnet18"});
}

TEST_CASE("recipe: one picture is enough, and its run resumes with no flag") {
  const Workspace space("1 1 40");
  space.run("rm -r data/images/val data/masks/val");
  space.run(flagless + "--pretrained none --iters 3 --max-steps 1 --out run", {"--no-val"});
  space.run("$segment train --threads 1 --resume run/checkpoint.safetensors --max-steps 2");
  space.run("$segment train --threads 1 --resume run/checkpoint.safetensors", {"finished"});
  CHECK(space.losses("run").size() == 3);
}

TEST_CASE("recipe: published heads, backbones and stored configs keep the fixed defaults") {
  const Workspace space("2 1 40");
  const std::string one_step =
      offline + flagless + "--crop-size 32 --max-steps 1 --overwrite --out run ";
  write_file(space / "old.toml", "ranks = 1\nepochs = 3\n");
  const auto check_fixed = [&](const std::string& flags, const std::string& network) {
    const Outcome outcome = space.run(one_step + flags, {network, "base rate 0.00125"});
    CHECK(outcome.err.find("recipe for") == std::string::npos);
  };
  check_fixed("--backbone resnet18", "encnet on resnet18");
  check_fixed("--model fcfpn", "fcfpn on resnet50");
  check_fixed("--model unet --no-recipe", "unet on resnet34");
  check_fixed("--config old.toml --minutes 9", "encnet on resnet50");
  check_fixed("--config run/config.toml", "encnet on resnet50");
  space.run(one_step + "--config old.toml --recipe --pretrained none", {"recipe for"});
  write_file(space / "new.toml", "minutes = 3\npretrained = 'none'\n");
  space.run(one_step + "--config new.toml", {"recipe for"});
}

TEST_CASE("--minutes: the config has the steps that the run came to, and repeats it") {
  const Workspace space("6 2 40");
  const std::string timed =
      flagless + "--pretrained none --warmup-steps 1 --minutes 0.1 --json --out run ";
  const Json end = space.run(timed).json();
  CHECK(end["end"] == "finished");
  CHECK(is_configured(space, "iters = " + end["step"].dump() + ' '));
  CHECK_FALSE(is_configured(space, "minutes"));
  space.run("$segment train --config run/config.toml --out again");
  CHECK(space.log("again") == space.log("run"));
  CHECK(same(space.tensors("again/checkpoint.safetensors"),
             space.tensors("run/checkpoint.safetensors")));

  const std::string resume =
      "$segment train --threads 1 --json --resume run/checkpoint.safetensors ";
  CHECK(space.run(resume).json()["step"] == end["step"]);
  CHECK(is_configured(space, "iters = " + end["step"].dump() + ' '));
  const std::string config = content_of(space / "run/config.toml");
  const std::size_t hold = config.find("hold-steps");
  space.run(resume + "--iters " + std::to_string(end["step"].get<int>() + 1));
  CHECK(is_configured(space, config.substr(hold, config.find('\n', hold) + 1 - hold)));
  space.refused(resume + "--minutes 0.001", {"--minutes is 0.001", "already trained"});
  space.refused(timed + "--epochs 2", {"--epochs", "--minutes"});
}

}  // namespace
}  // namespace encoding::testing
