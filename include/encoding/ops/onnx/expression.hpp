#pragma once

// The records of `compute` and of the reductions, whose nodes come from the formula's type.

#include <cstdint>
#include <span>
#include <vector>

#include "encoding/kernels/formula.hpp"
#include "encoding/ops/onnx/fixed_nodes.hpp"

namespace encoding::detail {

enum class Reduction : std::uint8_t { sum, mean, max };

namespace onnx {

template <Formula F>
struct ComputeRecord {
  F formula;

  OnnxValue to_onnx(OnnxBuilder& graph, std::span<const OnnxValue> inputs) const {
    const Layout layout(graph, inputs);
    const OnnxValue y = formula.to_onnx(graph, layout.operands(inputs).data());
    if (!y) {
      graph.refuse(
          "an activation of your own has no ONNX form; give it a member to_onnx(OnnxNodes&, "
          "OnnxValue), or make it from an expression with Activate");
    }
    return layout.result(y);
  }
};

/// By pools, since OpenCV 4.8 gets ONNX's reductions wrong. `x` has that shape.
ENCODING_COLD inline OnnxValue fixed_reduction_nodes(OnnxNodes& graph, OnnxValue x, Shape shape,
                                                     Over axes, Reduction kind) {
  const auto length = [&](Axis axis) { return covers(axes, axis) ? side_of(shape, axis) : 1; };
  const auto pooled = [&](OnnxValue map, Index height, Index width) {
    if (height * width == 1) return map;
    return graph(kind == Reduction::max ? "MaxPool" : "AveragePool", {map},
                 {{"kernel_shape", {height, width}}});
  };
  x = pooled(x, length(Axis::height), length(Axis::width));
  if (length(Axis::batch) * length(Axis::channels) > 1) {
    const std::vector<Index> exchange{2, 3, 0, 1};
    x = pooled(permuted(graph, x, exchange), length(Axis::batch), length(Axis::channels));
    x = permuted(graph, x, exchange);
  }
  Index terms = 1;
  for (const Axis axis : all_axes) terms *= length(axis);
  if (kind != Reduction::sum || terms == 1) return x;
  return graph("Mul", {x, graph.real(static_cast<float>(terms))});
}

/// Reduces `x`, which is an expression of the `inputs`.
ENCODING_COLD inline OnnxValue reduction_nodes(OnnxBuilder& graph, OnnxValue x,
                                               std::span<const OnnxValue> inputs, Over axes,
                                               Reduction kind) {
  const Layout layout(graph, inputs);
  Shape shape;
  std::vector<Index> positions;
  for (const Axis axis : all_axes) {
    if (!covers(axes, axis)) continue;
    positions.push_back(layout.position(axis));
    for (const OnnxValue input : inputs) {
      const OnnxLength side = graph.shape(input)[axis];
      if (graph.has_input_size() && side != 1) shape = with_side(shape, axis, graph.number(side));
    }
  }
  if (graph.has_input_size()) return fixed_reduction_nodes(graph, x, shape, axes, kind);
  x = layout.operand(x);
  if (kind == Reduction::sum) {
    return layout.result(graph("ReduceSum", {x, graph.integers(positions)}));
  }
  return layout.result(graph(kind == Reduction::max ? "ReduceMax" : "ReduceMean", {x},
                             {{"axes", std::span<const Index>(positions)}}));
}

ENCODING_COLD inline OnnxShape reduced_shape(OnnxBuilder& graph, Over axes) {
  OnnxShape shape;
  for (const Axis axis : all_axes) {
    if (!covers(axes, axis)) shape = shape.with(axis, graph.default_side(axis));
  }
  return shape;
}

/// A whole reduction, whichever kernels the sizes chose for it.
template <Formula F>
struct ReductionRecord {
  ComputeRecord<F> terms;
  Over axes;
  Reduction kind;

  OnnxShape result_shape(OnnxBuilder& graph, std::span<const OnnxValue> /*inputs*/) const {
    return reduced_shape(graph, axes);
  }
  OnnxValue to_onnx(OnnxBuilder& graph, std::span<const OnnxValue> inputs) const {
    return reduction_nodes(graph, terms.to_onnx(graph, inputs), inputs, axes, kind);
  }
};

}  // namespace onnx
}  // namespace encoding::detail
