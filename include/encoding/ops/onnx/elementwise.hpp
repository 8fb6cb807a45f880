#pragma once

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
    return epilogue_nodes(graph, x, residual, slope);
  }
};

struct ScaleRecord {
  float factor;

  OnnxValue to_onnx(OnnxBuilder& graph, OnnxValue x) const {
    return graph("Mul", {x, graph.real(factor)});
  }
};

struct ExciteRecord {
  static OnnxValue to_onnx(OnnxBuilder& graph, OnnxValue x, OnnxValue scores) {
    return graph("Mul",
                 {graph("Relu", {x}), graph("Add", {graph("Sigmoid", {scores}), graph.real(1)})});
  }
};

}  // namespace encoding::detail::onnx
