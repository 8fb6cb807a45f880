#pragma once

// From 8-bit pixels, N x H x W x C, to a network's input, as `predict` goes, and from its logits to
// classes. Resizing has one form for a known size, which OpenCV 4 loads, and one for any size.

#include <algorithm>
#include <vector>

#include "encoding/data/batch.hpp"
#include "encoding/data/classification/recipe.hpp"
#include "encoding/inference/input_scale.hpp"
#include "encoding/io/onnx/graph.hpp"
#include "encoding/train/onnx/resampling.hpp"

namespace encoding::detail::onnx {

/// A part of a picture is resized, and the network gets a window of the result.
struct PictureView {
  PixelBox part;
  Size resized;
  PixelBox window;
  Filter filter;
};

/// As `network_input`.
inline PictureView view_of(Size picture, const InputScale& scale) {
  const Size size = size_at_ratio(picture, scale.ratio_for(picture));
  return {{.size = picture}, size, {.size = size}, scale.filter};
}

/// As `central_view`.
inline PictureView view_of(Size picture, const Framing& framing) {
  const Size crop{framing.crop, framing.crop};
  if (framing.style == Framing::Style::eca) {
    return {eca_center_window(picture, framing.crop), crop, {.size = crop}, framing.filter};
  }
  const Size size = with_short_side(picture, framing.base);
  const auto margin = [&](Index side) {
    return nearest_even(static_cast<double>(side - framing.crop) / 2);
  };
  return {{.size = picture}, size, {margin(size.height), margin(size.width), crop}, framing.filter};
}

/// The levels of a view, as floats, 1 x C x H x W.
inline OnnxValue fixed_view_nodes(OnnxNodes& graph, OnnxValue pixels, Size picture,
                                  const PictureView& view) {
  const auto& [part, resized, window, filter] = view;
  const OnnxValue planes = permuted(graph, to_real(graph, pixels), {0, 3, 1, 2});
  if (part.size == picture && resized == picture && window.size == picture) return planes;
  const OnnxValue across = fixed_resampling_nodes(
      graph, planes, picture.width, part.left,
      {part.size.width, resized.width, window.left, window.size.width}, filter);
  const OnnxValue down = fixed_resampling_nodes(
      graph, mirrored_diagonally(graph, across), picture.height, part.top,
      {part.size.height, resized.height, window.top, window.size.height}, filter);
  return mirrored_diagonally(graph, down);
}

/// `axis_of(side, shorter side, longer side)` says how each axis of a picture is resampled.
template <class AxisOf>
OnnxValue free_view_nodes(OnnxNodes& graph, OnnxValue pixels, Filter filter,
                          const AxisOf& axis_of) {
  const Doubles height = Doubles::side(graph, pixels, 1);
  const Doubles width = Doubles::side(graph, pixels, 2);
  const Doubles shorter = height.apply("Min", width);
  const Doubles longer = height.apply("Max", width);
  OnnxValue levels = cast(graph, permuted(graph, pixels, {0, 3, 1, 2}), DataType::int32);
  for (const Doubles& side : {width, height}) {
    levels = mirrored_diagonally(
        graph, free_resampling_nodes(levels, axis_of(side, shorter, longer), filter));
  }
  return to_real(graph, levels);
}

/// The levels of `view_of` pictures of any size, as floats, N x C x H x W.
inline OnnxValue free_view_nodes(OnnxNodes& graph, OnnxValue pixels, const InputScale& scale) {
  if (!scale.resizes()) return permuted(graph, to_real(graph, pixels), {0, 3, 1, 2});
  const auto axis_of = [&](const Doubles& side, const Doubles& shorter, const Doubles& longer) {
    const auto [narrow, wide] = std::minmax(scale.frame.height, scale.frame.width);
    const Doubles ratio = (side.constant(static_cast<double>(wide)) / longer)
                              .apply("Min", side.constant(static_cast<double>(narrow)) / shorter);
    const Doubles outputs = (side * ratio + 0.5).whole().apply("Max", 1);
    return FreeAxis{side.constant(0), side, outputs, side.constant(0), outputs};
  };
  return free_view_nodes(graph, pixels, scale.filter, axis_of);
}

inline OnnxValue free_view_nodes(OnnxNodes& graph, OnnxValue pixels, const Framing& framing) {
  const auto axis_of = [&](const Doubles& side, const Doubles& shorter, const Doubles& /*longer*/) {
    const Doubles zero = side.constant(0);
    const Doubles crop = side.constant(static_cast<double>(framing.crop));
    if (framing.style != Framing::Style::eca) {
      const Doubles outputs = (side * static_cast<double>(framing.base) / shorter).whole();
      return FreeAxis{zero, side, outputs, ((outputs - crop) / 2).apply("Round"), crop};
    }
    const Doubles square = crop / (crop + 32) * shorter;
    const Doubles start = ((side - square) / 2).apply("Round").apply("Min", side - 1);
    const Doubles extent = (start + square).apply("Round") - start;
    return FreeAxis{start, extent.apply("Max", 1).apply("Min", side - start), crop, zero, crop};
  };
  return free_view_nodes(graph, pixels, framing.filter, axis_of);
}

/// Normalises float levels. The line through each channel's levels is asked of `normalize`, so that
/// the graph cannot disagree with it.
inline OnnxValue normalizing_nodes(OnnxNodes& graph, OnnxValue levels,
                                   const Normalization& normalization, Index channels) {
  constexpr int white = 255;
  Image ends({1, 2}, channels);
  std::fill_n(ends.at(0, 1), channels, white);
  const std::vector<float> values = normalize(ends, normalization);
  const std::vector<float> blacks(values.begin(), values.begin() + channels);
  std::vector<float> gains;
  for (Index c = 0; c < channels; ++c) gains.push_back((values[channels + c] - blacks[c]) / white);
  return graph("Add",
               {graph("Mul", {levels, per_channel(graph, gains)}), per_channel(graph, blacks)});
}

/// The tensor `classes`, from a map or a row of logits for each image.
inline OnnxValue class_nodes(Graph& graph, OnnxValue logits, bool is_map) {
  if (is_map) return graph.named("classes", "ArgMax", {logits}, {{"axis", 1}, {"keepdims", 0}});
  // OpenCV 4.14 leaves an ArgMax with only one axis unwritten.
  const OnnxValue column = graph("ArgMax", {logits}, {{"axis", 1}, {"keepdims", 1}});
  return graph.named("classes", "Reshape", {column, graph.integers({-1})});
}

}  // namespace encoding::detail::onnx
