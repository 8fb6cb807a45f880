// The files' structure, and the refusals.

#include <doctest/doctest.h>

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

#include "encoding/io/export_onnx.hpp"
#include "encoding/nn/aspp.hpp"
#include "encoding/nn/conv_transpose2d.hpp"
#include "encoding/nn/encoding_layer.hpp"
#include "encoding/nn/encoding_variants.hpp"
#include "encoding/nn/group_norm.hpp"
#include "encoding/nn/inspiration.hpp"
#include "encoding/nn/l2_normalize.hpp"
#include "encoding/nn/pool.hpp"
#include "encoding/nn/pyramid_pooling.hpp"
#include "encoding/nn/reduce.hpp"
#include "encoding/nn/reshape.hpp"
#include "encoding/nn/self_attention.hpp"
#include "encoding/nn/split_attention.hpp"
#include "encoding/nn/upsample_conv2d.hpp"
#include "encoding/ops/scale_shift.hpp"
#include "encoding/train/export_with_preprocessing.hpp"
#include "support/backend.hpp"
#include "support/onnx_files.hpp"
#include "support/refusals.hpp"
#include "support/scratch.hpp"

namespace encoding::testing::onnx_files {

TEST_CASE("an ONNX file has free sizes, the weights under their names, and the metadata") {
  const Scratch folder;
  TestContext context;
  auto net = conv_unit<BatchNorm>({.in = 3, .out = 4, .kernel = 3});
  const Parameters parameters = initialize(context, net);
  export_onnx(folder / "model.onnx", context, net, {.metadata = {{"classes", "sky,road"}}});

  const OnnxFile file{content_of(folder / "model.onnx")};
  CHECK(file.types() == Texts{"Conv", "BatchNormalization", "Relu", "Identity"});
  CHECK(file.axes(11) == Texts{"batch", "3", "height", "width"});
  CHECK(file.axes(12) == Texts{"batch", "4", "height", "width"});
  for (const NamedArray& array : state_dict(context, parameters))
    CHECK(file.weights(array.name) == array.values);
  CHECK(field(file.model, {8, 2}) == "17");
  CHECK(field(file.model, {14, 1}) == "classes");
  CHECK(field(file.model, {14, 2}) == "sky,road");
}

TEST_CASE("an ONNX file may have one size, and may take pixels and give classes") {
  const Scratch folder;
  const std::filesystem::path path = folder / "model.onnx";
  TestContext context;
  Conv2d conv({.in = 5, .out = 4});
  Custom net{[&](TestTape& tape, const Variable& x) { return conv(tape, x); },
             [&](const Visitor& visitor) { visitor("conv", conv); }};
  initialize(context, net);
  export_onnx(path, context, net, {.channels = 5, .input_size = {6, 9}});
  CHECK(OnnxFile{content_of(path)}.axes(11) == Texts{"1", "5", "6", "9"});
  CHECK(OnnxFile{content_of(path)}.axes(12) == Texts{"1", "4", "6", "9"});
  for (const Size size : {Size{0, 9}, {100'000, 100'000}}) {
    check_mentions(refusal([&] { export_onnx(path, context, net, {.input_size = size}); }),
                   {"`input_size`"});
  }

  const SegmenterCard card{
      .spec = {.in_channels = 5}, .normalization = Normalization::imagenet(5), .scale = {{8, 8}}};
  export_onnx_with_preprocessing(path, context, net, card);
  const OnnxFile any{content_of(path)};
  CHECK(any.axes(11) == Texts{"batch", "height", "width", "5"});
  CHECK(any.axes(12) == Texts{"batch", "height", "width"});
  CHECK(field(any.graph, {11, 2, 1, 1}) == "2");  // uint8
  export_onnx_with_preprocessing(path, context, net, card, {.input_size = {30, 40}});
  const OnnxFile fixed{content_of(path)};
  CHECK(fixed.axes(11) == Texts{"1", "30", "40", "5"});
  CHECK(fixed.axes(12) == Texts{"1", "30", "40"});
  CHECK(fixed.types().back() == "ArgMax");
  CHECK_FALSE(fixed.has("Shape"));

  SegmenterCard chosen = card;
  chosen.pixels = {.bands = {5, 4, 3, 2, 1}};
  check_mentions(refusal([&] { export_onnx_with_preprocessing(path, context, net, chosen); }),
                 {"`bands`"});

  const ClassifierCard other{.spec = {.in_channels = 5}, .normalization = card.normalization};
  check_mentions(refusal([&] { export_onnx_with_preprocessing(path, context, net, other); }),
                 {"gives a map"});
}

TEST_CASE("every dense layer has an ONNX form") {
  const Conv2dOptions conv{.in = map_channels, .out = map_channels, .kernel = 3};
  for (const Rectify mode : {Rectify::sum, Rectify::average}) {
    const Conv2d layer(
        {.in = map_channels, .out = 4, .kernel = 3, .stride = 2, .dilation = 3, .rectify = mode});
    CHECK(exported_layer(mode == Rectify::sum ? "rectify" : "rectify_avg", layer).has("Range"));
  }
  const Conv2d depthwise({.in = map_channels,
                          .out = map_channels,
                          .kernel = 3,
                          .dilation = 2,
                          .groups = map_channels});
  CHECK(exported_layer("depthwise", depthwise).types() == Texts{"Conv", "Identity"});
  CHECK(exported_layer("group_norm", Sequential{GroupNorm(map_channels), LeakyRelu{}})
            .has("LeakyRelu"));
  for (const Index radix : {1, 2, 4}) {
    const SplitAttentionConv2d<BatchNorm> layer(
        {.in = map_channels, .out = map_channels, .kernel = 3, .groups = 2}, radix);
    CHECK(exported_layer(detail::text("radix", radix), layer).has("Softmax") == (radix > 1));
  }
  for (const Index mixtures : {1, 2}) {
    const SelfAttention<BatchNorm> layer(
        {.channels = map_channels, .heads = 2, .mixtures = mixtures});
    CHECK(exported_layer(detail::text("attention", mixtures), layer).has("Softmax"));
  }
  CHECK(exported_layer("aspp", Aspp<BatchNorm>({.in = map_channels, .out = 4})).has("Resize"));
  for (const bool corners : {false, true}) {
    const OnnxFile file = exported_layer(detail::text("pyramid", corners),
                                         PyramidPooling<BatchNorm>({map_channels, 2, corners}));
    CHECK(file.axes(12) == Texts{"batch", "16", "height", "width"});
  }
  const Sequential deepten{EncodingLayer(map_channels, 3), Reshape{}, L2Normalize{},
                           Linear(3 * map_channels, 5)};
  CHECK(exported_layer("deepten", deepten).axes(12) == Texts{"batch", "5"});
  CHECK(exported_layer("encoding_drop", EncodingDrop(map_channels, 3)).axes(12) ==
        Texts{"batch", "8", "1", "3"});
  CHECK_FALSE(
      exported_layer("encoding_cosine", EncodingCosine(map_channels, 3)).has("ReduceSumSquare"));
  CHECK(exported_layer("upsample", UpsampleConv2d(conv, 2)).axes(12) ==
        Texts{"batch", "8", "?", "?"});
  CHECK(exported_layer("conv_transpose", ConvTranspose2d({.in = map_channels,
                                                          .out = 6,
                                                          .kernel = 3,
                                                          .padding = 1,
                                                          .output_padding = 1,
                                                          .groups = 2,
                                                          .bias = true}))
            .has("ConvTranspose"));
  CHECK(exported_layer("unit_length", L2Normalize{}).has("ReduceL2"));
  CHECK(exported_layer("gram", GramMatrix{}).axes(12) == Texts{"batch", "8", "1", "8"});
  CHECK(exported_layer("mean_height", MeanOver{Dimension::height}).axes(12) ==
        Texts{"batch", "8", "1", "width"});
  CHECK(exported_layer("mean_width", MeanOver{Dimension::width}).axes(12) ==
        Texts{"batch", "8", "height", "1"});
  CHECK(exported_layer("sum_width", SumOver{Dimension::width}).has("ReduceSum"));

  ContextEncoding<BatchNorm> encoder({.channels = map_channels, .codewords = 4, .se_classes = 5});
  const OnnxFile file =
      exported("context", {[&](TestTape& tape, const Variable& x) { return encoder(tape, x).map; },
                           [&](const Visitor& visitor) { encoder.visit(visitor); }});
  CHECK(file.weights("encoding.3.codewords").size() == 4 * map_channels);
  CHECK(file.weights("selayer.weight").empty());  // The result does not need it.

  const auto tuned = [](TestTape& tape, const Variable& x) {
    const Tensor matrix =
        tape.context().upload({1, 1, map_channels, 3}, draws(3 * map_channels, -1, 1));
    const Tensor change = tape.context().upload({1, 1, 2, 3}, draws(6, -1, 1));
    return scale(tape, scale_shift(tape, times_matrix(tape, x, matrix), change), 0.5F);
  };
  CHECK(exported("constants", {tuned}).has("MatMul"));
}

TEST_CASE("pools are exported without the ceiling mode") {
  for (Index kind = 0; const PoolOptions& pool : {PoolOptions{2, 2, 0, true, false},
                                                  {3, 2, 1, true, true},
                                                  {3, 2, 1, false, true},
                                                  {3, 3, 1, true, false},
                                                  {2, 3, 1, true, true}}) {
    for (const OnnxFile& file : {exported_layer(detail::text("average", kind), AvgPool2d(pool)),
                                 exported_layer(detail::text("max", kind), MaxPool2d(pool))}) {
      CHECK(file.axes(12) == Texts{"batch", "8", "?", "?"});
      CHECK(file.graph.find("ceil_mode") == std::string::npos);
    }
    ++kind;
  }
}

TEST_CASE("an exported resize follows the map whose size it was given") {
  const auto resized = [](const std::string& name, const std::function<Size(Size, Size)>& choose) {
    return exported(name, {[&](TestTape& tape, const Variable& x) {
                      const Variable half = max_pool2d(tape, x, {});
                      return resize(tape, half, choose(x.shape().size(), half.shape().size()));
                    }});
  };
  CHECK(resized("to_input", [](Size full, Size) { return full; }).axes(12) ==
        Texts{"batch", "8", "height", "width"});
  CHECK(resized("to_fixed", [](Size full, Size) { return Size{4, full.width}; }).axes(12) ==
        Texts{"batch", "8", "4", "width"});
  CHECK(resized("to_double", [](Size, Size half) {
          return Size{2 * half.height, 2 * half.width};
        }).has("Mul"));
  CHECK_FALSE(resized("to_itself", [](Size, Size half) { return half; }).has("Resize"));
  CHECK(resized("to_computed", [](Size full, Size) {
          return Size{full.height + 1, (full.width + 2) / 3 * 3};
        }).has("Div"));
  check_mentions(refusal([&] {
                   resized("",
                           [](Size full, Size) { return Size{full.area() % 11 + 1, full.width}; });
                 }),
                 {"a resize goes to a size"});
}

TEST_CASE("an export refuses what it could only freeze, and leaves no file") {
  const Scratch folder;
  TestContext context;
  Conv2d stem({.in = 3, .out = 4});
  const auto refusal_of = [&](const std::function<Variable(TestTape&, const Variable&)>& after,
                              const OnnxOptions& options = {}) {
    Custom net{[&](TestTape& tape, const Variable& x) { return after(tape, stem(tape, x)); },
               [&](const Visitor& visitor) { visitor("stem", stem); }};
    initialize(context, net);
    return refusal([&] { export_onnx(folder / "a.onnx", context, net, options); });
  };
  const auto own_kernel = [](TestTape& tape, const Variable& x) -> Variable {
    return tape.context().clone(x.value(), x.type());
  };
  check_mentions(refusal_of(own_kernel), {"stem", "no ONNX form"});
  const auto then_relu = [&](TestTape& tape, const Variable& x) {
    return relu(tape, own_kernel(tape, x));
  };
  check_mentions(refusal_of(then_relu), {"stem", "no ONNX form"});
  check_mentions(refusal_of(then_relu, {.input_size = {8, 8}}), {"stem", "no ONNX form"});
  check_mentions(refusal_of([](TestTape& tape, const Variable& x) {
                   return x.shape().height > 50 ? relu(tape, x) : x;
                 }),
                 {"stem", "chooses its operations"});
  check_mentions(refusal_of([](TestTape& tape, const Variable& x) {
                   return compute(tape, x / x.shape().width);
                 }),
                 {"options change"});
  // At all sizes that are tried this map is one pixel, so a resize to 1x1 may or may not mean its
  // size.
  const auto ambiguous = [](TestTape& tape, const Variable& x) {
    return resize(tape, max_pool2d(tape, x, {.kernel = 1024, .stride = 1024, .ceil_mode = true}),
                  {1, 1});
  };
  check_mentions(refusal_of(ambiguous), {"larger"});
  check_mentions(refusal_of(Relu{}, {.channels = 5}), {"does not run", "5 channels"});
  check_mentions(refusal_of(Relu{}, {.large_trace = {33, 97}}), {"97x33"});

  detail::onnx::Graph graph;
  graph("Identity", {graph.weights({"huge", {Index{1} << 29U}, {}})});
  check_mentions(refusal([&] { graph.write(folder / "a.onnx", {}); }), {"a.onnx", "2 GiB"});
  CHECK(std::filesystem::is_empty(folder.path()));
}

}  // namespace encoding::testing::onnx_files
