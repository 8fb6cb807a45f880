#pragma once

#include "encoding/ops/onnx/nodes.hpp"

namespace encoding::detail::onnx {

/// The sum of `radix` runs of so many channels.
inline OnnxValue sum_of_splits(OnnxNodes& graph, OnnxValue splits, Index radix, Index channels) {
  OnnxValue sum = slice(graph, splits, 1, 0, channels);
  for (Index r = 1; r < radix; ++r) {
    sum = graph("Add", {sum, slice(graph, splits, 1, r * channels, channels)});
  }
  return sum;
}

ENCODING_COLD inline OnnxValue split_mix_nodes(OnnxNodes& graph, OnnxValue splits, OnnxValue scores,
                                               Index radix, Index groups, Index channels) {
  if (radix == 1) return graph("Mul", {splits, graph("Sigmoid", {scores})});
  const OnnxValue shares = softmax(graph, reshaped(graph, scores, {0, groups, radix, -1}), 2);
  const OnnxValue weights =
      reshaped(graph, permuted(graph, shares, {0, 2, 1, 3}), {0, radix * channels, 1, 1});
  return sum_of_splits(graph, graph("Mul", {splits, weights}), radix, channels);
}

struct SplitMeanRecord {
  Index radix;

  OnnxShape result_shape(OnnxBuilder& graph, OnnxValue splits) const {
    return {graph.shape(splits).batch, 1, 1, graph.channels(splits) / radix};
  }
  OnnxValue to_onnx(OnnxBuilder& graph, OnnxValue splits) const {
    return sum_of_splits(graph, graph("GlobalAveragePool", {splits}), radix,
                         graph.channels(splits) / radix);
  }
};

struct SplitMixRecord {
  Index radix;
  Index groups;

  OnnxValue to_onnx(OnnxBuilder& graph, OnnxValue splits, OnnxValue scores) const {
    return split_mix_nodes(graph, splits, scores, radix, groups, graph.channels(splits) / radix);
  }
};

}  // namespace encoding::detail::onnx
