#pragma once

#include <vector>

#include "encoding/core/convolution.hpp"
#include "encoding/ops/onnx/fixed_nodes.hpp"

namespace encoding::detail::onnx {

/// `y` is the convolution of a map whose height and width are the list `size`. The taps are counted
/// as `TapAxis` counts them.
ENCODING_COLD inline OnnxValue rectify_nodes(OnnxNodes& graph, OnnxValue y, OnnxValue size,
                                             const Convolution& conv, Index numerator) {
  const auto with = [&](const char* type, OnnxValue left, Index right) {
    return graph(type, {left, graph.integer(right)});
  };
  const auto taps = [&](Index axis) {
    const OnnxValue start =
        with("Sub", with("Mul", positions(graph, y, axis), conv.stride), conv.padding);
    const OnnxValue end =
        graph("Min", {with("Add", start, conv.span()), slice(graph, size, 0, axis - 2, 1)});
    const OnnxValue length = graph("Sub", {end, with("Max", start, 0)});
    return with("Add", with("Div", with("Max", with("Sub", length, 1), 0), conv.dilation), 1);
  };
  const OnnxValue counts = graph("Mul", {reshaped(graph, taps(2), {-1, 1}), taps(3)});
  return graph(
      "Mul",
      {y, graph("Div", {graph.real(static_cast<float>(numerator)), to_real(graph, counts)})});
}

/// `y` is the convolution's output. Rows and columns take turns as the channels.
ENCODING_COLD inline OnnxValue fixed_rectify_nodes(OnnxNodes& graph, OnnxValue y, Size input,
                                                   Size output, const Convolution& conv,
                                                   Index numerator) {
  const auto factors = [&](Index inputs, Index outputs, Index dividend) {
    std::vector<float> values;
    for (Index i = 0; i < outputs; ++i) {
      const Index start = i * conv.stride - conv.padding;
      const Index length = min_of(start + conv.span(), inputs) - max_of<Index>(start, 0);
      const Index taps = max_of<Index>(length - 1, 0) / conv.dilation + 1;
      values.push_back(static_cast<float>(dividend) / static_cast<float>(taps));
    }
    return per_channel(graph, values);
  };
  const OnnxValue rows = graph(
      "Mul", {permuted(graph, y, {0, 2, 1, 3}), factors(input.height, output.height, numerator)});
  const OnnxValue columns =
      graph("Mul", {permuted(graph, rows, {0, 3, 2, 1}), factors(input.width, output.width, 1)});
  return permuted(graph, columns, {0, 2, 3, 1});
}

struct RectifyRecord {
  Convolution convolution;  ///< of which only the window is read
  Index input_height;
  Index input_width;
  Index numerator;

  OnnxValue to_onnx(OnnxBuilder& graph, OnnxValue y) const {
    if (graph.has_input_size()) {
      return fixed_rectify_nodes(graph, y, {input_height, input_width},
                                 fixed_shape(graph, graph.shape(y)).size(), convolution, numerator);
    }
    const OnnxValue size = graph.lengths(
        {graph.follow(&RectifyRecord::input_height), graph.follow(&RectifyRecord::input_width)});
    return rectify_nodes(graph, y, size, convolution, numerator);
  }
};

}  // namespace encoding::detail::onnx
