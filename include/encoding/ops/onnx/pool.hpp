#pragma once

#include <array>
#include <vector>

#include "encoding/ops/onnx/fixed_nodes.hpp"

namespace encoding::detail::onnx {

struct PoolRecord {
  bool averages;
  Index kernel;
  Index stride;
  Index padding;
  bool ceil_mode;
  bool count_padding;

  /// The padding after a side with which a pool needs no ceiling mode, on which runtimes differ.
  [[nodiscard]] Index end_padding() const {
    return ceil_mode ? min_of(padding + stride, kernel) - 1 : padding;
  }

  OnnxShape result_shape(OnnxBuilder& graph, OnnxValue x) const {
    return windows(graph.shape(x), kernel, stride, padding + end_padding());
  }

  OnnxValue to_onnx(OnnxBuilder& graph, OnnxValue x) const {
    Index before = padding;
    Index after = end_padding();
    const bool counts = averages && count_padding && before > 0;
    // What sticks out beyond the padding does not count, and OpenCV ignores `count_include_pad`.
    if (counts && (graph.has_input_size() || after > before)) {
      x = graph("Pad", {x, graph.integers({0, 0, before, before, 0, 0, before, before})});
      after -= before;
      before = 0;
    }
    const std::array window{kernel, kernel};
    const std::array strides{stride, stride};
    const std::array pads{before, before, after, after};
    std::vector<OnnxAttribute> attributes{
        {"kernel_shape", window}, {"strides", strides}, {"pads", pads}};
    if (counts && before > 0) attributes.emplace_back("count_include_pad", 1);
    return graph(averages ? "AveragePool" : "MaxPool", {x}, attributes);
  }
};

struct GlobalAveragePoolRecord {
  static OnnxShape result_shape(OnnxBuilder& graph, OnnxValue x) {
    return graph.shape(x).with(Axis::height, 1).with(Axis::width, 1);
  }
  static OnnxValue to_onnx(OnnxBuilder& graph, OnnxValue x) {
    return graph("GlobalAveragePool", {x});
  }
};

/// ONNX has no windows that follow the size, so each axis is multiplied by a matrix of shares.
ENCODING_COLD inline OnnxValue adaptive_pool_nodes(OnnxNodes& graph, OnnxValue x, Size cells) {
  const auto shares = [&](Index axis, Index count) {  // cells x positions
    const OnnxValue length = sides(graph, x, axis, axis + 1);
    const OnnxValue total = graph.integer(count);
    const OnnxValue cell =
        reshaped(graph, graph("Range", {graph.integer(0), total, graph.integer(1)}), {-1, 1});
    const OnnxValue scaled = graph("Mul", {cell, length});
    const OnnxValue begin = graph("Div", {scaled, total});
    const OnnxValue end = graph(
        "Div", {graph("Add", {graph("Add", {scaled, length}), graph.integer(count - 1)}), total});
    const OnnxValue position = positions(graph, x, axis);
    const OnnxValue inside =
        graph("And", {graph("GreaterOrEqual", {position, begin}), graph("Less", {position, end})});
    return graph("Div", {to_real(graph, inside), to_real(graph, graph("Sub", {end, begin}))});
  };
  const OnnxValue lines = graph("MatMul", {x, permuted(graph, shares(3, cells.width), {1, 0})});
  return graph("MatMul", {shares(2, cells.height), lines});
}

ENCODING_COLD inline OnnxValue fixed_adaptive_pool_nodes(OnnxNodes& graph, OnnxValue x, Size size,
                                                         Size cells) {
  const auto pooled = [&](OnnxValue map, Index length, Index count) {
    std::vector<WeightedRun> runs;
    for (Index cell = 0; cell < count; ++cell) {
      const Index first = cell * length / count;
      const Index width = ceil_div((cell + 1) * length, count) - first;
      runs.push_back({first, std::vector<float>(width, 1 / static_cast<float>(width))});
    }
    return mirrored_diagonally(graph, sums_along_width(graph, map, length, runs));
  };
  return pooled(pooled(x, size.width, cells.width), size.height, cells.height);
}

struct AdaptivePoolRecord {
  Size cells;

  OnnxShape result_shape(OnnxBuilder& graph, OnnxValue x) const {
    return graph.shape(x).with(Axis::height, cells.height).with(Axis::width, cells.width);
  }
  OnnxValue to_onnx(OnnxBuilder& graph, OnnxValue x) const {
    if (!graph.has_input_size()) return adaptive_pool_nodes(graph, x, cells);
    return fixed_adaptive_pool_nodes(graph, x, fixed_shape(graph, graph.shape(x)).size(), cells);
  }
};

}  // namespace encoding::detail::onnx
