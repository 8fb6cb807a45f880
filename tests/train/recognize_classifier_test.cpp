#include "encoding/train/recognize_classifier.hpp"

#include <string>
#include <vector>

#include "encoding/io/atomic_file.hpp"
#include "io/weights_support.hpp"

namespace encoding::testing {
namespace {

/// The tensors by which a ResNet-18 with two classes is known, under torchvision's names.
Weights resnet18_outline() {
  Weights weights{{{"conv1.weight", {64, 3, 7, 7}},
                   {"layer1.0.conv1.weight", {64, 64, 3, 3}},
                   {"fc.weight", {2, 512}}}};
  for (int stage = 1; stage <= 4; ++stage) {
    weights.state.push_back({detail::text("layer", stage, ".1.bn2.bias"), {1}});
  }
  return weights;
}

/// Recognises the weights as a hub model that has these files.
RecognizedClassifier as_hub_model(const std::string& config, const std::string& preprocessor = "",
                                  const RecognizeClassifierOptions& options = {},
                                  Weights weights = resnet18_outline()) {
  const Scratch folder;
  if (!config.empty()) write_file(folder / "config.json", config);
  if (!preprocessor.empty()) write_file(folder / "preprocessor_config.json", preprocessor);
  return recognize_classifier(folder / "model.safetensors", weights, options);
}

std::string timm_resnet18(const std::string& settings) {
  return R"({"architecture": "resnet18", )" + settings + '}';
}

TEST_CASE("recognize_classifier: timm's config gives the normalisation, the crop and the classes") {
  const std::string input = R"("mean": [0.5, 0.25, 0], "std": [1, 2, 4], "crop_pct": 0.95,
                               "input_size": [3, 224, 224], "interpolation": "bicubic")";
  const ClassifierCard wanted{{.backbone = "resnet18", .classes = 2},
                              {{0.5F, 0.25F, 0}, {1, 2, 4}},
                              {.crop = 224, .base = 235, .filter = Filter::bicubic},
                              {"dog", "cat"}};
  const std::string config = timm_resnet18(
      R"("label_names": ["dog", "cat"], "model_args": {"act_layer": "ReLU", "drop_rate": 0.1},
         "pretrained_cfg": {)" +
      input + '}');
  CHECK(as_hub_model(config).card == wanted);
  CHECK(as_hub_model(config).assumed.empty());
  CHECK(as_hub_model(timm_resnet18(R"("labels": {"1": "cat", "0": "dog"}, )" + input)).card ==
        wanted);
  CHECK(as_hub_model(config, "", {.crop = 288}).card.framing.base == 303);
}

TEST_CASE("recognize_classifier: transformers' ResNet has other names, and a second config") {
  Weights weights{{{"resnet.embedder.embedder.convolution.weight", {64, 3, 7, 7}},
                   {"classifier.1.weight", {2, 512}}}};
  for (int block = 0; block < 8; ++block) {
    weights.state.push_back({detail::text("resnet.encoder.stages.", block / 2, ".layers.",
                                          block % 2, ".layer.0.convolution.weight"),
                             {64}});
  }
  const RecognizedClassifier found = as_hub_model(
      R"({"model_type": "resnet", "layer_type": "basic", "depths": [2, 2, 2, 2],
          "id2label": {"0": "LABEL_0", "1": "LABEL_1"}})",
      R"({"image_mean": [0.5, 0.25, 0], "image_std": [1, 2, 4], "resample": 2,
          "size": {"shortest_edge": 112}})",
      {}, weights);
  CHECK(found.card == ClassifierCard{{.backbone = "resnet18", .classes = 2},
                                     {{0.5F, 0.25F, 0}, {1, 2, 4}},
                                     {.crop = 112, .base = 128}});
}

TEST_CASE("recognize_classifier: only the config tells TensorFlow's EfficientNet from timm's") {
  Weights weights;
  EfficientNet<BatchNorm> net({});
  for (const auto& [name, parameter] : parameters_of(net)) {
    weights.state.push_back({name, parameter.dimensions()});
  }
  weights.state.push_back({"classifier.weight", {2, 1280}});
  CHECK(as_hub_model(R"({"architecture": "tf_efficientnet_b0"})", "", {}, weights)
            .card.spec.backbone == "tf_efficientnet_b0");
  const RecognizedClassifier bare = as_hub_model("", "", {}, weights);
  CHECK(bare.card.spec.backbone == "efficientnet_b0");
  CHECK(bare.assumed.at(0) == Assumption{"efficientnet_b0 and not tf_efficientnet_b0", "--model"});
}

TEST_CASE("recognize_classifier: DINOv2's preprocessor gives the short side and the crop apart") {
  Weights weights;
  Dinov2 net({});
  for (const auto& [name, parameter] : parameters_of(net)) {
    weights.state.push_back({"dinov2." + name, parameter.dimensions()});
  }
  weights.state.push_back({"classifier.weight", {2, 768}});
  const ClassifierCard card =
      as_hub_model(R"({"model_type": "dinov2", "hidden_size": 384, "layer_norm_eps": 1e-06})",
                   R"({"image_processor_type": "BitImageProcessor", "size": {"shortest_edge": 475},
                       "crop_size": {"height": 448, "width": 448}})",
                   {}, weights)
          .card;
  CHECK(card.spec.backbone == "dinov2_small");
  CHECK(card.framing == Framing{.crop = 448, .base = 475, .filter = Filter::bicubic});
}

TEST_CASE("recognize_classifier: a config that would compute something else is refused") {
  const std::vector<std::pair<std::string, std::string>> cases{
      {R"({"architecture": "resnetblur18"})", "resnetblur18"},
      {R"({"architecture": "resnet34"})", "describes resnet34"},
      {timm_resnet18(R"("model_args": {"act_layer": "silu"})"), "act_layer = \"silu\""},
      {timm_resnet18(R"("model_args": {"aa_layer": "avg"})"), "aa_layer"},
      {timm_resnet18(R"("model_args": {"novelty": 1})"), "novelty"},
      {timm_resnet18(R"("model_args": {"output_stride": 8})"), "`pretrained`"},
      {timm_resnet18(R"("global_pool": "max")"), "global_pool"},
      {timm_resnet18(R"("crop_mode": "squash")"), "`crop`"},
      {timm_resnet18(R"("interpolation": "lanczos")"), "`filter`"},
      {timm_resnet18(R"("std": [1, 0, 1])"), "above 0"},
      {timm_resnet18(R"("mean": [1, 0])"), "2 values"},
      {timm_resnet18(R"("mean": "grey")"), "cannot be read"},
      {R"({"architecture": )", "cannot be read"},
      {R"({"model_type": "vit"})", "vit"},
      {R"({"model_type": "dinov2_with_registers"})", "with_registers"},
      {R"({"architecture": "vit_small_patch14_reg4_dinov2"})", "reg4"},
      {R"({"model_type": "dinov2", "num_attention_heads": 8})", "num_attention_heads = 8"},
      {R"({"architecture": "efficientnet_b0", "model_args": {"act_layer": "relu"}})", "act_layer"},
      {R"({"architecture": "convnext_tiny_hnf"})", "convnext_tiny_hnf"},
      {R"({"model_type": "resnet", "hidden_act": "gelu"})", "gelu"},
      {R"({"model_type": "resnet", "downsample_in_bottleneck": true})", "in_bottleneck"}};
  for (const auto& entry : cases) {
    const std::string message = refusal_by([&] { as_hub_model(entry.first); });
    check_says(message, "config.json");
    check_says(message, entry.second);
  }
  CHECK(
      as_hub_model(timm_resnet18(R"("crop_mode": "squash")"), "", {.crop = 64}).card.spec.classes ==
      2);
}

TEST_CASE("recognize_classifier: with no config the tensors decide, and the rest is assumed") {
  for (const char* config : {"", R"({"learning_rate": 0.1})"}) {
    const RecognizedClassifier found = as_hub_model(config);
    CHECK(found.card == ClassifierCard{{.backbone = "resnet18", .classes = 2}});
    std::string flags;
    for (const Assumption& assumption : found.assumed) flags += assumption.flag + ',';
    CHECK(flags == "--rectify,,--crop-size,--base-size,--interpolation,");
  }
}

TEST_CASE("recognize_backbone: our own record and a config's normalisation serve a new head") {
  const Scratch folder;
  write_file(folder / "config.json", timm_resnet18(R"("global_pool": "max", "mean": 0.5)"));
  Weights weights = resnet18_outline();
  CHECK(recognize_backbone(folder / "model.safetensors", weights).normalization ==
        Normalization{.mean = {0.5F, 0.5F, 0.5F}});
  CHECK_FALSE(recognize_backbone(folder / "other.safetensors", weights).normalization.has_value());

  const ClassifierCard card{{.backbone = "resnest50_fast"}, {{1, 2, 6}, {3, 3, 3}}};
  weights.metadata = to_metadata(card);
  const PretrainedBackbone own = recognize_backbone(folder / "model.safetensors", weights);
  CHECK(own.name == "resnest50_fast");
  CHECK(own.normalization == card.normalization);
  CHECK(adapt_normalization(card.normalization, 1) == Normalization{{3}, {3}});
  CHECK(adapt_normalization(card.normalization, 4) == Normalization{{1, 2, 6, 3}, {3, 3, 3, 3}});
  CHECK(adapt_normalization({}, 1) == Normalization::imagenet(1));
}

}  // namespace
}  // namespace encoding::testing
