#pragma once

#include <vector>

#include "encoding/ops/onnx/fixed_nodes.hpp"

namespace encoding::detail::onnx {

/// OpenCV has LayerNormalization only from 4.8 on. The weight and the bias are 1 x C x 1 x 1.
ENCODING_COLD inline OnnxValue fixed_layer_norm_nodes(OnnxNodes& graph, OnnxValue x, Index channels,
                                                      OnnxValue weight, OnnxValue bias,
                                                      float epsilon) {
  const auto mean = [&](OnnxValue map) {
    const float share = 1 / static_cast<float>(channels);
    return pointwise(graph, map, channels, std::vector<float>(channels, share));
  };
  const auto for_all_channels = [&](OnnxValue one) {
    return pointwise(graph, one, 1, std::vector<float>(channels, 1));
  };
  const OnnxValue centred = graph("Sub", {x, for_all_channels(mean(x))});
  const OnnxValue variance = mean(graph("Pow", {centred, graph.real(2)}));
  const OnnxValue deviation = graph("Sqrt", {graph("Add", {variance, graph.real(epsilon)})});
  const OnnxValue normal = graph("Div", {centred, for_all_channels(deviation)});
  return graph("Add", {graph("Mul", {normal, weight}), bias});
}

struct LayerNormRecord {
  float epsilon;

  OnnxValue to_onnx(OnnxBuilder& graph, OnnxValue x, OnnxValue weight, OnnxValue bias) const {
    if (graph.has_input_size()) {
      return fixed_layer_norm_nodes(graph, x, graph.channels(x), weight, bias, epsilon);
    }
    return channels_first(
        graph,
        graph("LayerNormalization", {channels_last(graph, x), graph.flat(weight), graph.flat(bias)},
              {{"axis", -1}, {"epsilon", epsilon}}));
  }
};

}  // namespace encoding::detail::onnx
