#pragma once

#include "encoding/ops/onnx/fixed_nodes.hpp"

namespace encoding::detail::onnx {

/// One image of a known size times one matrix, in nodes that OpenCV 4.6 runs.
ENCODING_COLD inline OnnxValue fixed_times_matrix_nodes(OnnxBuilder& graph, OnnxValue x,
                                                        OnnxValue matrix) {
  const Shape shape = fixed_shape(graph, graph.shape(x));
  if (const auto known = graph.values(matrix)) return pointwise(graph, x, shape.channels, *known);
  const OnnxValue product = graph("MatMul", {reshaped(graph, matrix, {-1, shape.channels}),
                                             reshaped(graph, x, {-1, shape.size().area()})});
  return reshaped(graph, product, sides_of(fixed_shape(graph, graph.result_shape())));
}

struct MatmulRecord {
  bool transpose_a;
  bool transpose_b;

  OnnxShape result_shape(OnnxBuilder& graph, OnnxValue a, OnnxValue b) const {
    return {graph.default_side(Axis::batch), graph.default_side(Axis::height),
            graph.shape(a)[transpose_a ? Axis::channels : Axis::width],
            graph.shape(b)[transpose_b ? Axis::width : Axis::channels]};
  }

  OnnxValue to_onnx(OnnxBuilder& graph, OnnxValue a, OnnxValue b) const {
    if (is_one_fixed_image(graph, a) && is_one_fixed_image(graph, b) &&
        graph.shape(b).height == 1 && !transpose_a && !transpose_b && !graph.values(a)) {
      return fixed_times_matrix_nodes(graph, a, b);
    }
    const auto matrices = [&](OnnxValue x, bool is_transposed) {
      return is_transposed ? permuted(graph, x, {0, 2, 1, 3}) : channels_last(graph, x);
    };
    return channels_first(graph,
                          graph("MatMul", {matrices(a, transpose_a), matrices(b, transpose_b)}));
  }
};

}  // namespace encoding::detail::onnx
