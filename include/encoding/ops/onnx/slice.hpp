#pragma once

// The records of `slice` and `pad`. Both hold what they take from or add to each end of each axis,
// so that zeros stand for a call that was skipped.

#include <algorithm>
#include <functional>
#include <optional>
#include <vector>

#include "encoding/ops/onnx/nodes.hpp"

namespace encoding::detail::onnx {

/// The places between the ends of a tensor and of a box inside it.
struct Border {
  Shape before;
  Shape after;

  /// `corner` is where the inner box starts.
  static Border between(const Shape& outer, const Shape& inner, const Shape& corner) {
    Shape after;
    for (const Axis axis : all_axes) {
      after = with_side(after, axis,
                        side_of(outer, axis) - side_of(inner, axis) - side_of(corner, axis));
    }
    return {corner, after};
  }
};

struct BorderLengths {
  OnnxLength before;
  OnnxLength after;
};

/// The expressions for what a border was along one axis in each pass. The result's side is `side`
/// plus `sign` times both ends. It is explained first: callers compute the ends from it.
ENCODING_COLD inline BorderLengths explain_border(OnnxBuilder& graph, Axis axis, OnnxLength side,
                                                  Index sign, const std::vector<Index>& before,
                                                  const std::vector<Index>& after) {
  const auto varies = [](const std::vector<Index>& seen) {
    return std::ranges::adjacent_find(seen, std::not_equal_to()) != seen.end();
  };
  const std::optional<OnnxLength> result =
      varies(before) || varies(after) ? graph.follow_result(axis) : std::nullopt;
  if (!result) return {graph.explain(before, {}), graph.explain(after, {})};
  const OnnxLength both = (*result - side) * sign;
  const OnnxLength first = varies(after) ? graph.explain(before, {both / 2, (both + 1) / 2})
                                         : both - graph.explain(after, {});
  return {first, both - first};
}

template <class Record>
BorderLengths border_along(OnnxBuilder& graph, OnnxValue x, Axis axis) {
  const auto seen = [&](Shape Border::* end) {
    return graph.seen<Record>(
        [&](const Record& record) { return side_of(record.border.*end, axis); });
  };
  return explain_border(graph, axis, graph.shape(x)[axis], Record::sign, seen(&Border::before),
                        seen(&Border::after));
}

template <class Record>
OnnxShape shape_with_border(OnnxBuilder& graph, OnnxValue x) {
  OnnxShape shape = graph.shape(x);
  for (const Axis axis : all_axes) {
    const BorderLengths ends = border_along<Record>(graph, x, axis);
    shape = shape.with(axis, shape[axis] + (ends.before + ends.after) * Record::sign);
  }
  return shape;
}

struct SliceRecord {
  static constexpr bool is_skippable = true;
  static constexpr Index sign = -1;

  Border border;

  static OnnxShape result_shape(OnnxBuilder& graph, OnnxValue x) {
    return shape_with_border<SliceRecord>(graph, x);
  }
  static OnnxValue to_onnx(OnnxBuilder& graph, OnnxValue x) {
    const Layout layout(graph, {x});
    OnnxValue y = layout.operand(x);
    for (const Axis axis : all_axes) {
      const auto [before, after] = border_along<SliceRecord>(graph, x, axis);
      if (before == 0 && after == 0) continue;
      y = graph("Slice", {y, graph.lengths({before}), graph.lengths({graph.shape(x)[axis] - after}),
                          graph.integers({layout.position(axis)})});
    }
    return layout.result(y);
  }
};

struct PadRecord {
  static constexpr bool is_skippable = true;
  static constexpr Index sign = 1;

  Border border;
  float value;

  static OnnxShape result_shape(OnnxBuilder& graph, OnnxValue x) {
    return shape_with_border<PadRecord>(graph, x);
  }
  OnnxValue to_onnx(OnnxBuilder& graph, OnnxValue x) const {
    if (graph.result_shape() == graph.shape(x)) return x;
    const Layout layout(graph, {x});
    std::vector<OnnxLength> pads(2 * all_axes.size());
    for (const Axis axis : all_axes) {
      const auto [before, after] = border_along<PadRecord>(graph, x, axis);
      pads[layout.position(axis)] = before;
      pads[layout.position(axis) + std::ssize(all_axes)] = after;
    }
    return layout.result(graph("Pad", {layout.operand(x), graph.lengths(pads), graph.real(value)}));
  }
};

}  // namespace encoding::detail::onnx
