#pragma once

#include <vector>

#include "encoding/ops/onnx/fixed_nodes.hpp"

namespace encoding::detail::onnx {

/// The codewords are K x C x 1 x 1. Without a scale, pixels are assigned by their products.
ENCODING_COLD inline OnnxValue encode_nodes(OnnxNodes& graph, OnnxValue x, OnnxValue codewords,
                                            OnnxValue scale) {
  const OnnxValue words = graph("Flatten", {codewords});
  const OnnxValue pixels = flattened(graph, x);
  OnnxValue scores = graph("MatMul", {words, pixels});  // N x K x pixels
  if (scale) {
    const auto squares = [&](OnnxValue of) {
      return graph("ReduceSumSquare", {of}, {{"axes", {1}}});
    };
    const OnnxValue distances = graph(
        "Add",
        {graph("Sub", {squares(words), graph("Mul", {scores, graph.real(2)})}), squares(pixels)});
    scores = graph("Mul", {distances, reshaped(graph, scale, {-1, 1})});
  }
  const OnnxValue shares = permuted(graph, softmax(graph, scores, 1), {0, 2, 1});
  const OnnxValue totals = graph("ReduceSum", {shares, graph.integers({1})});
  const OnnxValue residuals = graph(
      "Sub",
      {graph("MatMul", {pixels, shares}), graph("Mul", {permuted(graph, words, {1, 0}), totals})});
  return graph("Unsqueeze", {residuals, graph.integers({2})});
}

/// The codewords are K x C. Without a scale, pixels are assigned by their products.
ENCODING_COLD inline OnnxValue fixed_encode_nodes(OnnxNodes& graph, OnnxValue x, Shape shape,
                                                  const std::vector<float>& codewords,
                                                  const std::vector<float>& scale) {
  const Index channels = shape.channels;
  const Index words = std::ssize(codewords) / channels;
  const Index pixels = shape.size().area();
  OnnxValue scores = pointwise(graph, x, channels, codewords);
  if (!scale.empty()) {
    std::vector<float> squares(words);
    for (Index i = 0; const float value : codewords) squares[i++ / channels] += value * value;
    const OnnxValue rest =
        graph("Add", {graph("Mul", {scores, graph.real(-2)}), per_channel(graph, squares)});
    const OnnxValue distances = graph("Add", {rest, squared_lengths(graph, x, channels, words)});
    scores = graph("Mul", {distances, per_channel(graph, scale)});
  }
  const OnnxValue shares = softmax(graph, scores, 1);
  const OnnxValue totals =
      graph("Mul", {graph("GlobalAveragePool", {shares}), graph.real(static_cast<float>(pixels))});
  const OnnxValue sums = reshaped(graph, channel_products(graph, shares, x, pixels), {1, -1, 1, 1});
  const OnnxValue residuals = graph("Sub", {sums, pointwise(graph, totals, 1, codewords, words)});
  return permuted(graph, reshaped(graph, residuals, {1, words, channels, 1}), {0, 2, 3, 1});
}

/// `encode_by_products` has no scale.
struct EncodeRecord {
  static OnnxShape result_shape(OnnxBuilder& graph, OnnxValue x, OnnxValue codewords,
                                OnnxValue /*scale*/) {
    return graph.shape(x).with(Axis::height, 1).with(Axis::width, graph.shape(codewords).batch);
  }

  static OnnxValue to_onnx(OnnxBuilder& graph, OnnxValue x, OnnxValue codewords, OnnxValue scale) {
    if (is_one_fixed_image(graph, x)) {
      const auto words = graph.values(codewords);
      const auto scales = graph.values(scale);
      if (words && scales)
        return fixed_encode_nodes(graph, x, fixed_shape(graph, graph.shape(x)), *words, *scales);
    }
    return encode_nodes(graph, x, codewords, scale);
  }
};

}  // namespace encoding::detail::onnx
