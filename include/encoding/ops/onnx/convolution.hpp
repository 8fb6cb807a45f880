#pragma once

#include <span>

#include "encoding/ops/onnx/nodes.hpp"

namespace encoding::detail::onnx {

/// Adds a node of a type whose last input is an optional bias.
inline OnnxValue with_bias(OnnxBuilder& graph, const char* type, OnnxValue x, OnnxValue weight,
                           OnnxValue bias, ListView<OnnxAttribute> attributes) {
  return bias ? graph(type, {x, weight, graph.flat(bias)}, attributes)
              : graph(type, {x, weight}, attributes);
}

struct ConvolutionRecord {
  Index stride;
  Index padding;
  Index dilation;
  Index groups;

  OnnxShape result_shape(OnnxBuilder& graph, OnnxValue x, OnnxValue weight,
                         OnnxValue /*bias*/) const {
    const OnnxShape taps = graph.shape(weight);
    const Index span = dilation * (graph.number(taps.height) - 1) + 1;
    return windows(graph.shape(x), span, stride, 2 * padding).with(Axis::channels, taps.batch);
  }

  OnnxValue to_onnx(OnnxBuilder& graph, OnnxValue x, OnnxValue weight, OnnxValue bias) const {
    const Index kernel = graph.number(graph.shape(weight).height);
    if (kernel == 1 && stride == 1 && padding == 0 && groups == 1 &&
        Layout(graph, {x}).has_channels_last()) {
      const OnnxValue y = graph(
          "MatMul", {channels_last(graph, x), permuted(graph, graph("Flatten", {weight}), {1, 0})});
      return channels_first(graph, bias ? graph("Add", {y, graph.flat(bias)}) : y);
    }
    Index margin = padding;
    // OpenCV's depthwise 3x3 kernel gives wrong values for a padded map of one row or column.
    if (graph.has_input_size() && groups > 1 && padding > 0 &&
        (graph.shape(x).height == 1 || graph.shape(x).width == 1)) {
      x = graph("Pad", {x, graph.integers({0, 0, padding, padding, 0, 0, padding, padding})});
      margin = 0;
    }
    return with_bias(graph, "Conv", x, weight, bias,
                     {{"kernel_shape", {kernel, kernel}},
                      {"strides", {stride, stride}},
                      {"pads", {margin, margin, margin, margin}},
                      {"dilations", {dilation, dilation}},
                      {"group", groups}});
  }
};

struct ConvTransposeRecord {
  Index stride;
  Index padding;
  Index dilation;
  Index groups;
  Index output_padding;

  OnnxShape result_shape(OnnxBuilder& graph, OnnxValue x, OnnxValue weight,
                         OnnxValue /*bias*/) const {
    const OnnxShape input = graph.shape(x);
    const OnnxShape taps = graph.shape(weight);
    const OnnxLength growth = (taps.height - 1) * dilation + (1 + output_padding - 2 * padding);
    return {input.batch, (input.height - 1) * stride + growth, (input.width - 1) * stride + growth,
            taps.channels * groups};
  }

  OnnxValue to_onnx(OnnxBuilder& graph, OnnxValue x, OnnxValue weight, OnnxValue bias) const {
    const Index kernel = graph.number(graph.shape(weight).height);
    return with_bias(graph, "ConvTranspose", x, weight, bias,
                     {{"kernel_shape", {kernel, kernel}},
                      {"strides", {stride, stride}},
                      {"pads", {padding, padding, padding, padding}},
                      {"output_padding", {output_padding, output_padding}},
                      {"dilations", {dilation, dilation}},
                      {"group", groups}});
  }
};

}  // namespace encoding::detail::onnx
