// The catalog, and the names that other libraries give its networks. These lie beside the parity
// cases so that the catalog is compiled once.

#include <doctest/doctest.h>

#include <algorithm>
#include <cmath>
#include <set>
#include <string>
#include <vector>

#include "encoding/cpu.hpp"
#include "encoding/encoding.hpp"
#include "encoding/models/recognition/recognize.hpp"
#include "support/array.hpp"
#include "support/labels.hpp"

namespace encoding::testing {
namespace {

/// Names and shapes, without values.
StateDict layout_of(const SegmenterSpec& spec) {
  auto net = make_segmenter<Cpu>(spec);
  StateDict layout;
  for (const auto& [name, parameter] : parameters_of(net)) {
    layout.push_back({name, parameter.dimensions(), {}});
  }
  return layout;
}

Weights exported_layout(const SegmenterSpec& spec, const Metadata& metadata = {}) {
  Weights weights{layout_of(spec), metadata};
  to_original_segmenter_names(weights.state, spec);
  return weights;
}

std::vector<std::string> tensor_names(const StateDict& state) {
  std::vector<std::string> names(state.size());
  std::ranges::transform(state, names.begin(), &NamedArray::name);
  return names;
}

Index trained_values(const StateDict& layout) {
  Index count = 0;
  for (const NamedArray& array : layout) {
    if (array.name.find(".running_") == std::string::npos) count += detail::count_of(array.shape);
  }
  return count;
}

/// Each model with all of its optional parts, on a small backbone.
std::vector<SegmenterSpec> small_specs() {
  std::vector<SegmenterSpec> specs;
  for (const std::string& model : segmenter_names()) {
    SegmenterSpec spec =
        default_segmenter_spec(model, detail::is_mmseg(model) ? "resnet18_v1c" : "resnet18");
    spec.classes = 3;
    spec.aux = true;
    spec.se_loss = spec.lateral = model == "encnet" || model == "atten";
    spec.fcn_global = model == "fcn";
    spec.atten_mixtures = model == "atten" ? 2 : 1;
    spec.mmseg_width = detail::is_mmseg(model) ? 40 : 0;
    specs.push_back(spec);
  }
  specs.push_back(
      {.model = "atten", .backbone = "resnet18d", .atten_global = false, .atten_encoding = false});
  return specs;
}

/// Every parameter gets a gradient, and inference, which folds layers, equals the plain pass.
template <class Net>
void check_trains_and_predicts(Net net, Index classes, Precision precision = Precision::fp32) {
  Context<Cpu> context({.precision = precision});
  const Parameters parameters = initialize(context, net);
  const Shape shape{2, 19, 35, 3};
  const Tensor images = context.upload_images(shape, random_array(shape, 1).floats());
  const Labels labels(context, shape, random_labels(shape.with_channels(classes)), classes);
  Tape tape(context);
  const Gradients gradients = tape.gradients(segmentation_loss(tape, net(tape, images), labels));
  for (const auto& [name, parameter] : parameters) {
    if (!parameter.trainable()) continue;
    REQUIRE_MESSAGE(static_cast<bool>(gradients.of(parameter.value())), name);
    REQUIRE_MESSAGE(std::isfinite(context.download(gradients.of(parameter.value())).back()), name);
  }
  const auto logits = [&](const TapeOptions& options) {
    Tape pass(context, options);
    const Variable coarse = net(pass, images).main.coarse;
    const std::vector<float> values = context.download(coarse.value());
    return Array{coarse.shape(), {values.begin(), values.end()}};
  };
  CHECK(largest_error(logits(inference), logits({.training = false})) <=
        (precision == Precision::fp32 ? 1e-4 : 1e-1));
}

TEST_CASE("every model trains and predicts") {
  for (const SegmenterSpec& spec : small_specs()) {
    INFO(spec.model);
    check_trains_and_predicts(make_segmenter<Cpu>(spec), spec.classes);
  }
}

TEST_CASE("every model trains and predicts in bf16" * doctest::test_suite("full") *
          doctest::skip(!Cpu::supports_bf16())) {
  for (const SegmenterSpec& spec : small_specs()) {
    INFO(spec.model);
    check_trains_and_predicts(make_segmenter<Cpu>(spec), spec.classes, Precision::bf16);
  }
}

TEST_CASE("Wide ResNet and Xception train and predict") {
  WideResNet<SyncBatchNorm> wide({.blocks = {1, 1, 1, 2, 2, 1}, .output_stride = 8, .width = 2});
  check_trains_and_predicts(Segmenter(wide, FcnHead<SyncBatchNorm>({wide.channels(), 3})), 3);
  Xception<SyncBatchNorm> xception({.output_stride = 16, .middle_blocks = 1});
  check_trains_and_predicts(Segmenter(xception, FpnHead<SyncBatchNorm>({xception.channels(), 3})),
                            3);
}

TEST_CASE(
    "U-Net runs on a backbone that lacks its fine maps, and gives logits of the images' size") {
  for (const Index stride : {8, 32}) {
    WideResNet<BatchNorm> wide({.blocks = {1, 1, 1, 1, 1, 1}, .output_stride = stride, .width = 2});
    Segmenter net(wide,
                  UNetHead<BatchNorm>({wide.channels(), 3, 0, wide.strides(), {8, 8, 4, 4, 4}}));
    check_trains_and_predicts(net, 3);
    Context<Cpu> context;
    initialize(context, net);
    Tape tape(context, inference);
    CHECK(net(tape, context.zeros({1, 19, 35, 3})).main.coarse.shape() == Shape{1, 19, 35, 3});
  }
}

TEST_CASE("features are still an array of four maps") {
  Context<Cpu> context;
  const Variable map = context.zeros({});
  const Features features = {{}, {}, map, map};
  const auto& [c1, c2, c3, c4] = features;
  CHECK((!c1 && !c2 && c3 && c4 && !features.stem));
  CHECK(Features(std::array<Variable, 4>{map}).front());
  CHECK(Features{{map, map, map, map}}.size() == 4);
}

TEST_CASE("smp's one output for a sigmoid becomes two classes, and is exported as it came") {
  SegmenterSpec spec = default_segmenter_spec("unet");
  spec.backbone = "resnet18";
  spec.classes = 2;
  spec.options["sigmoid"] = spec.options["timm_encoder"] = 1;
  spec.options["width5"] = 1;
  Weights weights = exported_layout(spec);
  CHECK(weights.state.front().name == "encoder.model.conv1.weight");
  NamedArray& bias = weights.state.back();
  REQUIRE(bias.name == "segmentation_head.0.bias");
  CHECK(bias.shape == std::vector<Index>{1});
  bias.values = {0.75F};

  CHECK(recognize_segmenter(weights).spec == spec);
  CHECK(bias.values == std::vector{0.0F, 0.75F});
  bias.values = {0.25F, 1.5F};  // as training might leave them
  to_original_segmenter_names(weights.state, spec);
  CHECK(bias.values == std::vector{1.25F});
}

TEST_CASE("a model is recognised from its tensors under their original names") {
  std::vector<SegmenterSpec> specs = small_specs();
  specs.push_back(
      {.model = "mmseg_psp", .in_channels = 1, .align_corners = false, .mmseg_width = 512});
  for (const char* model : {"fcn", "deeplab"}) {
    specs.push_back(
        {.model = model, .aux = true, .align_corners = false, .torchvision_names = true});
  }
  for (const SegmenterSpec& spec : specs) {
    INFO(spec.model);
    Weights weights = exported_layout(spec);
    CHECK(recognize_segmenter(weights).spec == spec);
    const std::vector<std::string> own = tensor_names(layout_of(spec));
    CHECK(tensor_names(weights.state) == own);
    CHECK(std::set(own.begin(), own.end()).size() == own.size());
    to_own_segmenter_names(weights.state);
    CHECK(tensor_names(weights.state) == own);
  }
}

TEST_CASE("every backbone is recognised from its tensors, with or without a prefix") {
  for (const std::string& backbone : backbone_names()) {
    StateDict bare = layout_of(default_segmenter_spec("fcn", backbone));
    std::erase_if(bare, [](const NamedArray& array) { return array.name.starts_with("head."); });
    const std::vector<std::string> own = tensor_names(bare);
    for (NamedArray& array : bare) array.name.erase(0, array.name.find('.') + 1);
    to_own_segmenter_names(bare);
    CHECK(tensor_names(bare) == own);
    const std::string plain = backbone.substr(backbone.starts_with("tf_") ? 3 : 0);
    CHECK(infer_backbone(bare) == plain.substr(0, plain.find("_fast")));
  }
}

TEST_CASE("mmsegmentation's PSPNet has its names and its number of parameters") {
  SegmenterSpec spec = default_segmenter_spec("mmseg_psp");
  spec.classes = 19;
  spec.aux = true;
  const StateDict layout = exported_layout(spec).state;
  CHECK(trained_values(layout) == 48'975'494);
  for (const char* name : {"backbone.stem.7.running_var", "backbone.layer4.2.conv3.weight",
                           "decode_head.psp_modules.3.1.conv.weight", "decode_head.conv_seg.bias",
                           "auxiliary_head.convs.0.bn.weight"}) {
    CHECK_MESSAGE(find_array(layout, name) != nullptr, name);
  }
}

TEST_CASE("an mmsegmentation checkpoint's metadata gives what its tensors do not") {
  const auto recognized = [](const Metadata& metadata, const RecognizeOptions& given = {}) {
    Weights weights = exported_layout(
        {.model = "mmseg_deeplabv3", .backbone = "resnet18_v1c", .classes = 2}, metadata);
    return recognize_segmenter(weights, given);
  };
  CHECK_FALSE(recognized({}).corners_known);
  CHECK(recognized({}, {"DeepLab", "resnet18"}).spec == recognized({}).spec);
  CHECK(recognized({}, {"encnet", ""}).spec.model == "encnet");

  const RecognizedSegmenter old = recognized({{"meta.config", R"(
img_norm_cfg = dict(mean=[0, 51., 127.5], std=[255, 255, 2.55e1], to_rgb=True)
model = dict(
    backbone=dict(type='ResNetV1c', dilations=(1, 1, 1, 2), strides=(1, 2, 2, 1), style='pytorch'),
    decode_head=dict(dilations=[1, 6, 12, 18,], align_corners=False))
model = dict(decode_head = dict(align_corners = True),  # was: align_corners=False
             auxiliary_head=dict(align_corners=False)))"},
                                              {"meta.CLASSES", R"(["road", "sky"])"},
                                              {"meta.PALETTE", "[[1,2,3],[4,5,6]]"}});
  CHECK(old.mean == std::vector{0.0F, 0.2F, 0.5F});
  CHECK(old.deviation == std::vector{1.0F, 1.0F, 0.1F});
  CHECK(old.corners_known);
  CHECK(old.spec.align_corners);
  CHECK(old.spec.output_stride == 16);
  CHECK(old.class_names == std::vector<std::string>{"road", "sky"});
  CHECK(old.colors == Palette{{1, 2, 3}, {4, 5, 6}});

  const RecognizedSegmenter recent =
      recognized({{"meta.cfg.model.decode_head.align_corners", "true"},
                  {"meta.dataset_meta.classes", R"(["one"])"},
                  {"meta.dataset_meta.palette", "null"}});
  CHECK(recent.spec.align_corners);
  CHECK(recent.class_names.empty());
  CHECK(recent.mean.empty());
  CHECK_THROWS_AS(recognized({{"meta.cfg", "data_preprocessor = dict(bgr_to_rgb=False)"}}),
                  InputError);
  CHECK(recognized({{"meta.cfg", "align_corners = True"}}).spec.align_corners);
  CHECK_THROWS_WITH_AS(
      recognized({{"meta.cfg", "model = dict(backbone=dict(multi_grid=(1, 2, 4)))"}}),
      doctest::Contains("backbone.multi_grid = (1,2,4)"), InputError);
}

TEST_CASE("parts that do not go together are refused by name") {
  const auto check_refused = [](const SegmenterSpec& spec, const char* words) {
    CHECK_THROWS_WITH_AS(validate(spec), doctest::Contains(words), InputError);
  };
  check_refused({.model = "segnet"}, "unknown model 'segnet'; `model` takes encnet, fcn,");
  check_refused({.backbone = "vgg16"}, "unknown backbone 'vgg16'");
  check_refused({.model = "upernet", .backbone = "wideresnet38"},
                "the model upernet reads the fine feature maps, which the backbone wideresnet38");
  check_refused({.model = "encnet", .backbone = "wideresnet50", .lateral = true},
                "wideresnet50 lacks");
  check_refused({.model = "encnet", .output_stride = 16, .lateral = true}, "`output_stride = 8`");
  check_refused({.backbone = "wideresnet38", .output_stride = 16}, "8 or 32");
  check_refused({.backbone = "xception65", .rectify = true}, "xception65 has no rectified");
  check_refused({.se_loss = true}, "deeplab has no Encoding layer");

  Weights backbone{{{"conv1.weight", {64, 3, 7, 7}, {}}}, {}};
  CHECK_THROWS_WITH_AS(recognize_segmenter(backbone), doctest::Contains("no segmentation head"),
                       InputError);
}

TEST_CASE("the model zoo's entries are networks that the library has") {
  for (const ZooEntry& entry : zoo_entries()) CHECK_NOTHROW(validate(entry.spec));
  const ZooEntry entry = zoo_entry("EncNet_ResNet101s_PContext");
  CHECK(entry.spec == SegmenterSpec{.model = "encnet",
                                    .backbone = "resnet101s",
                                    .classes = 59,
                                    .aux = true,
                                    .se_loss = true,
                                    .lateral = true});
  CHECK(zoo_entry("encnet_resnet101s_ade").crop_size == 576);
  CHECK_THROWS_WITH_AS(zoo_entry("fcn"), doctest::Contains("fcn_resnet50s_ade"), InputError);
}

}  // namespace
}  // namespace encoding::testing
