#pragma once

#include "encoding/ops/onnx/nodes.hpp"

namespace encoding::detail::onnx {

struct SoftmaxRecord {
  bool is_log;

  OnnxValue to_onnx(OnnxBuilder& graph, OnnxValue x) const {
    const Layout layout(graph, {x});
    return layout.result(graph(is_log ? "LogSoftmax" : "Softmax", {layout.operand(x)},
                               {{"axis", layout.position(Axis::channels)}}));
  }
};

}  // namespace encoding::detail::onnx
