#pragma once

// The library's `resize` of 8-bit images as ONNX nodes. ONNX's own Resize does not smooth what it
// shrinks before opset 18, and never rounds between the two axes, so it would give other classes.

#include <cstdint>
#include <cstdlib>
#include <vector>

#include "encoding/data/resample.hpp"
#include "encoding/ops/onnx/fixed_nodes.hpp"

namespace encoding::detail::onnx {

/// Resamples the last axis of float levels, 1 x C x H x W, of which `axis` begins at `offset` and
/// the whole has `length`. A float cannot hold the fixed-point sums of `resize`, so the weights'
/// high and low bits are summed apart, each exactly.
inline OnnxValue fixed_resampling_nodes(OnnxNodes& graph, OnnxValue x, Index length, Index offset,
                                        const detail::ResampledAxis& axis, Filter filter) {
  if (axis.inputs == axis.outputs) {
    return axis.count == length ? x : slice(graph, x, 3, offset + axis.first, axis.count);
  }
  const Taps taps(axis, filter);
  constexpr std::int32_t unit = 1 << (Taps::bits / 2);
  std::vector<WeightedRun> high;
  std::vector<WeightedRun> low;
  for (Index i = 0; i < axis.count; ++i) {
    high.push_back({offset + taps.starts[i]});
    low.push_back(high.back());
    for (Index j = 0; j < taps.counts[i]; ++j) {
      const std::div_t parts = std::div(taps.weights[i * taps.width + j], unit);
      high.back().weights.push_back(static_cast<float>(-parts.quot) / unit);
      low.back().weights.push_back(static_cast<float>(parts.rem) / unit);
    }
  }
  const OnnxValue carry = graph("Floor", {sums_along_width(graph, x, length, low)});
  const OnnxValue rest =
      graph("Add", {graph("Mul", {carry, graph.real(1.0F / unit)}), graph.real(0.5F)});
  // OpenCV takes a sum that follows a product for its bias, and can then fail; it leaves Sub alone.
  const OnnxValue sums = graph("Sub", {rest, sums_along_width(graph, x, length, high)});
  const OnnxValue levels = graph("Floor", {sums});
  if (filter != Filter::bicubic) return levels;
  // Bicubic weights overshoot, and OpenCV 4.6 cannot read this opset's Clip.
  const OnnxValue excess = graph("Relu", {graph("Sub", {levels, graph.real(255)})});
  return graph("Sub", {graph("Relu", {levels}), excess});
}

/// Numbers in double precision that the graph computes as it runs, such as a picture's width.
class Doubles {
 public:
  Doubles(OnnxNodes& graph, OnnxValue value) : graph_(&graph), value_(value) {}

  /// The length of one of a tensor's axes.
  static Doubles side(OnnxNodes& graph, OnnxValue x, Index axis) {
    return {graph, cast(graph, sides(graph, x, axis, axis + 1), DataType::float64)};
  }

  [[nodiscard]] OnnxNodes& graph() const { return *graph_; }
  [[nodiscard]] OnnxValue value() const { return value_; }
  [[nodiscard]] OnnxValue as(DataType type) const { return cast(*graph_, value_, type); }
  [[nodiscard]] Doubles constant(double number) const {
    return {*graph_, graph_->doubles({number})};
  }
  [[nodiscard]] Doubles apply(const char* type) const {
    return {*graph_, (*graph_)(type, {value_})};
  }
  [[nodiscard]] Doubles apply(const char* type, const Doubles& other) const {
    return {*graph_, (*graph_)(type, {value_, other.value_})};
  }
  [[nodiscard]] Doubles apply(const char* type, double other) const {
    return apply(type, constant(other));
  }
  /// Rounded towards zero.
  [[nodiscard]] Doubles whole() const {
    return {*graph_, cast(*graph_, as(DataType::int64), DataType::float64)};
  }
  /// 0, 1, ... up to before this one number.
  [[nodiscard]] Doubles counted_up() const {
    const OnnxValue end = (*graph_)("Squeeze", {as(DataType::int64)});
    const OnnxValue range = (*graph_)("Range", {graph_->integer(0), end, graph_->integer(1)});
    return {*graph_, cast(*graph_, range, DataType::float64)};
  }
  /// 1 where these are below `limit`, and else 0.
  [[nodiscard]] Doubles below(const Doubles& limit) const {
    return {*graph_, apply("Less", limit).as(DataType::float64)};
  }

  Doubles operator+(const auto& other) const { return apply("Add", other); }
  Doubles operator-(const auto& other) const { return apply("Sub", other); }
  Doubles operator*(const auto& other) const { return apply("Mul", other); }
  Doubles operator/(const auto& other) const { return apply("Div", other); }

 private:
  OnnxNodes* graph_;
  OnnxValue value_;
};

/// As `detail::ResampledAxis`, in a picture of any size, where the axis begins at `offset`.
struct FreeAxis {
  Doubles offset;
  Doubles inputs;
  Doubles outputs;
  Doubles first;
  Doubles count;
};

/// As `filter_weight`.
inline Doubles filter_weight_nodes(Filter filter, const Doubles& offset) {
  const Doubles x = offset.apply("Abs");
  const Doubles one = x.constant(1);
  if (filter != Filter::bicubic) return (one - x).apply("Max", 0);
  const Doubles inner = (x * 1.5 - 2.5) * x * x + 1;
  const Doubles outer = (((x - 5) * x + 8) * x - 4) * -0.5;
  return inner * x.below(one) + outer * (x.below(x.constant(2)) - x.below(one));
}

/// Resamples the last axis of int32 levels, N x C x H x W. The graph computes the fixed-point
/// weights of `Taps`, so the levels are those of `resize`.
inline OnnxValue free_resampling_nodes(OnnxValue x, const FreeAxis& axis, Filter filter) {
  OnnxNodes& graph = axis.inputs.graph();
  const Doubles step = axis.inputs / axis.outputs;
  const Doubles stretch = filter == Filter::opencv ? step.constant(1) : step.apply("Max", 1);
  const Doubles reach = stretch * (filter == Filter::bicubic ? 2 : 1);
  const Doubles outputs(graph, reshaped(graph, axis.count.counted_up().value(), {-1, 1}));
  const Doubles centres = (outputs + axis.first + 0.5) * step;
  const Doubles starts = (centres - reach + 0.5).whole().apply("Max", 0);
  const Doubles ends = (centres + reach + 0.5).whole().apply("Min", axis.inputs);
  const Doubles taps = starts + (reach * 2 + 2).counted_up();  // outputs x taps

  const Doubles distances = (taps - centres + 0.5) * (step.constant(1) / stretch);
  const Doubles exact = filter_weight_nodes(filter, distances) * taps.below(ends);
  const Doubles totals(graph, graph("ReduceSum", {exact.value(), graph.integers({1})}));
  const Doubles weights = exact / totals * (1 << Taps::bits) + exact.apply("Sign") * 0.5;

  const Doubles places = taps.apply("Min", axis.inputs - 1) + axis.offset;
  const OnnxValue read = graph("Gather", {x, places.as(DataType::int64)}, {{"axis", 3}});
  const OnnxValue sums =
      graph("ReduceSum", {graph("Mul", {read, weights.as(DataType::int32)}), graph.integers({4})},
            {{"keepdims", 0}});
  const auto level = [&](Index value) {
    return cast(graph, graph.integer(value), DataType::int32);
  };
  const OnnxValue levels =
      graph("Div", {graph("Add", {sums, level(Taps::half)}), level(1 << Taps::bits)});
  return graph("Clip", {levels, level(0), level(255)});
}

}  // namespace encoding::detail::onnx
