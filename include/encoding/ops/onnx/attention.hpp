#pragma once

#include <cmath>
#include <vector>

#include "encoding/ops/onnx/fixed_nodes.hpp"

namespace encoding::detail::onnx {

struct AttentionLayout {
  Index heads;
  Index parts;
  Index key_channels;
  Index value_channels;
};

ENCODING_COLD inline OnnxValue attend_nodes(OnnxNodes& graph, OnnxValue queries, OnnxValue keys,
                                            OnnxValue values, const AttentionLayout& layout) {
  const auto [heads, parts, key_channels, value_channels] = layout;
  const Index head_width = key_channels / heads;
  const std::vector<Index> by_part{0, heads, parts, head_width / parts, -1};
  const std::vector<Index> pixels_first{0, 1, 2, 4, 3};
  const OnnxValue scores =
      graph("MatMul", {permuted(graph, reshaped(graph, queries, by_part), pixels_first),
                       reshaped(graph, keys, by_part)});
  const OnnxValue factor = graph.real(1 / std::sqrt(static_cast<float>(head_width)));
  const OnnxValue by_head = reshaped(graph, values, {0, heads, 1, value_channels / heads, -1});
  const OnnxValue attended = graph("MatMul", {softmax(graph, graph("Mul", {scores, factor}), 4),
                                              permuted(graph, by_head, pixels_first)});
  return unflattened(graph, permuted(graph, attended, {0, 2, 1, 4, 3}), parts * value_channels,
                     queries);
}

ENCODING_COLD inline OnnxValue fixed_attend_nodes(OnnxNodes& graph, OnnxValue queries,
                                                  OnnxValue keys, OnnxValue values,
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
  const OnnxValue shares = softmax(graph, scores, 3);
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

  OnnxValue to_onnx(OnnxBuilder& graph, OnnxValue queries, OnnxValue keys, OnnxValue values) const {
    const AttentionLayout layout{heads, parts, graph.channels(keys), graph.channels(values)};
    if (!is_one_fixed_image(graph, queries))
      return attend_nodes(graph, queries, keys, values, layout);
    return fixed_attend_nodes(graph, queries, keys, values, layout,
                              fixed_shape(graph, graph.result_shape()));
  }
};

}  // namespace encoding::detail::onnx
