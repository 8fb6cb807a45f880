#pragma once

#include <vector>

#include "encoding/kernels/bicubic.hpp"
#include "encoding/ops/onnx/fixed_nodes.hpp"
#include "encoding/ops/onnx/resize.hpp"

namespace encoding::detail::onnx {

/// OpenCV's Resize has no cubic mode, so each axis is multiplied by the kernel's own weights.
ENCODING_COLD inline OnnxValue fixed_bicubic_nodes(OnnxNodes& graph, OnnxValue x,
                                                   const Bilinear& grid) {
  for (const LinearAxis& axis : {grid.horizontal, grid.vertical}) {
    std::vector<WeightedRun> runs;
    for (Index output = 0; output < axis.outputs; ++output) {
      const CubicTaps taps(axis, output);
      WeightedRun& run = runs.emplace_back(WeightedRun{taps.input(0)});
      for (Index input = run.first; input <= taps.input(CubicTaps::count - 1); ++input) {
        run.weights.push_back(taps.weight_of(input));
      }
    }
    if (axis.inputs != axis.outputs) x = sums_along_width(graph, x, axis.inputs, runs);
    x = mirrored_diagonally(graph, x);
  }
  return x;
}

struct BicubicRecord : ResizingRecord {
  bool align_corners;

  OnnxValue to_onnx(OnnxBuilder& graph, OnnxValue x) const {
    if (graph.result_shape() == graph.shape(x)) return x;
    if (graph.has_input_size()) {
      const Size from = fixed_shape(graph, graph.shape(x)).size();
      const Size to = fixed_shape(graph, graph.result_shape()).size();
      return fixed_bicubic_nodes(graph, x, Bilinear::between(from, to, align_corners));
    }
    return graph(
        "Resize", {x, {}, {}, target(graph, x)},
        {{"mode", "cubic"},
         {"coordinate_transformation_mode", align_corners ? "align_corners" : "half_pixel"}});
  }
};

}  // namespace encoding::detail::onnx
