#include <doctest/doctest.h>

#include <string>
#include <vector>

#include "encoding/cpu.hpp"
#include "encoding/encoding.hpp"
#include "support/refusals.hpp"
#include "train/tiny_model.hpp"

namespace encoding::testing {
namespace {

/// It has only `channels()`, and only c4.
struct PatchBackbone {
  Conv2d patches;

  [[nodiscard]] static FeatureChannels channels() { return {0, 0, 0, 16}; }
  template <Backend B>
  Features operator()(Tape<B>& tape, const Variable& images) {
    return {Variable(), Variable(), Variable(), patches(tape, images)};
  }
  void visit(const Visitor& visitor) { visitor("patches", patches); }
};

struct LinearHead {
  Conv2d classifier;

  template <Backend B>
  HeadOutput operator()(Tape<B>& tape, const Features& features) {
    return {.logits = classifier(tape, features[3])};
  }
  void visit(const Visitor& visitor) { visitor("classifier", classifier); }
};

ModelRegistry<Cpu> own_models() {
  ModelRegistry<Cpu> models;
  models.add_backbone(
      {.names = {"patches"},
       .output_strides = {8},
       .has_fine_features = false,
       .first_layers = {"patches"},
       .recognize =
           [](const std::string&, const StateDict& state) {
             return find_array(state, "pretrained.patches.weight") != nullptr;
           }},
      [](const BackboneSpec& spec) {
        return PatchBackbone{Conv2d({.in = spec.in_channels, .out = 16, .kernel = 8, .stride = 8})};
      });
  models.add_head(
      {.name = "linear",
       .defaults = {.backbone = "patches", .options = {{"kernel", 1}}},
       .signatures = {{"head.classifier.", "head.classifier"}}},
      [](const SegmenterSpec& spec, const FeatureShapes& features) {
        return LinearHead{Conv2d({.in = features.channels[3],
                                  .out = spec.classes,
                                  .kernel = static_cast<Index>(spec.options.at("kernel"))})};
      });
  models.add_model({.name = "tiny"}, [](const SegmenterSpec&) { return TinyModel(); });
  return models;
}

TEST_CASE("registry: an own backbone and head are made by name, and recognised by their tensors") {
  const ModelRegistry<Cpu> models = own_models();
  Context<Cpu> context;
  auto net =
      models.make({.model = "Linear", .backbone = "PATCHES", .classes = 5, .in_channels = 4});
  const StateDict state = state_dict(context, initialize(context, net));
  Tape tape(context, inference);
  CHECK(net(tape, context.zeros({1, 16, 24, 4})).main.coarse.shape() == Shape{1, 2, 3, 5});
  CHECK(models.catalog().infer_spec(state) == SegmenterSpec{.model = "linear",
                                                            .backbone = "patches",
                                                            .classes = 5,
                                                            .in_channels = 4,
                                                            .options = {{"kernel", 1}}});

  StateDict bare{{"patches.weight", {1}, {0}}};
  models.catalog().to_own_names(bare);
  CHECK(bare[0].name == "pretrained.patches.weight");

  auto wide = models.make({.model = "linear", .backbone = "patches", .options = {{"kernel", 3}}});
  CHECK(parameters_of(wide).back().parameter.dimensions() == std::vector<Index>{21, 16, 3, 3});
  auto classifier = make_classifier(models, {.backbone = "patches", .classes = 7});
  CHECK(parameters_of(classifier).back().parameter.dimensions() == std::vector<Index>{7});
}

TEST_CASE("registry: what is missing, taken or does not fit is named") {
  ModelRegistry<Cpu> models = own_models();
  const auto refused = [&](const SegmenterSpec& spec) {
    return refusal([&] { return models.make(spec); });
  };
  check_mentions(refused({.model = "fcn"}), {"unknown model 'fcn'", "linear or tiny"});
  check_mentions(refused({.model = "linear"}), {"unknown backbone 'resnet50'", "patches"});
  check_mentions(refused({.model = "linear", .backbone = "patches", .output_stride = 16}),
                 {"8, not 16"});
  check_mentions(refused({.model = "linear", .backbone = "patches", .options = {{"depth", 2}}}),
                 {"no option 'depth'", "kernel"});
  check_mentions(refused({.model = "tiny", .backbone = "patches"}),
                 {"whole network", "`backbone`"});
  check_mentions(refused({.model = "tiny", .backbone = "", .aux = true}), {"`aux`"});
  check_mentions(refusal([&] { built_in_catalog().require_registered("a.pth", "fcn", "patches"); }),
                 {"a.pth needs the backbone 'patches'"});
  const auto tiny = [](const SegmenterSpec&) { return TinyModel(); };
  check_mentions(refusal([&] { models.add_model({.name = "tiny"}, tiny); }), {"'tiny' twice"});
  check_mentions(refusal([&] { models.add_model({.name = "Big"}, tiny); }), {"lower case"});
}

TEST_CASE("registry: each built-in backbone's strides are those of its maps") {
  const ModelRegistry<Cpu> models = built_in_backbones<Cpu>();
  Context<Cpu> context;
  const auto check = [&](auto backbone) {
    allocate(context, backbone);
    Tape tape(context, inference);
    const Features features = backbone(tape, context.zeros({1, 32, 32, 3}));
    for (std::size_t i = 0; i < features.size(); ++i)
      CHECK(backbone.strides()[i] == (features[i] ? 32 / features[i].shape().height : 0));
  };
  for (const Index stride : {8, 16, 32}) {
    check(models.make_backbone({"resnet18", stride}));
    check(Xception<SyncBatchNorm>({.output_stride = stride, .middle_blocks = 1}));
    if (stride != 16) check(WideResNet<SyncBatchNorm>({.output_stride = stride, .width = 4}));
  }
  CHECK(own_models().make_backbone({"patches"}).strides() == FeatureStrides{4, 8, 16, 32});
}

}  // namespace
}  // namespace encoding::testing
