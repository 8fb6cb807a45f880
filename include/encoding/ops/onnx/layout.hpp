#pragma once

// The records of operations that only move elements.

#include <array>
#include <optional>
#include <span>

#include "encoding/ops/onnx/nodes.hpp"

namespace encoding::detail::onnx {

struct ConcatenateRecord {
  Axis axis = Axis::channels;

  OnnxShape result_shape(OnnxBuilder& graph, std::span<const OnnxValue> parts) const {
    OnnxLength total = 0;
    for (const OnnxValue part : parts) total = total + graph.shape(part)[axis];
    OnnxShape shape;
    for (const Axis own : all_axes)
      shape = shape.with(own, own == axis ? total : graph.default_side(own));
    return shape;
  }
  OnnxValue to_onnx(OnnxBuilder& graph, std::span<const OnnxValue> parts) const {
    const Layout layout(graph, parts);
    return layout.result(join(graph, layout.operands(parts), layout.position(axis)));
  }
};

/// The elements keep their order with the channels last.
struct ReshapeRecord {
  /// One side that nothing explains takes what the others leave.
  static OnnxShape result_shape(OnnxBuilder& graph, OnnxValue x) {
    const auto count = [](const OnnxShape& of) {
      return of.batch * of.height * of.width * of.channels;
    };
    OnnxShape shape;
    std::optional<Axis> rest;
    for (const Axis axis : all_axes) {
      const std::optional<OnnxLength> side = graph.follow_result(axis);
      if (!side && rest) graph.refuse("a reshape computes two of its sides from the images' size");
      if (!side) rest = axis;
      shape = shape.with(axis, side.value_or(1));
    }
    return rest ? shape.with(*rest, count(graph.shape(x)) / count(shape)) : shape;
  }

  static OnnxValue to_onnx(OnnxBuilder& graph, OnnxValue x) {
    const auto [batch, height, width, channels] = graph.result_shape();
    const OnnxValue rows = graph(
        "Reshape", {channels_last(graph, x), graph.lengths({batch, height, width, channels})});
    return channels_first(graph, rows);
  }
};

struct PermuteRecord {
  std::array<Axis, 4> order;

  OnnxShape result_shape(OnnxBuilder& graph, OnnxValue x) const {
    const OnnxShape shape = graph.shape(x);
    return {shape[order[0]], shape[order[1]], shape[order[2]], shape[order[3]]};
  }
  OnnxValue to_onnx(OnnxBuilder& graph, OnnxValue x) const {
    return permuted(
        graph, x,
        {onnx_axis(order[0]), onnx_axis(order[3]), onnx_axis(order[1]), onnx_axis(order[2])});
  }
};

struct PixelShuffleRecord {
  Index factor;

  OnnxShape result_shape(OnnxBuilder& graph, OnnxValue x) const {
    const auto [batch, height, width, channels] = graph.shape(x);
    return {batch, height * factor, width * factor, channels / (factor * factor)};
  }
  OnnxValue to_onnx(OnnxBuilder& graph, OnnxValue x) const {
    return graph("DepthToSpace", {x}, {{"blocksize", factor}, {"mode", "CRD"}});
  }
};

}  // namespace encoding::detail::onnx
