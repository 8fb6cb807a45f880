#include "cli/program.hpp"
#include "encoding/io/read_weights.hpp"
#include "encoding/models/catalog.hpp"
#include "encoding/models/spec.hpp"

namespace encoding::testing {

TEST_CASE("the log has a line for each step and each validation") {
  const std::vector<Json> steps = trained().log("run", "step");
  REQUIRE(steps.size() == 9);
  CHECK(steps[0]["step"] == 1);
  CHECK(steps[0]["lr"] == 0.01);
  CHECK(steps[8]["epoch"] == 2);
  CHECK(steps[8]["lr"].get<double>() == doctest::Approx(0.01 * std::pow(1.0 / 9, 0.9)));
  const std::vector<Json> validations = trained().log("run", "miou");
  REQUIRE(validations.size() == 3);

  const Json eval =
      trained().run("$segment eval --data-root data --json" + trained_weights()).json();
  for (const char* const key : {"pix_acc", "miou", "pixels", "val_loss", "protocol"}) {
    CHECK(eval[key] == validations[2][key]);
  }
  const std::string crops = "$segment eval --data-root data --json --center-crop";
  CHECK(trained().run(crops + trained_weights()).json()["pixels"] == 5 * 32 * 32);
}

TEST_CASE("a batch with no labelled pixel has zero loss, and the run goes on") {
  const Workspace space("4 1 40");
  for (const char* const name : {"train/0.png", "train/1.png", "train/2.png"}) {
    space.put(name, {40, 40}, 255);
  }
  space.run(train + "--epochs 2 --no-val --checkpoint-steps 9 --out run");
  CHECK(space.losses("run").size() == 4);
  CHECK(std::ranges::count(space.losses("run"), 0) == 2);
}

TEST_CASE("fine-tuning on other classes makes only the classifiers anew") {
  const Workspace space;
  write_file(space / "data/classes.txt", "a\nb\nc\nd\ne\nf\n");
  space.refused("$segment eval --data-root data" + trained_weights(), {"4 classes", "6", "--ft"});
  const std::string source = "'" + (trained() / "run/checkpoint.safetensors").string() + "' ";
  const std::string start = "$segment train --data-root data --threads 1 --crop-size 32 --no-val ";
  space.refused(start + "--resume " + source, {"4 classes", "6", "--ft"});
  space.run(start + "--ft --lr 0 --freeze-bn --max-steps 1 --out run --resume " + source,
            {"left fresh: head.conv5.4.weight, head.conv5.4.bias, auxlayer.conv5.4.weight"});
  const StateDict before = trained().tensors("run/checkpoint.safetensors");
  for (const NamedArray& array : space.tensors("run/model_best.safetensors")) {
    const bool is_classifier = array.name.find("conv5.4.") != std::string::npos;
    CHECK_MESSAGE(same(array, *find_array(before, array.name)) != is_classifier, array.name);
  }
}

TEST_CASE("a frozen backbone keeps its pretrained weights, and costs no gradients") {
  const Workspace space;
  space.run("$segment export --out model.pth" + trained_weights());
  const Outcome outcome = space.run(
      train + "--pretrained model.pth --freeze-backbone --max-steps 1 --profile --out run",
      {"loaded the backbone", "Convolution 7x7 forward", "GFLOP/s"});
  CHECK(outcome.err.find("7x7 weight gradient") == std::string::npos);
  const StateDict before = trained().tensors("run/checkpoint.safetensors");
  for (const NamedArray& array : space.tensors("run/model_best.safetensors")) {
    CHECK_MESSAGE(
        same(array, *find_array(before, array.name)) == array.name.starts_with("pretrained."),
        array.name);
  }
}

TEST_CASE("--pretrained imagenet takes the backbone's own weights, or says how to get them") {
  const Workspace space;
  const std::string hub = "HF_HUB_CACHE=hub HF_ENDPOINT=nowhere: HF_HUB_OFFLINE=";
  const std::string flags = "--pretrained imagenet --max-steps 1 --out run";
  space.expect(1, hub + "0 " + train + flags,
               {"model.safetensors", "huggingface.co/timm/resnet18.a1_in1k", "from scratch"});
  space.refused("$segment train --data-root data --backbone xception65 " + flags,
                {"no ImageNet weights are known for xception65", "from scratch"});

  const std::string snapshot =
      "hub/models--timm--resnet18.a1_in1k/snapshots/" + std::string(40, '0');
  // A data set often has that name, and is no weights file.
  space.run("mkdir -p imagenet " + snapshot);
  space.run("$segment export --out " + snapshot + "/model.safetensors" + trained_weights());
  space.run(hub + "1 " + train + flags,
            {"starts from timm/resnet18.a1_in1k", "loaded the backbone"});
  space.run("grep -x \"pretrained = .imagenet.\" run/config.toml");
}

TEST_CASE("a class that is never predicted is said after training and by eval") {
  const Workspace space;
  // With all the weight on the background, nothing else is learnt.
  space.run(train + "--class-weights 1,0,0,0 --out run", {"the model never predicts"});
  const Json scores =
      space
          .run("$segment eval --data-root data --json --weights run/checkpoint.safetensors",
               {"the model never predicts"})
          .json();
  CHECK(scores["precision"][0] == scores["pix_acc"]);
  CHECK(scores["precision"][1].is_null());
  CHECK(scores["boundary_iou"][1] == 0);
  CHECK(scores["boundary_iou"][0] > 0);
  CHECK(scores["boundary_iou"][0] < scores["iou"][0]);
}

TEST_CASE("each flag of the loss changes it") {
  const Workspace space;
  const auto loss = [&](const std::string& flags) -> double {
    return space.run(train + "--max-steps 1 --json --overwrite " + flags).json()["loss"];
  };
  const double plain = loss("");
  CHECK(fs::exists(space / "runs/folder/fcn/resnet18/default/log.jsonl"));
  CHECK(loss("--class-weights '3, 3, 3, 3'") == doctest::Approx(plain));
  for (const char* const flag :
       {"--class-weights median", "--dice-weight 1", "--lovasz-weight 1", "--focal-gamma 2",
        "--label-smoothing 0.5", "--ohem-min-kept 9 --ohem-threshold 0.2"}) {
    CHECK_MESSAGE(loss(flag) != doctest::Approx(plain), flag);
  }
}

TEST_CASE("every model trains, and comes back from its export with no flag" *
          doctest::test_suite("full")) {
  const Workspace space("2 1 40");
  const std::string eval = "$segment eval --data-root data --threads 1 --json --weights ";
  for (const std::string& model : segmenter_names()) {
    CAPTURE(model);
    space.run(
        "$segment train --data-root data --threads 1 --backbone resnet18 --base-size 40 "
        "--crop-size 32 --aux --epochs 1 --no-val --no-recipe --overwrite --out run " +
        (model == "encnet" ? "--se-loss --lateral" : "--model " + model));
    const Json wanted = space.run(eval + "run/checkpoint.safetensors").json();
    space.run("$segment export --weights run/checkpoint.safetensors --out model.onnx");
    space.run("$segment export --weights run/checkpoint.safetensors --out model.pth");
    CHECK(space.run(eval + "model.pth").json() == wanted);

    // Without the record, the tensors tell the model, and pictures keep their size.
    write_safetensors(space / "bare.safetensors", read_weights(space / "model.pth").state);
    CHECK(space.run(eval + "bare.safetensors", {"weights are of " + model}).json() ==
          space.run(eval + "model.pth --native-size").json());
  }
}

}  // namespace encoding::testing
