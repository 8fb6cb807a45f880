#pragma once

// Nodes for one image of a known size. OpenCV 4 computes no shapes at run time, and its older
// releases lack much else, so the forms for `input_size` keep to what 4.6 does rightly: maps of
// four axes, constants with one value for each channel, and products whose left side is no
// constant.

#include <cstddef>
#include <span>
#include <vector>

#include "encoding/ops/onnx/nodes.hpp"

namespace encoding::detail::onnx {

/// The sides as numbers, which they are in a file for one size.
inline Shape fixed_shape(OnnxBuilder& graph, const OnnxShape& shape) {
  return {graph.number(shape.batch), graph.number(shape.height), graph.number(shape.width),
          graph.number(shape.channels)};
}

/// Whether the file is for one size, and no reshape has made several images of its one.
inline bool is_one_fixed_image(OnnxBuilder& graph, OnnxValue x) {
  return graph.has_input_size() && graph.shape(x).batch == 1;
}

inline std::vector<Index> sides_of(Shape shape) {
  return {shape.batch, shape.channels, shape.height, shape.width};
}

/// A constant with one value for each channel of a map.
inline OnnxValue per_channel(OnnxNodes& graph, const std::vector<float>& values) {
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
ENCODING_COLD inline OnnxValue sums_along_width(OnnxNodes& graph, OnnxValue x, Index length,
                                                std::span<const WeightedRun> runs) {
  constexpr std::size_t group_size = 64;
  std::vector<OnnxValue> parts;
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
    const OnnxValue read = inputs == length ? x : slice(graph, x, 3, first, inputs);
    parts.push_back(graph("MatMul", {read, graph.reals({inputs, outputs}, matrix)}));
  }
  return parts.size() == 1 ? parts.front() : join(graph, parts, 3);
}

/// Exchanges a map's height and width.
inline OnnxValue mirrored_diagonally(OnnxNodes& graph, OnnxValue x) {
  return permuted(graph, x, {0, 1, 3, 2});
}

/// A convolution of one tap. Each group reads `inputs` channels.
inline OnnxValue pointwise(OnnxNodes& graph, OnnxValue x, Index inputs,
                           const std::vector<float>& weights, Index groups = 1) {
  return graph("Conv", {x, graph.reals({std::ssize(weights) / inputs, inputs, 1, 1}, weights)},
               {{"kernel_shape", {1, 1}}, {"group", groups}});
}

/// Each pixel's sum of squares, in so many equal channels. OpenCV 4.8 gets ONNX's reductions wrong,
/// and 4.6 does not always broadcast one channel.
inline OnnxValue squared_lengths(OnnxNodes& graph, OnnxValue x, Index channels, Index copies) {
  const OnnxValue squares = graph("Pow", {x, graph.real(2)});
  const OnnxValue sum = pointwise(graph, squares, channels, std::vector<float>(channels, 1));
  return pointwise(graph, sum, 1, std::vector<float>(copies, 1));
}

/// The product of one image's channels with another's, summed over the pixels.
inline OnnxValue channel_products(OnnxNodes& graph, OnnxValue left, OnnxValue right, Index pixels) {
  return graph("MatMul", {reshaped(graph, left, {-1, pixels}),
                          permuted(graph, reshaped(graph, right, {-1, pixels}), {1, 0})});
}

}  // namespace encoding::detail::onnx
