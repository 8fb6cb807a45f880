#pragma once

// Small groups of ONNX nodes that many forms use. Maps are N x C x H x W here.

#include <span>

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

/// Reshapes N x C x pixels back to the height and width of `like`.
inline OnnxValue unflattened(OnnxNodes& graph, OnnxValue x, Index channels, OnnxValue like) {
  return graph("Reshape",
               {x, join(graph, {graph.integers({0, channels}), sides(graph, like, 2, 4)})});
}

/// The shape of a convolution's or a pool's output. `padding` is that of both ends together.
inline OnnxShape windows(OnnxShape input, Index span, Index stride, Index padding) {
  const auto along = [&](OnnxLength side) { return (side + (padding - span)) / stride + 1; };
  return {input.batch, along(input.height), along(input.width), input.channels};
}

}  // namespace encoding::detail::onnx
