#pragma once

// Small groups of ONNX nodes that many forms use. Maps are N x C x H x W here.

#include <span>
#include <vector>

#include "encoding/autograd/onnx_builder.hpp"

namespace encoding::detail::onnx {

/// The lengths of the axes from `first` to before `end`.
inline OnnxValue sides(OnnxNodes& graph, OnnxValue x, Index first, Index end) {
  return graph("Shape", {x}, {{"start", first}, {"end", end}});
}

inline OnnxValue join(OnnxNodes& graph, ListView<OnnxValue> parts, Index axis = 0) {
  return graph("Concat", parts, {{"axis", axis}});
}

inline OnnxValue slice(OnnxNodes& graph, OnnxValue x, Index axis, Index first, Index count) {
  return graph("Slice", {x, graph.integers({first}), graph.integers({first + count}),
                         graph.integers({axis})});
}

/// A side of 0 stays as it is, and one of -1 takes the rest.
inline OnnxValue reshaped(OnnxNodes& graph, OnnxValue x, ListView<Index> lengths) {
  return graph("Reshape", {x, graph.integers(lengths)});
}

inline OnnxValue permuted(OnnxNodes& graph, OnnxValue x, ListView<Index> order) {
  return graph("Transpose", {x}, {{"perm", std::span<const Index>(order)}});
}

/// N x C x H x W to N x H x W x C.
inline OnnxValue channels_last(OnnxNodes& graph, OnnxValue x) {
  return permuted(graph, x, {0, 2, 3, 1});
}
inline OnnxValue channels_first(OnnxNodes& graph, OnnxValue x) {
  return permuted(graph, x, {0, 3, 1, 2});
}

/// The order of axes for a form that can work in either. It has the channels last if a map among
/// the operands has, as after a layer norm, so that a transformer needs no Transpose for its maps.
class Layout {
 public:
  ENCODING_COLD Layout(OnnxBuilder& graph, ListView<OnnxValue> operands) : graph_(&graph) {
    for (const OnnxValue x : operands) {
      if (!graph.has_channels_last(x)) continue;
      const OnnxShape shape = graph.shape(x);
      if (shape.height != 1 || shape.width != 1) has_channels_last_ = true;
    }
  }

  [[nodiscard]] bool has_channels_last() const { return has_channels_last_; }
  [[nodiscard]] Index position(Axis axis) const {
    return has_channels_last_ ? static_cast<Index>(axis) : onnx_axis(axis);
  }
  /// An operand in this order.
  [[nodiscard]] OnnxValue operand(OnnxValue x) const {
    return has_channels_last_ && x ? channels_last(*graph_, x) : x;
  }
  [[nodiscard]] std::vector<OnnxValue> operands(std::span<const OnnxValue> list) const {
    std::vector<OnnxValue> all;
    for (const OnnxValue x : list) all.push_back(operand(x));
    return all;
  }
  /// A tensor in this order as a record's result.
  [[nodiscard]] OnnxValue result(OnnxValue y) const {
    return has_channels_last_ ? channels_first(*graph_, y) : y;
  }

 private:
  OnnxBuilder* graph_;
  bool has_channels_last_ = false;
};

inline OnnxValue softmax(OnnxNodes& graph, OnnxValue x, Index axis) {
  return graph("Softmax", {x}, {{"axis", axis}});
}

inline OnnxValue cast(OnnxNodes& graph, OnnxValue x, DataType type) {
  return graph("Cast", {x}, {{"to", static_cast<Index>(type)}});
}

inline OnnxValue to_real(OnnxNodes& graph, OnnxValue x) {
  return cast(graph, x, DataType::float32);
}

/// 0, 1, ... along an axis of `x`.
inline OnnxValue positions(OnnxNodes& graph, OnnxValue x, Index axis) {
  return graph("Range", {graph.integer(0), graph("Squeeze", {sides(graph, x, axis, axis + 1)}),
                         graph.integer(1)});
}

/// Reshapes a map to N x C x pixels.
inline OnnxValue flattened(OnnxNodes& graph, OnnxValue x) { return reshaped(graph, x, {0, 0, -1}); }

/// The shape of a convolution's or a pool's output. `padding` is that of both ends together.
inline OnnxShape windows(OnnxShape input, Index span, Index stride, Index padding) {
  const auto along = [&](OnnxLength side) { return (side + (padding - span)) / stride + 1; };
  return {input.batch, along(input.height), along(input.width), input.channels};
}

}  // namespace encoding::detail::onnx
