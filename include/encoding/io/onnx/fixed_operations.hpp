#pragma once

// The library's operations for one image of a known size. OpenCV 4 computes no shapes at run time,
// and its older releases lack much else, so these forms keep to what 4.6 does rightly: maps of four
// axes, constants with one value for each channel, and products whose left side is no constant.

#include <cmath>
#include <functional>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "encoding/autograd/observer.hpp"
#include "encoding/io/onnx/operations.hpp"

namespace encoding::detail::onnx {

inline std::vector<Index> sides_of(Shape shape) {
  return {shape.batch, shape.channels, shape.height, shape.width};
}

/// A constant with one value for each channel of a map.
inline Name per_channel(Graph& graph, const std::vector<float>& values) {
  return graph.reals({1, std::ssize(values), 1, 1}, values);
}

/// One output of an axis: a weighted sum of the inputs from `first` on.
struct WeightedRun {
  Index first = 0;
  std::vector<float> weights{};
};

/// Replaces the last axis of `x`, which has `length` inputs, by the runs' sums. Runs must not go
/// backwards. They are multiplied in groups, each with only the inputs that it reads, since one
/// matrix for a photograph's width would be nearly all zeros.
inline Name sums_along_width(Graph& graph, const Name& x, Index length,
                             std::span<const WeightedRun> runs) {
  constexpr std::size_t group_size = 64;
  std::vector<Name> parts;
  while (!runs.empty()) {
    const std::span<const WeightedRun> group = runs.first(min_of(runs.size(), group_size));
    runs = runs.subspan(group.size());
    const Index first = group.front().first;
    const Index inputs = group.back().first + std::ssize(group.back().weights) - first;
    const Index outputs = std::ssize(group);
    std::vector<float> matrix(inputs * outputs);
    for (Index column = 0; column < outputs; ++column) {
      for (Index row = group[column].first - first; const float weight : group[column].weights) {
        matrix[row++ * outputs + column] = weight;
      }
    }
    const Name read = inputs == length ? x : slice(graph, x, 3, first, inputs);
    parts.push_back(graph("MatMul", {read, graph.reals({inputs, outputs}, matrix)}));
  }
  return parts.size() == 1 ? parts.front() : join(graph, parts, 3);
}

/// Exchanges a map's height and width.
inline Name mirrored_diagonally(Graph& graph, const Name& x) {
  return permuted(graph, x, {0, 1, 3, 2});
}

inline Name fixed_adaptive_pool_nodes(Graph& graph, const Name& x, Size size, Size cells) {
  const auto pooled = [&](const Name& map, Index length, Index count) {
    std::vector<WeightedRun> runs;
    for (Index cell = 0; cell < count; ++cell) {
      const Index first = cell * length / count;
      const Index width = ceil_div((cell + 1) * length, count) - first;
      runs.push_back({first, std::vector<float>(width, 1 / static_cast<float>(width))});
    }
    return mirrored_diagonally(graph, sums_along_width(graph, map, length, runs));
  };
  return pooled(pooled(x, size.width, cells.width), size.height, cells.height);
}

/// `y` is the convolution's output. Rows and columns take turns as the channels.
inline Name fixed_rectify_nodes(Graph& graph, const Name& y, Size input, Size output,
                                const Convolution& conv, Index numerator) {
  const auto factors = [&](Index inputs, Index outputs, Index dividend) {
    std::vector<float> values;
    for (Index i = 0; i < outputs; ++i) {
      const Index start = i * conv.stride - conv.padding;
      const Index length = min_of(start + conv.span(), inputs) - max_of<Index>(start, 0);
      const Index taps = max_of<Index>(length - 1, 0) / conv.dilation + 1;
      values.push_back(static_cast<float>(dividend) / static_cast<float>(taps));
    }
    return per_channel(graph, values);
  };
  const Name rows = graph(
      "Mul", {permuted(graph, y, {0, 2, 1, 3}), factors(input.height, output.height, numerator)});
  const Name columns =
      graph("Mul", {permuted(graph, rows, {0, 3, 2, 1}), factors(input.width, output.width, 1)});
  return permuted(graph, columns, {0, 2, 3, 1});
}

/// The weight and the bias are 1 x C x 1 x 1.
inline Name fixed_group_norm_nodes(Graph& graph, const Name& x, Shape shape, const Name& weight,
                                   const Name& bias, Index groups, float epsilon) {
  const Name grouped =
      reshaped(graph, x, {shape.batch, groups, shape.channels / groups, shape.size().area()});
  const Name centred = graph("Sub", {grouped, graph("GlobalAveragePool", {grouped})});
  const Name variance = graph("GlobalAveragePool", {graph("Pow", {centred, graph.real(2)})});
  const Name deviation = graph("Sqrt", {graph("Add", {variance, graph.real(epsilon)})});
  const Name normal = reshaped(graph, graph("Div", {centred, deviation}), sides_of(shape));
  return graph("Add", {graph("Mul", {normal, weight}), bias});
}

/// A convolution of one tap. Each group reads `inputs` channels.
inline Name pointwise(Graph& graph, const Name& x, Index inputs, const std::vector<float>& weights,
                      Index groups = 1) {
  return graph("Conv", {x, graph.reals({std::ssize(weights) / inputs, inputs, 1, 1}, weights)},
               {Attribute::integers("kernel_shape", {1, 1}), Attribute::integer("group", groups)});
}

/// Each pixel's sum of squares, in so many equal channels. OpenCV 4.8 gets ONNX's reductions wrong,
/// and 4.6 does not always broadcast one channel.
inline Name squared_lengths(Graph& graph, const Name& x, Index channels, Index copies) {
  const Name squares = graph("Pow", {x, graph.real(2)});
  const Name sum = pointwise(graph, squares, channels, std::vector<float>(channels, 1));
  return pointwise(graph, sum, 1, std::vector<float>(copies, 1));
}

inline Name fixed_unit_length_nodes(Graph& graph, const Name& x, Index channels) {
  const Name length = graph("Sqrt", {squared_lengths(graph, x, channels, channels)});
  const Name excess = graph("Relu", {graph("Sub", {length, graph.real(least_length)})});
  return graph("Div", {x, graph("Add", {excess, graph.real(least_length)})});
}

/// The product of one image's channels with another's, summed over the pixels.
inline Name channel_products(Graph& graph, const Name& left, const Name& right, Index pixels) {
  return graph("MatMul", {reshaped(graph, left, {-1, pixels}),
                          permuted(graph, reshaped(graph, right, {-1, pixels}), {1, 0})});
}

inline Name fixed_attend_nodes(Graph& graph, const Name& queries, const Name& keys,
                               const Name& values, const AttentionLayout& layout, Shape result) {
  const auto [heads, parts, key_channels, value_channels] = layout;
  const Index head_width = key_channels / heads;
  const Index pixels = result.size().area();
  const std::vector<Index> by_part{1, heads * parts, head_width / parts, -1};
  // The factor comes first, since OpenCV 4.6 wrongly folds one that follows a product.
  const Name scaled =
      graph("Mul", {queries, graph.real(1 / std::sqrt(static_cast<float>(head_width)))});
  const Name scores = graph("MatMul", {mirrored_diagonally(graph, reshaped(graph, scaled, by_part)),
                                       reshaped(graph, keys, by_part)});
  const Name shares = softmax(graph, scores, 3);
  const Name by_head = reshaped(graph, values, {1, heads, value_channels / heads, -1});
  const Name attended = graph("MatMul", {reshaped(graph, shares, {1, heads, parts * pixels, -1}),
                                         mirrored_diagonally(graph, by_head)});
  const Name apart = reshaped(graph, attended, {heads, parts, pixels, -1});
  return reshaped(graph, permuted(graph, apart, {1, 0, 3, 2}), sides_of(result));
}

/// The codewords are K x C. Without a scale, pixels are assigned by their products.
inline Name fixed_encode_nodes(Graph& graph, const Name& x, Shape shape,
                               const std::vector<float>& codewords,
                               const std::vector<float>& scale) {
  const Index channels = shape.channels;
  const Index words = std::ssize(codewords) / channels;
  const Index pixels = shape.size().area();
  Name scores = pointwise(graph, x, channels, codewords);
  if (!scale.empty()) {
    std::vector<float> squares(words);
    for (Index i = 0; const float value : codewords) squares[i++ / channels] += value * value;
    const Name rest =
        graph("Add", {graph("Mul", {scores, graph.real(-2)}), per_channel(graph, squares)});
    const Name distances = graph("Add", {rest, squared_lengths(graph, x, channels, words)});
    scores = graph("Mul", {distances, per_channel(graph, scale)});
  }
  const Name shares = softmax(graph, scores, 1);
  const Name totals =
      graph("Mul", {graph("GlobalAveragePool", {shares}), graph.real(static_cast<float>(pixels))});
  const Name sums = reshaped(graph, channel_products(graph, shares, x, pixels), {1, -1, 1, 1});
  const Name residuals = graph("Sub", {sums, pointwise(graph, totals, 1, codewords, words)});
  return permuted(graph, reshaped(graph, residuals, {1, words, channels, 1}), {0, 2, 3, 1});
}

/// An operation of a trace, as the forms for a known size see it.
struct FixedStep {
  Operator kind;
  std::vector<Index> settings;
  Shape result;
  /// Of the operands. An absent one has no elements.
  std::vector<Shape> shapes;
  std::function<Name(std::size_t operand)> name;
  /// An operand's values in ONNX's order, unless they depend on the image.
  std::function<std::optional<std::vector<float>>(std::size_t operand)> constant;
};

/// The nodes of an operation that has a form of its own for a known size, and needs only its step.
inline std::optional<Name> fixed_size_nodes(Graph& graph, const FixedStep& step) {
  const std::vector<Index>& settings = step.settings;
  const Shape shape = step.shapes[0];
  const Shape result = step.result;
  Name x = step.name(0);
  switch (step.kind) {
    case Operator::resize:
    case Operator::resize_nearest: {
      if (shape == result) return x;
      const Name target = graph.integers(sides_of(result));
      return step.kind == Operator::resize ? resize_nodes(graph, x, target, settings[0] != 0)
                                           : nearest_nodes(graph, x, target);
    }
    case Operator::reshape: {
      const Name rows = reshaped(graph, permuted(graph, x, {0, 2, 3, 1}),
                                 {result.batch, result.height, result.width, result.channels});
      return permuted(graph, rows, {0, 3, 1, 2});
    }
    case Operator::adaptive_avg_pool2d:
      return fixed_adaptive_pool_nodes(graph, x, shape.size(), result.size());
    case Operator::unit_length:
      return fixed_unit_length_nodes(graph, x, shape.channels);
    default:
      break;
  }
  if (shape.batch != 1) return std::nullopt;  // A reshape has made several images of the one.
  const Index pixels = shape.size().area();
  switch (step.kind) {
    case Operator::attend: {
      const Name keys = step.name(1);
      return fixed_attend_nodes(
          graph, x, keys, step.name(2),
          {settings[0], settings[1], step.shapes[1].channels, step.shapes[2].channels}, result);
    }
    case Operator::encode: {
      const auto codewords = step.constant(1);
      const auto scale = step.constant(2);
      if (!codewords || !scale) return std::nullopt;
      return fixed_encode_nodes(graph, x, shape, *codewords, *scale);
    }
    case Operator::gram_matrix:
      return graph("Div", {reshaped(graph, channel_products(graph, x, x, pixels), sides_of(result)),
                           graph.real(static_cast<float>(shape.count()))});
    case Operator::times_matrix: {
      if (const auto matrix = step.constant(1)) return pointwise(graph, x, shape.channels, *matrix);
      const Name product = graph("MatMul", {reshaped(graph, step.name(1), {-1, shape.channels}),
                                            reshaped(graph, x, {-1, pixels})});
      return reshaped(graph, product, sides_of(result));
    }
    case Operator::scale_shift: {
      const auto change = step.constant(1);
      if (!change) return std::nullopt;
      std::vector<float> gains;
      std::vector<float> shifts;
      for (Index c = 0; c < shape.channels; ++c) {
        gains.push_back(1 + (*change)[2 * c]);
        shifts.push_back((*change)[2 * c + 1]);
      }
      return graph("Add",
                   {graph("Mul", {x, per_channel(graph, gains)}), per_channel(graph, shifts)});
    }
    default:
      return std::nullopt;
  }
}

}  // namespace encoding::detail::onnx
