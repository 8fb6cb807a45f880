#pragma once

// The library's operations as ONNX nodes. Maps are N x C x H x W here, with any N, H and W.

#include <cmath>
#include <vector>

#include "encoding/io/onnx/graph.hpp"
#include "encoding/kernels/unit_length.hpp"
#include "encoding/ops/conv_transpose.hpp"
#include "encoding/ops/convolution.hpp"
#include "encoding/ops/pool.hpp"

namespace encoding::detail::onnx {

/// The lengths of the axes from `first` to before `end`.
inline Name sides(Graph& graph, const Name& x, Index first, Index end) {
  return graph("Shape", {x}, {Attribute::integer("start", first), Attribute::integer("end", end)});
}
inline Name join(Graph& graph, const std::vector<Name>& parts, Index axis = 0) {
  return graph("Concat", parts, {Attribute::integer("axis", axis)});
}
inline Name slice(Graph& graph, const Name& x, Index axis, Index first, Index count) {
  return graph("Slice", {x, graph.integers({first}), graph.integers({first + count}),
                         graph.integers({axis})});
}
/// A side of 0 stays as it is, and one of -1 takes the rest.
inline Name reshaped(Graph& graph, const Name& x, const std::vector<Index>& lengths) {
  return graph("Reshape", {x, graph.integers(lengths)});
}
inline Name permuted(Graph& graph, const Name& x, const std::vector<Index>& order) {
  return graph("Transpose", {x}, {Attribute::integers("perm", order)});
}
inline Name softmax(Graph& graph, const Name& x, Index axis) {
  return graph("Softmax", {x}, {Attribute::integer("axis", axis)});
}
inline Name cast(Graph& graph, const Name& x, DataType type) {
  return graph("Cast", {x}, {Attribute::integer("to", static_cast<Index>(type))});
}
inline Name to_real(Graph& graph, const Name& x) { return cast(graph, x, DataType::float32); }
/// 0, 1, ... along an axis of `x`.
inline Name positions(Graph& graph, const Name& x, Index axis) {
  return graph("Range", {graph.integer(0), graph("Squeeze", {sides(graph, x, axis, axis + 1)}),
                         graph.integer(1)});
}
/// Reshapes a map to N x C x pixels.
inline Name flattened(Graph& graph, const Name& x) { return reshaped(graph, x, {0, 0, -1}); }
/// Reshapes N x C x pixels back to the height and width of `like`.
inline Name unflattened(Graph& graph, const Name& x, Index channels, const Name& like) {
  return graph("Reshape",
               {x, join(graph, {graph.integers({0, channels}), sides(graph, like, 2, 4)})});
}

inline Name epilogue_nodes(Graph& graph, Name x, const Name& residual, float slope) {
  if (!residual.empty()) x = graph("Add", {x, residual});
  if (slope == 1) return x;
  return slope == 0 ? graph("Relu", {x})
                    : graph("LeakyRelu", {x}, {Attribute::real("alpha", slope)});
}

/// The operands are the input, the weights and perhaps a bias.
inline Name conv_nodes(Graph& graph, const std::vector<Name>& operands, const Convolution& conv) {
  return graph("Conv", operands,
               {Attribute::integers("kernel_shape", {conv.kernel, conv.kernel}),
                Attribute::integers("strides", {conv.stride, conv.stride}),
                Attribute::integers("pads", std::vector<Index>(4, conv.padding)),
                Attribute::integers("dilations", {conv.dilation, conv.dilation}),
                Attribute::integer("group", conv.groups)});
}

inline Name conv_transpose_nodes(Graph& graph, const std::vector<Name>& operands, Index kernel,
                                 const ConvTransposeOptions& options) {
  return graph(
      "ConvTranspose", operands,
      {Attribute::integers("kernel_shape", {kernel, kernel}),
       Attribute::integers("strides", {options.stride, options.stride}),
       Attribute::integers("pads", std::vector<Index>(4, options.padding)),
       Attribute::integers("output_padding", std::vector<Index>(2, options.output_padding)),
       Attribute::integers("dilations", {options.dilation, options.dilation}),
       Attribute::integer("group", options.groups)});
}

/// `y` is the convolution of `x`. The taps are counted as `TapAxis` counts them.
inline Name rectify_nodes(Graph& graph, const Name& y, const Name& x, const Convolution& conv,
                          Index numerator) {
  const auto with = [&](const char* type, const Name& left, Index right) {
    return graph(type, {left, graph.integer(right)});
  };
  const auto taps = [&](Index axis) {
    const Name start =
        with("Sub", with("Mul", positions(graph, y, axis), conv.stride), conv.padding);
    const Name end =
        graph("Min", {with("Add", start, conv.span()), sides(graph, x, axis, axis + 1)});
    const Name length = graph("Sub", {end, with("Max", start, 0)});
    return with("Add", with("Div", with("Max", with("Sub", length, 1), 0), conv.dilation), 1);
  };
  const Name counts = graph("Mul", {reshaped(graph, taps(2), {-1, 1}), taps(3)});
  return graph(
      "Mul",
      {y, graph("Div", {graph.real(static_cast<float>(numerator)), to_real(graph, counts)})});
}

/// The weight and the bias are 1 x C x 1 x 1.
inline Name group_norm_nodes(Graph& graph, const Name& x, const Name& weight, const Name& bias,
                             Index groups, float epsilon) {
  const Name normal =
      graph("InstanceNormalization",
            {reshaped(graph, x, {0, groups, -1}), graph.reals(std::vector<float>(groups, 1)),
             graph.reals(std::vector<float>(groups, 0))},
            {Attribute::real("epsilon", epsilon)});
  return graph("Add",
               {graph("Mul", {graph("Reshape", {normal, sides(graph, x, 0, 4)}), weight}), bias});
}

/// The padding after a side with which a pool needs no ceiling mode, on which runtimes differ.
inline Index end_padding(const PoolOptions& pool) {
  return pool.ceil_mode ? min_of(pool.padding + pool.stride, pool.kernel) - 1 : pool.padding;
}

/// With `pads_first`, padding that counts is a node of its own: OpenCV ignores `count_include_pad`.
inline Name pool_nodes(Graph& graph, Name x, const PoolOptions& pool, bool averages,
                       bool pads_first) {
  Index before = pool.padding;
  Index after = end_padding(pool);
  const bool counts = averages && pool.count_padding && before > 0;
  // What sticks out beyond the padding does not count.
  if (counts && (pads_first || after > before)) {
    x = graph("Pad", {x, graph.integers({0, 0, before, before, 0, 0, before, before})});
    after -= before;
    before = 0;
  }
  std::vector<Attribute> attributes{Attribute::integers("kernel_shape", {pool.kernel, pool.kernel}),
                                    Attribute::integers("strides", {pool.stride, pool.stride}),
                                    Attribute::integers("pads", {before, before, after, after})};
  if (counts && before > 0) attributes.push_back(Attribute::integer("count_include_pad", 1));
  return graph(averages ? "AveragePool" : "MaxPool", {x}, attributes);
}

/// ONNX has no windows that follow the size, so each axis is multiplied by a matrix of shares.
inline Name adaptive_pool_nodes(Graph& graph, const Name& x, Size cells) {
  const auto shares = [&](Index axis, Index count) {  // cells x positions
    const Name length = sides(graph, x, axis, axis + 1);
    const Name total = graph.integer(count);
    const Name cell =
        reshaped(graph, graph("Range", {graph.integer(0), total, graph.integer(1)}), {-1, 1});
    const Name scaled = graph("Mul", {cell, length});
    const Name begin = graph("Div", {scaled, total});
    const Name end = graph(
        "Div", {graph("Add", {graph("Add", {scaled, length}), graph.integer(count - 1)}), total});
    const Name position = positions(graph, x, axis);
    const Name inside =
        graph("And", {graph("GreaterOrEqual", {position, begin}), graph("Less", {position, end})});
    return graph("Div", {to_real(graph, inside), to_real(graph, graph("Sub", {end, begin}))});
  };
  const Name lines = graph("MatMul", {x, permuted(graph, shares(3, cells.width), {1, 0})});
  return graph("MatMul", {shares(2, cells.height), lines});
}

/// `target` has all four sides of the result.
inline Name resize_nodes(Graph& graph, const Name& x, const Name& target, bool align_corners) {
  return graph("Resize", {x, "", "", target},
               {Attribute::word("mode", "linear"),
                Attribute::word("coordinate_transformation_mode",
                                align_corners ? "align_corners" : "half_pixel")});
}

inline Name nearest_nodes(Graph& graph, const Name& x, const Name& target) {
  return graph("Resize", {x, "", "", target},
               {Attribute::word("mode", "nearest"), Attribute::word("nearest_mode", "floor"),
                Attribute::word("coordinate_transformation_mode", "asymmetric")});
}

/// The sum of `radix` runs of so many channels.
inline Name sum_of_splits(Graph& graph, const Name& splits, Index radix, Index channels) {
  Name sum = slice(graph, splits, 1, 0, channels);
  for (Index r = 1; r < radix; ++r) {
    sum = graph("Add", {sum, slice(graph, splits, 1, r * channels, channels)});
  }
  return sum;
}

inline Name split_mix_nodes(Graph& graph, const Name& splits, const Name& scores, Index radix,
                            Index groups, Index channels) {
  if (radix == 1) return graph("Mul", {splits, graph("Sigmoid", {scores})});
  const Name shares = softmax(graph, reshaped(graph, scores, {0, groups, radix, -1}), 2);
  const Name weights =
      reshaped(graph, permuted(graph, shares, {0, 2, 1, 3}), {0, radix * channels, 1, 1});
  return sum_of_splits(graph, graph("Mul", {splits, weights}), radix, channels);
}

struct AttentionLayout {
  Index heads;
  Index parts;
  Index key_channels;
  Index value_channels;
};

inline Name attend_nodes(Graph& graph, const Name& queries, const Name& keys, const Name& values,
                         const AttentionLayout& layout) {
  const auto [heads, parts, key_channels, value_channels] = layout;
  const Index head_width = key_channels / heads;
  const std::vector<Index> by_part{0, heads, parts, head_width / parts, -1};
  const std::vector<Index> pixels_first{0, 1, 2, 4, 3};
  const Name scores =
      graph("MatMul", {permuted(graph, reshaped(graph, queries, by_part), pixels_first),
                       reshaped(graph, keys, by_part)});
  const Name factor = graph.real(1 / std::sqrt(static_cast<float>(head_width)));
  const Name by_head = reshaped(graph, values, {0, heads, 1, value_channels / heads, -1});
  const Name attended = graph("MatMul", {softmax(graph, graph("Mul", {scores, factor}), 4),
                                         permuted(graph, by_head, pixels_first)});
  return unflattened(graph, permuted(graph, attended, {0, 2, 1, 4, 3}), parts * value_channels,
                     queries);
}

/// The codewords are K x C x 1 x 1. Without a scale, pixels are assigned by their products.
inline Name encode_nodes(Graph& graph, const Name& x, const Name& codewords, const Name& scale) {
  const Name words = graph("Flatten", {codewords});
  const Name pixels = flattened(graph, x);
  Name scores = graph("MatMul", {words, pixels});  // N x K x pixels
  if (!scale.empty()) {
    const auto squares = [&](const Name& of) {
      return graph("ReduceSumSquare", {of}, {Attribute::integers("axes", {1})});
    };
    const Name distances = graph(
        "Add",
        {graph("Sub", {squares(words), graph("Mul", {scores, graph.real(2)})}), squares(pixels)});
    scores = graph("Mul", {distances, reshaped(graph, scale, {-1, 1})});
  }
  const Name shares = permuted(graph, softmax(graph, scores, 1), {0, 2, 1});
  const Name totals = graph("ReduceSum", {shares, graph.integers({1})});
  const Name residuals = graph("Sub", {graph("MatMul", {pixels, shares}),
                                       graph("Mul", {permuted(graph, words, {1, 0}), totals})});
  return graph("Unsqueeze", {residuals, graph.integers({2})});
}

inline Name excite_nodes(Graph& graph, const Name& x, const Name& scores) {
  return graph("Mul",
               {graph("Relu", {x}), graph("Add", {graph("Sigmoid", {scores}), graph.real(1)})});
}

inline Name scale_shift_nodes(Graph& graph, const Name& x, const Name& change) {
  const Name gain = graph("Add", {slice(graph, change, 3, 0, 1), graph.real(1)});
  return graph("Add", {graph("Mul", {x, gain}), slice(graph, change, 3, 1, 1)});
}

inline Name unit_length_nodes(Graph& graph, const Name& x) {
  const Name length = graph("ReduceL2", {x}, {Attribute::integers("axes", {1})});
  return graph("Div", {x, graph("Max", {length, graph.real(least_length)})});
}

inline Name gram_nodes(Graph& graph, const Name& x) {
  const Name pixels = flattened(graph, x);
  const Name products = graph("MatMul", {pixels, permuted(graph, pixels, {0, 2, 1})});
  const Name count = to_real(graph, graph("ReduceProd", {sides(graph, x, 1, 4)}));
  return graph("Unsqueeze", {graph("Div", {products, count}), graph.integers({2})});
}

}  // namespace encoding::detail::onnx
