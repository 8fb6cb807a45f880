#include "cli/program.hpp"

namespace encoding::testing {
namespace {

TEST_CASE("own_model: a registered network has every command, and others say that they lack it") {
  const Workspace space;
  const std::string own =
      "$own_model train --data-root data --threads 1 --model own_model --model-option width=8 "
      "--base-size 40 --crop-size 32 --epochs 2 ";
  space.run("$own_model check --data-root data");
  space.run(own + "--out whole", {"own_model, 4 classes"});
  space.run(own + "--max-steps 2 --out run");
  space.run("$own_model train --threads 1 --resume run/checkpoint.safetensors");
  CHECK(space.losses("run") == space.losses("whole"));
  space.check_config_repeats("$own_model", "run");

  const std::string weights = " --threads 1 --weights run/checkpoint.safetensors ";
  const double miou = space.log("run", "miou").back()["miou"];
  CHECK(space.run("$own_model eval --json --data-root data" + weights).json()["miou"] == miou);
  space.run("$own_model predict data/images/val --out masks" + weights, {"predicted 3 of 3"});
  space.run("$own_model export --out own.onnx" + weights);
  space.run("$own_model export --out own.pth" + weights);
  CHECK(space.run("$own_model eval --json --data-root data --threads 1 --weights own.pth")
            .json()["miou"] == miou);
  CHECK(find_array(space.tensors("run/model_best.safetensors"), "classifier.weight")->shape ==
        std::vector<Index>{4, 8, 1, 1});

  space.refused("$segment predict data/images/val --out other" + weights,
                {"run/checkpoint.safetensors needs the model 'own_model'"});
  space.refused(own + "--backbone resnet18 --out no", {"whole network", "drop --backbone"});
  space.refused(own + "--model-option depth=2 --out no",
                {"no option 'depth'", "--model-option takes width"});
  CHECK(space.run("$own_model train --help").out.find("own_model train --resume") !=
        std::string::npos);

  // Its backbone serves a built-in head, and the reverse.
  space.run(train + "--pretrained run/model_best.safetensors --max-steps 1 --out fcn",
            {"loaded the backbone's 100 tensors"});
  space.run(own + "--pretrained fcn/checkpoint.safetensors --max-steps 1 --out back",
            {"loaded the backbone's 100 tensors"});
}

}  // namespace
}  // namespace encoding::testing
