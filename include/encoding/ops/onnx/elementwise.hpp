#pragma once

#include <array>
#include <vector>

#include "encoding/ops/onnx/nodes.hpp"

namespace encoding::detail::onnx {

ENCODING_COLD inline OnnxValue epilogue_nodes(OnnxNodes& graph, OnnxValue x, OnnxValue residual,
                                              float slope) {
  if (residual) x = graph("Add", {x, residual});
  if (slope == 1) return x;
  return slope == 0 ? graph("Relu", {x}) : graph("LeakyRelu", {x}, {{"alpha", slope}});
}

struct EpilogueRecord {
  float slope;

  OnnxValue to_onnx(OnnxBuilder& graph, OnnxValue x, OnnxValue residual) const {
    const Layout layout(graph, {x, residual});
    const std::vector<OnnxValue> terms = layout.operands(std::array{x, residual});
    return layout.result(epilogue_nodes(graph, terms[0], terms[1], slope));
  }
};

struct ScaleRecord {
  float factor;

  OnnxValue to_onnx(OnnxBuilder& graph, OnnxValue x) const {
    const Layout layout(graph, {x});
    return layout.result(graph("Mul", {layout.operand(x), graph.real(factor)}));
  }
};

struct ExciteRecord {
  static OnnxValue to_onnx(OnnxBuilder& graph, OnnxValue x, OnnxValue scores) {
    return graph("Mul",
                 {graph("Relu", {x}), graph("Add", {graph("Sigmoid", {scores}), graph.real(1)})});
  }
};

}  // namespace encoding::detail::onnx
