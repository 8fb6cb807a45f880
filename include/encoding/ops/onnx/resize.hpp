#pragma once

#include <optional>

#include "encoding/ops/onnx/nodes.hpp"

namespace encoding::detail::onnx {

/// `target` has all four sides of the result.
ENCODING_COLD inline OnnxValue resize_nodes(OnnxNodes& graph, OnnxValue x, OnnxValue target,
                                            bool align_corners) {
  return graph(
      "Resize", {x, {}, {}, target},
      {{"mode", "linear"},
       {"coordinate_transformation_mode", align_corners ? "align_corners" : "half_pixel"}});
}

ENCODING_COLD inline OnnxValue nearest_nodes(OnnxNodes& graph, OnnxValue x, OnnxValue target) {
  return graph("Resize", {x, {}, {}, target},
               {{"mode", "nearest"},
                {"nearest_mode", "floor"},
                {"coordinate_transformation_mode", "asymmetric"}});
}

/// What all modes of resizing share: the caller gives the size, and may skip the call for a map
/// that has it.
struct ResizingRecord {
  static constexpr bool is_skippable = true;

  static OnnxShape result_shape(OnnxBuilder& graph, OnnxValue x) {
    OnnxShape shape = graph.shape(x);
    for (const Axis axis : {Axis::height, Axis::width}) {
      const std::optional<OnnxLength> side = graph.follow_result(axis);
      if (!side) {
        graph.refuse(
            "a resize goes to a size that is neither fixed nor a simple function of an earlier "
            "map's; pass that map's shape().size(), or give `input_size`");
      }
      shape = shape.with(axis, *side);
    }
    return shape;
  }

  /// The input `sizes` of ONNX's Resize, or none if `x` always has them.
  static OnnxValue target(OnnxBuilder& graph, OnnxValue x) {
    const OnnxShape shape = graph.result_shape();
    if (shape == graph.shape(x)) return {};
    return graph.lengths({shape.batch, shape.channels, shape.height, shape.width});
  }
};

struct BilinearRecord : ResizingRecord {
  bool align_corners;

  OnnxValue to_onnx(OnnxBuilder& graph, OnnxValue x) const {
    const OnnxValue sizes = target(graph, x);
    return sizes ? resize_nodes(graph, x, sizes, align_corners) : x;
  }
};

struct NearestRecord : ResizingRecord {
  static OnnxValue to_onnx(OnnxBuilder& graph, OnnxValue x) {
    const OnnxValue sizes = target(graph, x);
    return sizes ? nearest_nodes(graph, x, sizes) : x;
  }
};

}  // namespace encoding::detail::onnx
