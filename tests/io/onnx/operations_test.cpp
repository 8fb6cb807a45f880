// Expressions, operations along any axis, and the blocks that are made of them.

#include <doctest/doctest.h>

#include <functional>
#include <limits>
#include <string>
#include <vector>

#include "encoding/models/backbones/convnext.hpp"
#include "encoding/models/backbones/dinov2.hpp"
#include "encoding/models/backbones/efficientnet_blocks.hpp"
#include "encoding/nn/batch_norm.hpp"
#include "encoding/nn/conv_transpose2d.hpp"
#include "encoding/nn/group_norm.hpp"
#include "encoding/nn/residual.hpp"
#include "encoding/ops/matmul.hpp"
#include "encoding/ops/reduce.hpp"
#include "encoding/ops/softmax.hpp"
#include "support/onnx_files.hpp"
#include "support/refusals.hpp"

namespace encoding::testing::onnx_files {

using Operation = std::function<Variable(TestTape&, const Variable&)>;

Texts same_axes() { return {"batch", "8", "height", "width"}; }

Variable drawn(TestTape& tape, Shape shape) {
  return tape.context().upload(shape, draws(shape.count(), -1, 1));
}

/// The same map, which the graph then holds with its channels last.
Variable with_channels_last(TestTape& tape, const Variable& x) {
  return reshape(tape, x, x.shape());
}

TEST_CASE("every function of an expression is exported") {
  const Operation curves = [](TestTape& tape, const Variable& x) {
    const Variable positive = compute(tape, abs(x) + 0.5F);
    return concatenate(
        tape, {compute(tape, sqrt(positive) + rsqrt(positive) - log(positive) * log1p(positive)),
               compute(tape, sin(x) / exp(x) + cos(x) * tanh(x) - square(x) + pow(positive, x)),
               compute(tape, erf(x) + sigmoid(x) + relu(-x) + softplus(x) + silu(x) + gelu(x)),
               compute(tape, clamp(x, -1, 0.5F) + maximum(x, positive - 1) + minimum(0.25F, x) +
                                 (2 - x) + 3 / positive)});
  };
  CHECK(exported("curves", {curves}).axes(12) == Texts{"batch", "32", "height", "width"});
  const Operation choices = [](TestTape& tape, const Variable& x) {
    const Variable half = relu(tape, x);
    return compute(tape,
                   where(x < 1, x, 3) + 2 * (half >= x) + 4 * (half != x) + where(half, 1, -x));
  };
  CHECK(exported("choices", {choices}).has("Where"));
  const Operation broadcasts = [](TestTape& tape, const Variable& x) {
    const Variable gains = drawn(tape, {.channels = map_channels});
    return compute(tape,
                   (1 + gains) * x - mean(tape, x, Over::height) * max(tape, x, Over::channels));
  };
  CHECK(exported("broadcasts", {broadcasts}).axes(12) == same_axes());
}

/// An activation with no `to_onnx`.
struct Doubling {
  template <int W>
  Pack<W> operator()(Pack<W> x) const {
    return x + x;
  }
  template <int W>
  [[nodiscard]] Pack<W> backward(Pack<W> /*x*/, Pack<W> gradient) const {
    return gradient + gradient;
  }
};

TEST_CASE("an activation that would fuse into a layer is exported") {
  const Conv2d conv({.in = map_channels, .out = map_channels, .kernel = 3});
  const Conv2d depthwise(
      {.in = map_channels, .out = map_channels, .kernel = 5, .groups = map_channels});
  const Activate mish([](const auto& x) { return x * tanh(softplus(x)); });
  const OnnxFile file = exported_layer(
      "activations",
      Sequential{
          Sequential{conv, Gelu{}, depthwise, Gelu{}, conv, BatchNorm(map_channels), Gelu{}},
          Sequential{GroupNorm(map_channels), Gelu{}, LayerNorm(map_channels), Gelu{},
                     Linear(map_channels, map_channels), Gelu{}},
          Residual{Sequential{conv, BatchNorm(map_channels)}, Identity{}, Gelu{}},
          Sequential{ConvTranspose2d({.in = map_channels, .out = 2}), Gelu{}, mish, Silu{}}});
  CHECK(file.count("Erf") == 8);
  CHECK((file.has("Softplus") && file.has("Sigmoid")));
  check_mentions(refusal([] { exported_layer("", Activate<Doubling>()); }),
                 {"activation", "to_onnx"});
}

TEST_CASE("a reduction over any axes is one node") {
  for (const Over axes : {Over::batch, Over::height, Over::channels, Over::pixels,
                          Over::width | Over::channels, Over::all}) {
    const Operation all = [&](TestTape& tape, const Variable& x) {
      const Variable held = axes == Over::height ? with_channels_last(tape, x) : x;
      return concatenate(tape, {sum(tape, held * 0.01F, axes), mean(tape, square(held), axes),
                                max(tape, held, axes), min(tape, held, axes)});
    };
    const OnnxFile file = exported(detail::text("reduce", static_cast<int>(axes)), {all});
    CHECK(file.count("ReduceSum") == 1);
    CHECK(file.count("ReduceMean") == 1);
    CHECK(file.count("ReduceMax") == 2);
  }
}

TEST_CASE("softmax, permute and concatenate are exported along any axis") {
  const Operation shares = [](TestTape& tape, const Variable& x) {
    return compute(tape, softmax(tape, x) + log_softmax(tape, with_channels_last(tape, x)));
  };
  CHECK(exported("softmax", {shares}).has("LogSoftmax"));
  const Operation turned = [](TestTape& tape, const Variable& x) {
    return transpose(tape,
                     permute(tape, x, {Axis::width, Axis::batch, Axis::height, Axis::channels}));
  };
  CHECK(exported("permute", {turned}).count("Transpose") == 1);
  for (const Axis axis : {Axis::batch, Axis::height, Axis::width}) {
    const Operation joined = [&](TestTape& tape, const Variable& x) {
      return concatenate(tape, {x, relu(tape, x)}, axis);
    };
    Texts wanted = same_axes();
    wanted[onnx_axis(axis)] = "?";
    CHECK(exported(detail::text("join", onnx_axis(axis)), {joined}).axes(12) == wanted);
  }
}

TEST_CASE("matmul is exported with transposed and broadcast operands") {
  const Operation products = [](TestTape& tape, const Variable& x) {
    const Variable rows = softmax(tape, matmul(tape, x, relu(tape, x), {.transpose_b = true}));
    const Variable channels = matmul(tape, softmax(tape, x), x, {.transpose_a = true});
    return matmul(tape, matmul(tape, rows, x), compute(tape, channels * 0.1F));
  };
  CHECK(exported("matmul", {products}).axes(12) == same_axes());
  const Operation constants = [](TestTape& tape, const Variable& x) {
    const Variable matrix = drawn(tape, {1, 1, 3, map_channels});
    return matmul(tape, matrix,
                  matmul(tape, matmul(tape, x, matrix, {.transpose_b = true}), matrix),
                  {.transpose_b = true});
  };
  CHECK(exported("matmul_constants", {constants}).count("MatMul") == 3);
}

TEST_CASE("attention is exported with a bias that hides keys") {
  constexpr float hidden = -std::numeric_limits<float>::infinity();
  const Operation by_table = [](TestTape& tape, const Variable& x) {
    const Variable tokens = adaptive_avg_pool2d(tape, x, {2, 2});
    std::vector<float> table = draws(32, -1, 1);
    for (const Index i : {1, 4, 5, 6, 7, 30}) table[i] = hidden;  // The second query sees none.
    const Variable bias = tape.context().upload({1, 2, 4, 4}, table);
    return attend(tape, tokens, tokens, tokens, {.heads = 2, .parts = 2, .bias = bias});
  };
  CHECK(exported("bias_table", {by_table}).axes(12) == Texts{"batch", "16", "2", "2"});
  const Operation by_images = [](TestTape& tape, const Variable& x) {
    const Variable tokens = reshape(tape, x, x.shape().with_size({1, x.shape().size().area()}));
    const Variable bias = matmul(tape, tokens, softmax(tape, tokens), {.transpose_b = true});
    return attend(tape, x, x, x, {.heads = 2, .bias = bias});
  };
  CHECK(exported("bias_computed", {by_images}).axes(12) == same_axes());
}

TEST_CASE("slices and margins follow the images") {
  const Trial trial = by_default({37, 95}, {28, 42}, {9, 8});
  const Operation cuts = [](TestTape& tape, const Variable& x) {
    const Shape shape = x.shape();
    const Variable lower =
        slice(tape, x, Axis::height, shape.height / 3, shape.height - shape.height / 3);
    const Variable middle = slice(tape, lower, Axis::width, (shape.width - 5) / 2, 5);
    return pad(tape, slice(tape, middle, Axis::channels, 2, 3), Axis::channels, 1, 2, 0.5F);
  };
  CHECK(exported("cuts", {cuts}, trial).axes(12) == Texts{"batch", "6", "?", "5"});

  for (const bool skips : {false, true}) {
    // The first trial pass's width and the second one's height need no padding.
    const Operation there_and_back = [&](TestTape& tape, const Variable& x) {
      const auto [height, width] = x.shape().size();
      const Index rows = (16 - height % 16) % 16;
      const Index columns = (16 - width % 16) % 16;
      Variable y = pad(tape, x, Margins{.right = columns});
      if (rows > 0 || !skips) y = pad(tape, y, Axis::height, rows / 2, rows - rows / 2, 1);
      y = avg_pool2d(tape, y, {3, 1, 1});
      if (rows > 0 || !skips) y = slice(tape, y, Axis::height, rows / 2, height);
      return slice(tape, relu(tape, y), Axis::width, 0, width);
    };
    CHECK(exported(detail::text("multiple", skips), {there_and_back}, trial).axes(12) ==
          same_axes());
  }

  const Operation same = [](TestTape& tape, Variable x) {
    for (const Index kernel : {3, 5}) {
      const auto total = [&](Index side) { return (ceil_div(side, 2) - 1) * 2 + kernel - side; };
      const Index rows = total(x.shape().height);
      const Index columns = total(x.shape().width);
      const Margins margins{rows / 2, rows - rows / 2, columns / 2, columns - columns / 2};
      x = avg_pool2d(tape, pad(tape, x, margins), {kernel, 2});
    }
    return x;
  };
  CHECK(exported("same_padding", {same}, trial).count("Pad") == 2);

  const Operation erratic = [](TestTape& tape, const Variable& x) {
    return pad(tape, x, Axis::width, x.shape().size().area() % 1009, 0);
  };
  check_mentions(refusal([&] { exported("", {erratic}); }), {"neither fixed nor"});
}

TEST_CASE("bicubic resizing is exported") {
  for (const bool corners : {false, true}) {
    const Operation to_patches = [&](TestTape& tape, const Variable& x) {
      const Size size{ceil_div(x.shape().height, 14) * 14, ceil_div(x.shape().width, 14) * 14};
      return compute(tape, resize_bicubic(tape, x, size, {corners}) +
                               resize_bicubic(tape, drawn(tape, {1, 5, 20, 1}), size, {corners}));
    };
    const Trial trial = by_default({15, 75}, {28, 42}, {3, 14});
    CHECK(exported(detail::text("bicubic", corners), {to_patches}, trial).count("Resize") == 2);
  }
}

TEST_CASE("a depthwise convolution is exported for maps of one row or column") {
  for (const Index stride : {1, 2}) {
    const Conv2d layer({.in = map_channels,
                        .out = map_channels,
                        .kernel = 3,
                        .stride = stride,
                        .groups = map_channels});
    const Trial trial = by_default({1, 2}, {stride + 1, 1}, {1, 1});
    CHECK_FALSE(exported_layer(detail::text("small_depthwise", stride), layer, trial).has("Pad"));
  }
}

/// A backbone's last map.
template <class Network>
OnnxFile exported_backbone(const std::string& name, Network net) {
  return exported(name,
                  {[&](TestTape& tape, const Variable& x) { return net(tape, x)[3]; },
                   [&](const Visitor& visitor) { net.visit(visitor); }},
                  by_default({37, 95}, {70, 42}, {33, 32}));
}

TEST_CASE("today's backbones are exported with few Transposes") {
  const OnnxFile convnext = exported_backbone(
      "convnext",
      ConvNext(
          {.blocks = {2, 1, 1, 1}, .width = 4, .output_stride = 16, .in_channels = map_channels}));
  CHECK(convnext.count("LayerNormalization") == 9);
  CHECK(convnext.count("MatMul") == 10);
  // The maps need 15, around the convolutions. The others are of the 10 matrices and the 5 layer
  // scales, and runtimes fold them.
  CHECK(convnext.count("Transpose") == 15 + 10 + 5);

  for (const bool classifies : {false, true}) {
    const OnnxFile file = exported_backbone(detail::text("dinov2_", classifies),
                                            Dinov2({.width = 8,
                                                    .heads = 2,
                                                    .blocks = 4,
                                                    .table_side = 4,
                                                    .in_channels = map_channels,
                                                    .for_classifier = classifies}));
    CHECK(file.count("Conv") == 1);
  }

  const detail::MbConvOptions block{.variant = EfficientNetVariant::tensorflow,
                                    .in = map_channels,
                                    .out = map_channels,
                                    .expansion = 2,
                                    .kernel = 5,
                                    .stride = 2};
  const Sequential blocks{detail::MbConv<BatchNorm>(block), detail::MbConv<BatchNorm>(block)};
  CHECK_FALSE(
      exported_layer("mbconv", blocks, by_default({37, 94}, {14, 43}, {3, 4})).has("Transpose"));
}

}  // namespace encoding::testing::onnx_files
