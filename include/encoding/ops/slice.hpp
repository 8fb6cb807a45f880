#pragma once

// Cutting and padding along any axis. Each is the other's gradient.

#include <array>
#include <cstddef>

#include "encoding/autograd/tape.hpp"
#include "encoding/core/axis.hpp"
#include "encoding/kernels/axes.hpp"
#include "encoding/ops/onnx/slice.hpp"

namespace encoding {

/// What `pad` adds on each side of a map.
struct Margins {
  Index top = 0;
  Index bottom = 0;
  Index left = 0;
  Index right = 0;
};

namespace detail {

inline const char* axis_name(Axis axis) {
  return std::array{"batch", "height", "width", "channels"}[static_cast<std::size_t>(axis)];
}

inline Position position_along(Axis axis, Index place) {
  const Shape places = with_side({0, 0, 0, 0}, axis, place);
  return {places.batch, places.height, places.width, places.channels};
}

inline onnx::Border border_around(const Shape& inner, Position corner, const Shape& outer) {
  const auto [image, y, x, channel] = corner;
  return onnx::Border::between(outer, inner, {image, y, x, channel});
}

/// A slice that shares the tensor's memory, or no tensor if its rows are not evenly spaced.
inline Tensor slice_in_place(const Tensor& x, Axis axis, Index first, Index count) {
  if (axis == Axis::channels) return x.channels(first, count);
  const Shape shape = x.shape();
  const bool is_one_run =
      axis == Axis::batch || (shape.batch == 1 && (axis == Axis::height || shape.height == 1));
  if (!is_one_run || !x.is_dense()) return {};
  return x.part(with_side(shape, axis, first).count(), with_side(shape, axis, count));
}

/// `x` at `corner` of a larger tensor that holds `value` elsewhere.
template <Backend B>
Variable pad_to(Tape<B>& tape, const Variable& x, Shape shape, Position corner, float value) {
  if (shape == x.shape() && tape.observer() == nullptr) return x;
  const Tensor y = tape.context().empty(shape, x.type());
  tape.backend().map(shape, ReadBox{x.source(), y.sink(), x.shape(), -corner, value});
  tape.report(y, onnx::PadRecord{border_around(x.shape(), corner, shape), value}, x);
  if (!tape.tracks(x)) return y;
  return tape.record(y, [corner, input = tape.slot(x)](Tape<B>& pass, const Tensor& dy) {
    pass.backend().map(input->shape,
                       ReadBox{dy.source(), pass.gradient(input), dy.shape(), corner});
  });
}

}  // namespace detail

/// `count` places from `first` along one axis, as PyTorch's `narrow`. It copies nothing for
/// channels, nor where the slice is one run of a dense tensor.
template <Backend B>
Variable slice(Tape<B>& tape, const Variable& x, Axis axis, Index first, Index count) {
  const Index side = detail::side_of(x.shape(), axis);
  detail::require(first >= 0 && count >= 0 && count <= side - first, "slice: ", count,
                  " places from ", first, " do not lie within the ", detail::axis_name(axis),
                  " of ", x.shape());
  // An observer tells tensors apart by their memory.
  const bool may_share = tape.observer() == nullptr;
  if (may_share && count == side) return x;
  const detail::Position corner = detail::position_along(axis, first);
  Tensor y = may_share ? detail::slice_in_place(x.value(), axis, first, count) : Tensor();
  if (!y) {
    y = tape.context().empty(detail::with_side(x.shape(), axis, count), x.type());
    tape.backend().map(y.shape(), detail::ReadBox{x.source(), y.sink(), x.shape(), corner});
  }
  tape.report(y, detail::onnx::SliceRecord{detail::border_around(y.shape(), corner, x.shape())}, x);
  if (!tape.tracks(x)) return y;
  return tape.record(y, [corner, input = tape.slot(x)](Tape<B>& pass, const Tensor& dy) {
    const Sink dx = pass.gradient(input);
    if (dx.accumulate) {  // Then the rest needs no zeros.
      pass.backend().map(dy.shape(), detail::WriteBox{dy.source(), dx, input->shape, corner});
    } else {
      pass.backend().map(input->shape, detail::ReadBox{dy.source(), dx, dy.shape(), -corner});
    }
  });
}

/// Adds places that hold `value` before and after those of one axis.
template <Backend B>
Variable pad(Tape<B>& tape, const Variable& x, Axis axis, Index before, Index after,
             float value = 0) {
  detail::require(before >= 0 && after >= 0, "pad: cannot add ", before, " and ", after,
                  " places to the ", detail::axis_name(axis), "; use slice to remove some");
  const Index side = before + detail::side_of(x.shape(), axis) + after;
  return detail::pad_to(tape, x, detail::with_side(x.shape(), axis, side),
                        detail::position_along(axis, before), value);
}

/// Pads the height and the width in one kernel.
template <Backend B>
Variable pad(Tape<B>& tape, const Variable& x, const Margins& margins, float value = 0) {
  const auto [top, bottom, left, right] = margins;
  detail::require(top >= 0 && bottom >= 0 && left >= 0 && right >= 0, "pad: the margins ", top,
                  ", ", bottom, ", ", left, " and ", right,
                  " must not be negative; use slice to remove places");
  const Size size{top + x.shape().height + bottom, left + x.shape().width + right};
  return detail::pad_to(tape, x, x.shape().with_size(size), {.y = top, .x = left}, value);
}

}  // namespace encoding
