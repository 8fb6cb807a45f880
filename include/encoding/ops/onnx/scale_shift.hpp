#pragma once

#include <vector>

#include "encoding/ops/onnx/fixed_nodes.hpp"

namespace encoding::detail::onnx {

struct ScaleShiftRecord {
  static OnnxValue to_onnx(OnnxBuilder& graph, OnnxValue x, OnnxValue change) {
    const auto known = is_one_fixed_image(graph, x) ? graph.values(change) : std::nullopt;
    if (!known) {
      const OnnxValue gain = graph("Add", {slice(graph, change, 3, 0, 1), graph.real(1)});
      return graph("Add", {graph("Mul", {x, gain}), slice(graph, change, 3, 1, 1)});
    }
    std::vector<float> gains;
    std::vector<float> shifts;
    for (Index c = 0; c < graph.channels(x); ++c) {
      gains.push_back(1 + (*known)[2 * c]);
      shifts.push_back((*known)[2 * c + 1]);
    }
    return graph("Add", {graph("Mul", {x, per_channel(graph, gains)}), per_channel(graph, shifts)});
  }
};

}  // namespace encoding::detail::onnx
