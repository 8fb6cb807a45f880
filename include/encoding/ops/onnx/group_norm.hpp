#pragma once

#include <vector>

#include "encoding/ops/onnx/elementwise.hpp"
#include "encoding/ops/onnx/fixed_nodes.hpp"

namespace encoding::detail::onnx {

/// The weight and the bias are 1 x C x 1 x 1.
ENCODING_COLD inline OnnxValue group_norm_nodes(OnnxNodes& graph, OnnxValue x, OnnxValue weight,
                                                OnnxValue bias, Index groups, float epsilon) {
  const OnnxValue normal = graph(
      "InstanceNormalization",
      {reshaped(graph, x, {0, groups, -1}), graph.reals({groups}, std::vector<float>(groups, 1)),
       graph.reals({groups}, std::vector<float>(groups, 0))},
      {{"epsilon", epsilon}});
  return graph("Add",
               {graph("Mul", {graph("Reshape", {normal, sides(graph, x, 0, 4)}), weight}), bias});
}

/// The weight and the bias are 1 x C x 1 x 1.
ENCODING_COLD inline OnnxValue fixed_group_norm_nodes(OnnxNodes& graph, OnnxValue x, Shape shape,
                                                      OnnxValue weight, OnnxValue bias,
                                                      Index groups, float epsilon) {
  const OnnxValue grouped =
      reshaped(graph, x, {shape.batch, groups, shape.channels / groups, shape.size().area()});
  const OnnxValue centred = graph("Sub", {grouped, graph("GlobalAveragePool", {grouped})});
  const OnnxValue variance = graph("GlobalAveragePool", {graph("Pow", {centred, graph.real(2)})});
  const OnnxValue deviation = graph("Sqrt", {graph("Add", {variance, graph.real(epsilon)})});
  const OnnxValue normal = reshaped(graph, graph("Div", {centred, deviation}), sides_of(shape));
  return graph("Add", {graph("Mul", {normal, weight}), bias});
}

struct GroupNormRecord {
  Index groups;
  float epsilon;
  float slope;

  OnnxValue to_onnx(OnnxBuilder& graph, OnnxValue x, OnnxValue residual, OnnxValue weight,
                    OnnxValue bias) const {
    const OnnxValue normal =
        graph.has_input_size()
            ? fixed_group_norm_nodes(graph, x, fixed_shape(graph, graph.shape(x)), weight, bias,
                                     groups, epsilon)
            : group_norm_nodes(graph, x, weight, bias, groups, epsilon);
    return epilogue_nodes(graph, normal, residual, slope);
  }
};

}  // namespace encoding::detail::onnx
