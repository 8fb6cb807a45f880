#pragma once

#include "encoding/ops/onnx/fixed_nodes.hpp"

namespace encoding::detail::onnx {

ENCODING_COLD inline OnnxValue gram_nodes(OnnxNodes& graph, OnnxValue x) {
  const OnnxValue pixels = flattened(graph, x);
  const OnnxValue products = graph("MatMul", {pixels, permuted(graph, pixels, {0, 2, 1})});
  const OnnxValue count = to_real(graph, graph("ReduceProd", {sides(graph, x, 1, 4)}));
  return graph("Unsqueeze", {graph("Div", {products, count}), graph.integers({2})});
}

struct GramRecord {
  static OnnxShape result_shape(OnnxBuilder& graph, OnnxValue x) {
    const OnnxShape shape = graph.shape(x);
    return {shape.batch, 1, shape.channels, shape.channels};
  }

  static OnnxValue to_onnx(OnnxBuilder& graph, OnnxValue x) {
    if (!is_one_fixed_image(graph, x)) return gram_nodes(graph, x);
    const Shape shape = fixed_shape(graph, graph.shape(x));
    const OnnxValue products = channel_products(graph, x, x, shape.size().area());
    return graph("Div", {reshaped(graph, products, {1, shape.channels, 1, shape.channels}),
                         graph.real(static_cast<float>(shape.count()))});
  }
};

}  // namespace encoding::detail::onnx
