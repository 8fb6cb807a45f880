#pragma once

#include "encoding/kernels/unit_length.hpp"
#include "encoding/ops/onnx/fixed_nodes.hpp"

namespace encoding::detail::onnx {

ENCODING_COLD inline OnnxValue unit_length_nodes(OnnxNodes& graph, OnnxValue x) {
  const OnnxValue length = graph("ReduceL2", {x}, {{"axes", {1}}});
  return graph("Div", {x, graph("Max", {length, graph.real(least_length)})});
}

ENCODING_COLD inline OnnxValue fixed_unit_length_nodes(OnnxNodes& graph, OnnxValue x,
                                                       Index channels) {
  const OnnxValue length = graph("Sqrt", {squared_lengths(graph, x, channels, channels)});
  const OnnxValue excess = graph("Relu", {graph("Sub", {length, graph.real(least_length)})});
  return graph("Div", {x, graph("Add", {excess, graph.real(least_length)})});
}

struct UnitLengthRecord {
  static OnnxValue to_onnx(OnnxBuilder& graph, OnnxValue x) {
    return graph.has_input_size() ? fixed_unit_length_nodes(graph, x, graph.channels(x))
                                  : unit_length_nodes(graph, x);
  }
};

}  // namespace encoding::detail::onnx
