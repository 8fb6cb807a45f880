#include <cstring>

#include "cli/program.hpp"
#include "encoding/data/resample.hpp"
#include "encoding/io/image_file.hpp"
#include "encoding/io/mask_file.hpp"
#include "encoding/train/confusion.hpp"

namespace encoding::testing {

TEST_CASE("eval and a score of predict's files agree exactly, under each protocol") {
  const Workspace& space = trained();
  const Scratch out;
  std::vector<Json> seen;
  for (const std::string protocol :
       {"", "--flip", "--scales 0.75,1.5 --flip", "--tile 24", "--native-size"}) {
    const std::string flags = trained_weights() + protocol + " --json ";
    const Json eval = space.run("$segment eval --data-root data" + flags).json();
    const Json predict =
        space.run("$segment predict" + flags + "data/images/val --out " + out.path().string())
            .json();
    Confusion counts(4);
    for (const auto& entry : fs::directory_iterator(space / "data/masks/val")) {
      const auto classes = [](const fs::path& file) {
        const Mask mask = read_mask(file);
        return std::vector<std::int32_t>(mask.values.begin(), mask.values.end());
      };
      counts.add(classes(entry.path()), classes(out / entry.path().filename()));
    }
    CHECK(eval["pixels"] == counts.total());
    CHECK(eval["pix_acc"] == counts.accuracy());
    CHECK(eval["miou"] == counts.mean_iou());
    CHECK(eval["protocol"] == predict["protocol"]);
    CHECK(std::ranges::count(seen, eval["protocol"]) == 0);
    seen.push_back(eval["protocol"]);
  }
}

TEST_CASE("images of any size train, and each prediction has its image's size") {
  const Workspace space("1 1 40");
  const std::vector<Size> sizes{{1, 1}, {47, 33}, {200, 630}};
  for (const Size size : sizes) space.put(detail::text("train/deep/", size, ".png"), size, 2);
  space.run(train + "--model deeplab --epochs 1 --out run");
  space.run(
      "$segment predict --weights run/model_best.safetensors data/images/train --out p "
      "--logits --overlay --confidence --ranks 2 --threads 1");
  for (const Size size : sizes) {
    const std::string stem = space / detail::text("p/deep/", size);
    const Mask mask = read_mask(stem + ".png");
    REQUIRE(mask.size == size);
    CHECK(fs::exists(stem + ".overlay.png"));
    const Mask confidence = read_mask(stem + ".confidence.png");

    const std::string npy = content_of(stem + ".npy");
    CHECK(npy.find(detail::text("(4, ", size.height, ", ", size.width)) != std::string::npos);
    std::vector<float> logits(4 * size.area());
    REQUIRE(npy.size() == 128 + 4 * logits.size());
    std::memcpy(logits.data(), npy.data() + 128, 4 * logits.size());
    for (Index i = 0; i < size.area(); i += 97) {
      double sum = 0;
      const float top = logits[mask.values[i] * size.area() + i];
      for (Index c = 0; c < 4; ++c) sum += std::exp(logits[c * size.area() + i] - top);
      CHECK(std::abs(confidence.values[i] - 255 / sum) < 0.51);
    }
  }
}

TEST_CASE("predict never writes over an image, and one bad image does not stop the rest") {
  const Workspace space;
  const std::string predict = "$segment predict" + trained_weights();
  space.refused(predict + "data/images/val --out data/images/val", {"would replace", "--out"});
  space.refused(predict + "data/images/val data/images/train --out p", {"would both give"});
  space.refused(predict + "nowhere --out p", {"nowhere"});
  write_file(space / "data/images/val/1.png", "not an image");
  space.refused(predict + "data/images/val --out p", {"val/1.png", "--skip-bad"});
  CHECK(fs::exists(space / "p/2.png"));
  for (int again = 0; again < 2; ++again) {
    const Json json =
        space.run(predict + "data/images/val --out data/images/val/p --skip-bad --json").json();
    CHECK(json["images"] == 2);
    CHECK(json["skipped"] == 1);
  }
}

TEST_CASE("predict and eval replace their own unedited files, others only if told, inputs never") {
  const Workspace space;
  const std::string predict = "$segment predict data/images/val" + trained_weights();
  const std::string eval = "$segment eval --data-root data" + trained_weights();
  const std::string truth = content_of(space / "data/masks/val/2.png");
  space.refused(predict + "--out data/masks/val", {"data/masks/val/0.png", "--overwrite"});
  space.refused(eval + "--out data/masks/val --overwrite", {"--out"});
  space.refused(eval + "--out data/images/train/more --overwrite", {"part of the data set"});
  CHECK(content_of(space / "data/masks/val/2.png") == truth);

  space.run(predict + "--out p --ranks 2");
  space.run(eval + "--out p --flip");
  write_file(space / "p/2.png", truth);
  fs::remove(space / "p/0.png");
  space.refused(predict + "--out p", {"p/2.png", "--overwrite"});
  CHECK_FALSE(exists(space / "p/0.png"));
  space.run(predict + "--out p --overwrite");
  CHECK(content_of(space / "p/2.png") != truth);
}

TEST_CASE("validation, eval and predict see a picture at the scale of training") {
  const Workspace space("4 2 120");
  std::string pipeline = "--base-size 40 ";
  SUBCASE("the long side") {}
  SUBCASE("mmseg's frame") { pipeline = "--pipeline mmseg --img-scale 90x40 "; }
  const Json validated = space.run(train + pipeline + "--iters 2 --json --out run").json();
  const std::string weights = " --threads 1 --json --weights run/model_best.safetensors ";
  const Json scored = space.run("$segment eval --data-root data" + weights).json();
  for (const char* const key : {"miou", "pixels", "val_loss", "protocol"}) {
    CHECK(scored[key] == validated[key]);
  }

  // Every third logit of the picture is one of its small copy's.
  const Image large = read_image(space / "data/images/val/0.png");
  REQUIRE(large.size == Size{120, 120});
  const Filter filter = pipeline.starts_with("--base") ? Filter::bilinear : Filter::opencv;
  write_png(space / "small.png", resize(large, {40, 40}, filter));
  space.run("$segment predict data/images/val/0.png --logits --out p" + weights);
  space.run("$segment predict small.png --native-size --logits --out p" + weights);
  const auto logit = [](const std::string& npy, Index at) {
    float value = 0;
    std::memcpy(&value, &npy.at(128 + 4 * at), 4);
    return value;
  };
  const std::string fitted = content_of(space / "p/0.npy");
  const std::string small = content_of(space / "p/small.npy");
  for (Index i = 0; i < 40; ++i) {
    CHECK(logit(fitted, (3 * i + 1) * 121) == doctest::Approx(logit(small, i * 41)).epsilon(1e-4));
  }

  write_png(space / "scene.png", resize(large, {600, 500}));
  space.run("$segment predict scene.png --out p" + weights, {"scene.png", "--tile"});
  const Outcome tiled = space.run("$segment predict scene.png --tile 128 --out p" + weights);
  CHECK(tiled.err.find("notice") == std::string::npos);
  CHECK(read_mask(space / "p/scene.png").size == Size{600, 500});
}

TEST_CASE("past 256 classes, predictions are 16-bit grey") {
  const Workspace space("2 1 40");
  std::string names;
  for (int c = 0; c < 300; ++c) names += detail::text("class ", c, '\n');
  write_file(space / "data/classes.txt", names);
  for (const char* const name : {"train/0.png", "train/1.png", "val/0.png"}) {
    space.put(name, {40, 40}, 299);
  }
  space.run(train + "--epochs 2 --lr 0.05 --no-val --out run");
  space.run("$segment predict --weights run/model_best.safetensors data/images/val --out p");
  CHECK(content_of(space / "p/0.png")[24] == 16);
  CHECK(read_mask(space / "p/0.png") == Mask({40, 40}, 1, 299));
}

TEST_CASE("a submission holds the benchmark's ids") {
  const Workspace space("2 1 40");
  space.run(
      "mkdir -p ade/images ade/annotations; cp -r data/images/train ade/images/training;"
      "cp -r data/masks/train ade/annotations/training; cp -r data/images/val "
      "ade/images/validation; cp -r data/masks/val ade/annotations/validation");
  const std::string ade = "--dataset ade20k --data-root ade ";
  space.run(train + ade + "--max-steps 1 --no-val --out run");
  const std::string weights = " --threads 1 --weights run/checkpoint.safetensors ";
  space.run("$segment predict data/images/val --out classes" + weights);
  space.run("$segment predict data/images/val --out ids --submission" + weights);
  space.run("$segment eval --out split" + weights + ade);
  Mask ids = read_mask(space / "classes/0.png");
  for (std::uint16_t& label : ids.values) ++label;
  CHECK(read_mask(space / "ids/0.png") == ids);
  CHECK(read_mask(space / "split/0.png") == ids);
}

TEST_CASE("exported weights score as their source does") {
  const Workspace space;
  const std::string eval = "$segment eval --data-root data --json --threads 1 ";
  const Json wanted = space.run(eval + trained_weights()).json();
  space.run("$segment export --out m.safetensors" + trained_weights());
  CHECK(space.run(eval + "--weights m.safetensors").json() == wanted);
  space.run("$segment export --out m.pth" + trained_weights());
  CHECK(space.run(eval + tiny + "--weights m.pth").json() == wanted);
  space.run("$segment export --out m.onnx" + trained_weights());
  CHECK(content_of(space / "m.onnx").find("class_names") != std::string::npos);
  space.refused("$segment export --out m.txt" + trained_weights(), {"m.txt", ".onnx", ".pth"});
  space.refused("$segment export --weights m.safetensors --out ./m.safetensors", {"--out"});
}

TEST_CASE("--acc-bn replaces the norms' statistics, whatever they were") {
  const Workspace space;
  Weights weights = read_safetensors(trained() / "run/model_best.safetensors");
  const auto loss = [&](const std::string& flags) -> double {
    write_safetensors(space / "m.safetensors", weights.state, weights.metadata);
    return space.run("$segment eval --data-root data --json --weights m.safetensors " + flags)
        .json()["val_loss"];
  };
  const std::string anew = "--acc-bn --acc-bn-batches 2 --batch-size 3 --ranks 2";
  const double wanted = loss(anew);
  for (NamedArray& array : weights.state) {
    if (array.name.ends_with("running_mean")) std::ranges::fill(array.values, 1.0F);
  }
  CHECK(loss("") != doctest::Approx(wanted).epsilon(1e-2));
  CHECK(loss(anew) == doctest::Approx(wanted).epsilon(1e-3));
}

}  // namespace encoding::testing
