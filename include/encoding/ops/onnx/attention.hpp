#pragma once

#include <cmath>
#include <limits>
#include <vector>

#include "encoding/ops/onnx/fixed_nodes.hpp"

namespace encoding::detail::onnx {

struct AttentionLayout {
  Index heads;
  Index parts;
  Index key_channels;
  Index value_channels;
};

/// The softmax along the last of so many axes, for scores that may be minus infinity. One more key
/// with the lowest finite score takes the whole weight of a query that sees no other, which so
/// gives zeros and not NaN.
ENCODING_COLD inline OnnxValue masked_softmax(OnnxNodes& graph, OnnxValue scores, Index axes) {
  std::vector<Index> pads(2 * axes);
  pads.back() = 1;
  const OnnxValue longer = graph(
      "Pad", {scores, graph.integers(pads), graph.real(std::numeric_limits<float>::lowest())});
  return graph("Slice", {softmax(graph, longer, axes - 1), graph.integers({0}),
                         graph.integers({-1}), graph.integers({axes - 1})});
}

/// The scores are N x heads x parts x queries x keys.
ENCODING_COLD inline OnnxValue attend_nodes(OnnxBuilder& graph, OnnxValue queries, OnnxValue keys,
                                            OnnxValue values, OnnxValue bias,
                                            const AttentionLayout& layout) {
  const auto [heads, parts, key_channels, value_channels] = layout;
  const Index head_width = key_channels / heads;
  const auto split = [&](OnnxValue x, Index pieces, Index width, ListView<Index> order) {
    return permuted(graph,
                    reshaped(graph, channels_last(graph, x), {0, -1, layout.heads, pieces, width}),
                    order);
  };
  const OnnxValue products =
      graph("MatMul", {split(queries, parts, head_width / parts, {0, 2, 3, 1, 4}),
                       split(keys, parts, head_width / parts, {0, 2, 3, 4, 1})});
  OnnxValue scores =
      graph("Mul", {products, graph.real(1 / std::sqrt(static_cast<float>(head_width)))});
  if (bias) {
    scores = graph("Add",
                   {scores, graph("Unsqueeze", {channels_last(graph, bias), graph.integers({2})})});
  }
  const OnnxValue attended =
      graph("MatMul", {bias ? masked_softmax(graph, scores, 5) : softmax(graph, scores, 4),
                       split(values, 1, value_channels / heads, {0, 2, 3, 1, 4})});
  const auto [batch, height, width, channels] = graph.result_shape();
  return channels_first(graph, graph("Reshape", {permuted(graph, attended, {0, 3, 2, 1, 4}),
                                                 graph.lengths({batch, height, width, channels})}));
}

ENCODING_COLD inline OnnxValue fixed_attend_nodes(OnnxNodes& graph, OnnxValue queries,
                                                  OnnxValue keys, OnnxValue values, OnnxValue bias,
                                                  const AttentionLayout& layout, Shape result) {
  const auto [heads, parts, key_channels, value_channels] = layout;
  const Index head_width = key_channels / heads;
  const Index pixels = result.size().area();
  const std::vector<Index> by_part{1, heads * parts, head_width / parts, -1};
  // The factor comes first, since OpenCV 4.6 wrongly folds one that follows a product.
  const OnnxValue scaled =
      graph("Mul", {queries, graph.real(1 / std::sqrt(static_cast<float>(head_width)))});
  const OnnxValue scores =
      graph("MatMul", {mirrored_diagonally(graph, reshaped(graph, scaled, by_part)),
                       reshaped(graph, keys, by_part)});
  const auto biased = [&] {
    const OnnxValue by_head = reshaped(graph, scores, {layout.heads, layout.parts, pixels, -1});
    return graph("Add", {by_head, permuted(graph, bias, {2, 0, 3, 1})});
  };
  const OnnxValue shares = bias ? masked_softmax(graph, biased(), 4) : softmax(graph, scores, 3);
  const OnnxValue by_head = reshaped(graph, values, {1, heads, value_channels / heads, -1});
  const OnnxValue attended =
      graph("MatMul", {reshaped(graph, shares, {1, heads, parts * pixels, -1}),
                       mirrored_diagonally(graph, by_head)});
  const OnnxValue apart = reshaped(graph, attended, {heads, parts, pixels, -1});
  return reshaped(graph, permuted(graph, apart, {1, 0, 3, 2}), sides_of(result));
}

struct AttendRecord {
  Index heads;
  Index parts;

  OnnxShape result_shape(OnnxBuilder& graph, OnnxValue queries, OnnxValue /*keys*/,
                         OnnxValue values, OnnxValue /*bias*/) const {
    return graph.shape(queries).with(Axis::channels, graph.shape(values).channels * parts);
  }

  OnnxValue to_onnx(OnnxBuilder& graph, OnnxValue queries, OnnxValue keys, OnnxValue values,
                    OnnxValue bias) const {
    const AttentionLayout layout{heads, parts, graph.channels(keys), graph.channels(values)};
    if (!is_one_fixed_image(graph, queries)) {
      return attend_nodes(graph, queries, keys, values, bias, layout);
    }
    return fixed_attend_nodes(graph, queries, keys, values, bias, layout,
                              fixed_shape(graph, graph.result_shape()));
  }
};

}  // namespace encoding::detail::onnx
