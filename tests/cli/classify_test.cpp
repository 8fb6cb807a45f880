#include <doctest/doctest.h>

#include <fstream>
#include <string>

#include "cli/program.hpp"
#include "encoding/core/random.hpp"

namespace encoding::testing {
namespace {

const std::string classify_train =
    "$classify train --data-root data --threads 1 --model resnet18 --crop-size 32 ";

/// Three classes, each a colour under noise.
class ColorFolders : public Workspace {
 public:
  ColorFolders() : Workspace(Empty{}) {
    Random random{RandomKey(1)};
    for (int i = 0; i < 33; ++i) {
      Image image({30 + i, 44}, 3);
      for (int k = 0; std::uint8_t& level : image.values) {
        level = random.integer(0, 80) + (k++ % 3 == i % 3 ? 150 : 0);
      }
      const char* const color = std::array{"red", "green", "blue"}[i % 3];
      write_png(path() / "data" / (i < 24 ? "train" : "val") / color / detail::text(i, ".png"),
                image);
    }
  }
};

TEST_CASE("classify: a run learns, and its weights serve every command and segmentation") {
  const ColorFolders space;
  const Json end = space
                       .run(classify_train +
                            "--batch-size 8 --epochs 8 --val-epochs 8 --lr 0.003 --out run --json")
                       .json();
  CHECK(end["top1"] == 1);
  CHECK(end["images"] == 9);

  const std::string weights = " --threads 1 --weights run/model_best.safetensors ";
  const Json scores =
      space.run("$classify eval --data-root data --ranks 2 --json" + weights).json();
  CHECK(scores["images"] == 9);
  CHECK(scores["val_loss"].get<double>() ==
        doctest::Approx(end["val_loss"].get<double>()).epsilon(1e-4));

  space.run("$classify export --out model.onnx" + weights);
  CHECK(content_of(space / "model.onnx").find("class_names") != std::string::npos);
  space.run("$classify export --out model.pth" + weights);
  const Json own =
      space.run("$classify predict data/val --ranks 2 --json" + weights).json()["predictions"];
  std::ofstream(space / "names.txt") << "\xEF\xBB\xBF"
                                        "0: blue\r\n1,\"green\" \r\n2 red,\r\n";
  const Json bare = space
                        .run(
                            "$classify predict --weights model.pth --model resnet18 --crop-size 32 "
                            "--classes names.txt data/val --json")
                        .json()["predictions"];
  REQUIRE(own.size() == 9);
  for (std::size_t i = 0; i < own.size(); ++i) {
    const Json& best = own[i]["top"][0];
    CHECK(best["name"] ==
          fs::path(own[i]["file"].get<std::string>()).parent_path().filename().string());
    CHECK(bare[i]["top"][0]["name"] == best["name"]);
    CHECK(bare[i]["top"][0]["probability"].get<double>() ==
          doctest::Approx(best["probability"].get<double>()).epsilon(1e-4));
  }

  space.run("$make_shapes shapes 2 1 40");
  space.run("$segment train --data-root shapes --threads 1 --max-steps 1 --no-val --out masks " +
                tiny + "--pretrained run/model_best.safetensors",
            {"loaded the backbone's 100 tensors"});

  std::ofstream(space / "data/val/red/cut.jpg") << "\xFF\xD8\xFF";
  space.refused("$classify predict data/val/red --json" + weights, {"cut.jpg", "--skip-bad"});
  CHECK(space.run("$classify predict data/val/red --json --skip-bad" + weights).json()["skipped"] ==
        1);
  space.refused("$classify eval --data-root data" + weights, {"cut.jpg"});
  space.refused("$classify predict data/val --model resnet34" + weights, {"resnet34", "resnet18"});
  space.refused("$classify predict data/val --base-size 20" + weights, {"--base-size", "32"});
  space.refused("$classify predict data/val --weights masks/model_best.safetensors",
                {"no image classifier", "--pretrained"});
}

TEST_CASE("classify: the whole recipe resumes bit for bit on two ranks") {
  const ColorFolders space;
  for (const char* const split : {"data/train", "data/val"}) {
    fs::rename(space / split / "red", space / split / "<b>red");
  }
  const std::string recipe =
      classify_train +
      "--model deepten --backbone resnet18 --ranks 2 --batch-size 6 --epochs 2 "
      "--val-epochs 2 --warmup-steps 1 --label-smoothing 0.1 --mixup 0.2 --no-bn-wd --last-gamma "
      "--rand-aug --dropblock-prob 0.2 --final-drop 0.2 --pipeline eca --layer-decay 0.8 ";
  const Json end = space.run(recipe + "--out whole --json").json();
  space.run(recipe + "--out parts --max-steps 2");
  space.run("$classify train --resume parts/checkpoint.safetensors --ranks 2 --threads 1");
  CHECK(space.log("parts") == space.log("whole"));
  CHECK(same(space.tensors("parts/model_best.safetensors"),
             space.tensors("whole/model_best.safetensors")));
  space.check_config_repeats("$classify", "parts");
  CHECK(space.report_shows("parts", "<td><bdi>&#60;b&#62;red</bdi>"));
  CHECK_FALSE(space.report_shows("parts", "<b>red"));
  // Each rank has its own statistics, but validation is of the weights that were saved.
  const Json scores =
      space.run("$classify eval --data-root data --weights whole/model_best.safetensors --json")
          .json();
  CHECK(scores["val_loss"].get<double>() ==
        doctest::Approx(end["val_loss"].get<double>()).epsilon(1e-5));
  CHECK(scores["protocol"] == "ECA centre crop 32, bicubic");
}

TEST_CASE("classify: with --sync-bn the ranks do not matter") {
  const ColorFolders space;
  const std::string one_step = classify_train + "--sync-bn --max-steps 1 --no-val --json ";
  const double alone = space.run(one_step + "--batch-size 8 --out one").json()["loss"];
  CHECK(space.run(one_step + "--batch-size 4 --ranks 2 --out two").json()["loss"].get<double>() ==
        doctest::Approx(alone).epsilon(1e-4));
}

TEST_CASE("classify: wrong calls are refused before any training") {
  const ColorFolders space;
  space.refused(classify_train + "--model densenet", {"densenet", "resnest50", "deepten"});
  space.refused(classify_train + "--model xception65 --last-gamma", {"xception65", "--last-gamma"});
  space.refused(classify_train + "--batch-size 25", {"24", "--batch-size"});
  space.refused("$classify eval --data-root data", {"--weights"});
  fs::rename(space / "data/val/red", space / "data/val/crimson");
  space.refused(classify_train, {"'crimson'", "train"});
  CHECK(!fs::exists(space / "runs"));
}

}  // namespace
}  // namespace encoding::testing
