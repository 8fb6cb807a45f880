// EfficientNet, ConvNeXt, DINOv2 and the light head: what the parity cases do not show.

#include <doctest/doctest.h>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <string>
#include <utility>
#include <vector>

#include "encoding/cpu.hpp"
#include "encoding/encoding.hpp"
#include "encoding/models/recognition/recognize.hpp"
#include "encoding/train/match_classes.hpp"
#include "encoding/train/transfer.hpp"
#include "support/array.hpp"
#include "support/labels.hpp"
#include "support/refusals.hpp"

namespace encoding::testing {
namespace {

constexpr Dinov2Options tiny_dinov2{.width = 16, .heads = 2, .blocks = 4, .table_side = 3};
constexpr ConvNextOptions tiny_convnext{.blocks = {1, 1, 2, 1}, .width = 8};
constexpr EfficientNetOptions tiny_efficientnet{.width = 0.25, .depth = 0.5};

/// Calls `check(make)` for each family. `make(change)` gives a small one, after `change(options)`.
template <class Check>
void for_each_small_backbone(const Check& check) {
  const auto changed = [](auto options, const auto& change) {
    change(options);
    return options;
  };
  check(
      [&](auto change) { return EfficientNet<SyncBatchNorm>(changed(tiny_efficientnet, change)); });
  check([&](auto change) { return ConvNext(changed(tiny_convnext, change)); });
  check([&](auto change) { return Dinov2(changed(tiny_dinov2, change)); });
}

/// The loss and then all gradients of one step under the light head.
template <Backbone Body>
std::vector<float> step_of(const Body& body, const TapeOptions& options, Index channels = 3,
                           Precision precision = Precision::fp32) {
  Context<Cpu> context({.precision = precision});
  Segmenter net(body, LightHead({.channels = body.channels(), .classes = 3, .width = 8}));
  const Parameters parameters = initialize(context, net);
  const Shape shape{4, 45, 71, channels};
  const Tensor images = context.upload_images(shape, random_array(shape, 1).floats());
  const Labels labels(context, shape, random_labels(shape.with_channels(3)), 3);
  Tape tape(context, options);
  const Gradients gradients = tape.gradients(segmentation_loss(tape, net(tape, images), labels));
  std::vector<float> all = context.download(gradients.loss());
  for (const auto& [name, parameter] : parameters) {
    if (!parameter.trainable()) continue;
    const std::vector<float> own = context.download(gradients.of(parameter.value()));
    all.insert(all.end(), own.begin(), own.end());
  }
  return all;
}

template <Visitable M>
StateDict shapes_of(M net) {
  StateDict layout;
  for (const auto& [name, parameter] : parameters_of(net)) {
    layout.push_back({name, parameter.dimensions(), {}});
  }
  return layout;
}

TEST_CASE("backbones: recomputing blocks changes no bit, also with stochastic depth") {
  for_each_small_backbone([](auto make) {
    const auto plain = make([](auto& options) { options.in_channels = 5; });
    const auto dropping = make([](auto& options) {
      options.in_channels = 5;
      options.stochastic_depth = 0.9F;
    });
    const std::vector<float> kept = step_of(plain, {}, 5);
    const std::vector<float> dropped = step_of(dropping, {}, 5);
    CHECK((kept != dropped));
    CHECK((kept == step_of(plain, {.recompute_blocks = true}, 5)));
    CHECK((dropped == step_of(dropping, {.recompute_blocks = true}, 5)));
    CHECK((step_of(plain, {.dropout = false}, 5) == step_of(dropping, {.dropout = false}, 5)));
  });
}

TEST_CASE("backbones: they train in bf16" * doctest::skip(!Cpu::supports_bf16())) {
  for_each_small_backbone([](auto make) {
    const auto body = make([](auto& /*options*/) {});
    CHECK(step_of(body, {}, 3, Precision::bf16)[0] ==
          doctest::Approx(step_of(body, {})[0]).epsilon(0.05));
  });
}

TEST_CASE("backbones: each map has the stride and the width that they tell") {
  Context<Cpu> context;
  const auto check = [&](auto backbone, Index side) {
    allocate(context, backbone);
    Tape tape(context, inference);
    const Features features = backbone(tape, context.zeros({1, side, 2 * side, 3}));
    for (std::size_t i = 0; i < features.size(); ++i) {
      const Index rows = side / backbone.strides()[i];
      CHECK(features[i].shape() == Shape{1, rows, 2 * rows, backbone.channels()[i]});
    }
  };
  for (const Index stride : {8, 16, 32}) {
    check(ConvNext({.blocks = {1, 1, 1, 1}, .width = 8, .output_stride = stride}), 64);
    for (const auto variant :
         {EfficientNetVariant::timm, EfficientNetVariant::tensorflow, EfficientNetVariant::smp}) {
      check(EfficientNet<SyncBatchNorm>(
                {.width = 0.25, .depth = 0.25, .output_stride = stride, .variant = variant}),
            64);
    }
  }
  check(Dinov2(tiny_dinov2), 28);
  check_mentions(refusal([&] { check(ConvNext(tiny_convnext), 31); }), {"32 pixels", "larger"});
}

TEST_CASE("DINOv2: its maps see the last pixel, and follow new sizes and new weights") {
  Context<Cpu> context;
  Dinov2 net(tiny_dinov2);
  const Parameters parameters = initialize(context, net);
  const auto last_map = [&](const Array& images, const TapeOptions& options) {
    Tape tape(context, options);
    return context.download(net(tape, context.upload(images.shape, images.floats()))[3].value());
  };
  Array images = random_array({1, 27, 29, 3}, 1);
  const std::vector<float> before = last_map(images, inference);
  CHECK(std::ssize(before) == 2 * 3 * tiny_dinov2.width);
  images.values.back() += 1;
  CHECK((last_map(images, inference) != before));

  // A pass with gradients keeps no table of positions.
  const auto check_fresh = [&](const Array& input) {
    const std::vector<float> got = last_map(input, inference);
    const std::vector<float> wanted = last_map(input, {.training = false});
    for (std::size_t i = 0; i < got.size(); ++i) REQUIRE(std::abs(got[i] - wanted[i]) < 1e-4);
    last_map(input, inference);
  };
  const Array turned = random_array({1, 29, 27, 3}, 2);
  check_fresh(turned);
  reset_parameters(context, parameters, 2);
  check_fresh(turned);
}

TEST_CASE("light: dropping weights for each image is dropping its channels") {
  Context<Cpu> context;
  const Shape shape{3, 4, 5, 24};
  const Variable map = context.upload(shape, random_array(shape, 1).floats());
  LightHead head({.channels = {0, 0, 0, 24}, .classes = 2, .width = 8, .dropout = 0.5F});
  initialize(context, head);
  Tape dropping(context);
  const Variable logits = head(dropping, {{}, {}, {}, map}).logits;
  CHECK(logits.shape() == Shape{3, 8, 10, 2});

  Tape same_draws(context);
  const Tensor dropped = dropout(same_draws, map, {.rate = 0.5F, .whole_channels = true}).value();
  Tape plain(context, inference);
  const std::vector<float> got = context.download(logits.value());
  const std::vector<float> wanted =
      context.download(head(plain, {{}, {}, {}, dropped}).logits.value());
  for (std::size_t i = 0; i < got.size(); ++i) REQUIRE(std::abs(got[i] - wanted[i]) < 1e-5);
}

TEST_CASE("light: its four outputs for a class move with the class's name") {
  StateDict state{{"head.project.c4.weight", {1, 1}, {0}},
                  {"head.classifier.weight", {8, 1, 1, 1}, {0, 1, 2, 3, 4, 5, 6, 7}}};
  match_classes(state, {"road", "sky"}, {"sky", "road"});
  CHECK(state[1].values == std::vector<float>{4, 5, 6, 7, 0, 1, 2, 3});
}

TEST_CASE("backbones: every head runs on each family, and comes back from its export") {
  Context<Cpu> context;
  for (const char* backbone : {"efficientnet_b0", "convnext_tiny", "dinov2_small"}) {
    for (const std::string& model : segmenter_names()) {
      INFO(model, " on ", backbone);
      SegmenterSpec spec = default_segmenter_spec(model, backbone);
      spec.aux = true;
      spec.lateral = model == "encnet";
      auto net = make_segmenter<Cpu>(spec);
      Weights weights;
      for (const auto& [name, parameter] : allocate(context, net)) {
        weights.state.push_back({name, parameter.dimensions(), {}});
      }
      Tape tape(context, {.gradients = false});
      CHECK(net(tape, context.zeros({2, 33, 47, 3})).main.coarse.shape().channels == spec.classes);

      const StateDict own = weights.state;
      to_original_segmenter_names(weights.state, spec);
      const SegmenterSpec found = recognize_segmenter(weights).spec;
      CHECK((found.model == model && found.backbone == backbone && found.classes == spec.classes &&
             found.output_stride == spec.output_stride));
      CHECK(std::ranges::equal(weights.state, own, {}, &NamedArray::name, &NamedArray::name));
    }
  }
}

TEST_CASE("backbones: defaults suit them, and what they cannot do is refused with the fix") {
  CHECK(default_segmenter_spec("deeplab", "dinov2_base").output_stride == 14);
  CHECK(default_segmenter_spec("light", "resnet18").output_stride == 16);
  CHECK(default_segmenter_spec("fcn", "efficientnet_b1").align_corners);
  CHECK_FALSE(default_segmenter_spec("fcn", "convnext_tiny").align_corners);
  const auto refused = [](const SegmenterSpec& spec) { return refusal([&] { validate(spec); }); };
  check_mentions(refused({.backbone = "dinov2_small"}), {"`output_stride` 14, not 8"});
  check_mentions(refused({.stochastic_depth = 0.1F}), {"resnet50", "`stochastic_depth`"});
  check_mentions(refused({.model = "light", .options = {{"width", 0.5}}}), {"width is 0.5"});
  check_mentions(refusal([] { return ConvNext({.stochastic_depth = 1}); }), {"below 1"});
}

TEST_CASE("backbones: weights move between a classifier and a segmenter") {
  for (const char* backbone : {"efficientnet_b0", "convnext_tiny", "dinov2_small"}) {
    INFO(backbone);
    auto classifier = make_classifier<Cpu>({.backbone = backbone});
    auto segmenter = make_segmenter<Cpu>(default_segmenter_spec("light", backbone));
    const Parameters classifying = parameters_of(classifier);
    const Parameters segmenting = parameters_of(segmenter);
    const StateDict of_segmenter = shapes_of(std::move(segmenter));
    CHECK(match_weights(classifying, of_segmenter).loaded.size() ==
          match_weights(segmenting, shapes_of(std::move(classifier))).loaded.size());
    CHECK_THROWS_AS(match_weights(classifying, of_segmenter, ""), InputError);
  }
  StateDict sorted{{"pretrained.blocks.0.0.conv_dw.weight", {1, 1, 1, 1}, {1}},
                   {"pretrained.conv_stem.weight", {1, 1, 1, 1}, {1}}};
  CHECK(adapt_input_channels(sorted, 2, "pretrained.", 1));
  CHECK((sorted[0].shape[1] == 1 && sorted[1].shape[1] == 2));
}

TEST_CASE("DINOv2: timm's tensors are renamed and cut, and registers are not lost on the way") {
  StateDict timm{
      {"cls_token", {1, 1, 2}, {1, 2}},     {"patch_embed.proj.weight", {384, 3, 14, 14}, {}},
      {"blocks.0.ls1.gamma", {384}, {}},    {"blocks.0.attn.qkv.bias", {6}, {1, 2, 3, 4, 5, 6}},
      {"blocks.11.ls1.gamma", {384}, {}},   {"blocks.11.attn.proj.bias", {384}, {}},
      {"head.weight", {2, 2}, {1, 2, 3, 4}}};
  Weights wrapped{timm};
  for (NamedArray& array : wrapped.state) array.name.insert(0, "model.");
  detail::unwrap_network(wrapped, built_in_catalog());
  to_own_classifier_names(wrapped.state);
  CHECK(infer_backbone(wrapped.state) == "dinov2_small");
  const auto values = [&](const char* name) {
    const NamedArray* const array = find_array(wrapped.state, name);
    return array != nullptr ? array->values : std::vector<float>();
  };
  CHECK(values("pretrained.embeddings.cls_token") == std::vector<float>{1, 2});
  CHECK(values("pretrained.encoder.layer.0.attention.attention.key.bias") ==
        std::vector<float>{3, 4});
  CHECK(values("fc.weight") == std::vector<float>{1, 2, 0, 0, 3, 4, 0, 0});

  timm.push_back({"reg_token", {1, 4, 384}, {}});
  to_own_segmenter_names(timm);
  CHECK_FALSE(infer_backbone(timm).has_value());
  CHECK(find_array(timm, "pretrained.embeddings.register_tokens") != nullptr);
}

}  // namespace
}  // namespace encoding::testing
