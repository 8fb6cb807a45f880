#pragma once

#include "encoding/ops/onnx/elementwise.hpp"

namespace encoding::detail::onnx {

struct BatchNormRecord {
  bool has_running_statistics;
  float epsilon;
  float slope;

  OnnxValue to_onnx(OnnxBuilder& graph, OnnxValue x, OnnxValue residual, OnnxValue weight,
                    OnnxValue bias, OnnxValue mean, OnnxValue variance) const {
    if (!has_running_statistics) graph.refuse("a batch norm takes its statistics from the batch");
    const OnnxValue normal =
        graph("BatchNormalization",
              {x, graph.flat(weight), graph.flat(bias), graph.flat(mean), graph.flat(variance)},
              {{"epsilon", epsilon}});
    return epilogue_nodes(graph, normal, residual, slope);
  }
};

}  // namespace encoding::detail::onnx
