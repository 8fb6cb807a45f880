#pragma once

#include <algorithm>
#include <array>
#include <cstddef>

#include "encoding/autograd/tape.hpp"
#include "encoding/core/axis.hpp"
#include "encoding/kernels/axes.hpp"
#include "encoding/ops/onnx/layout.hpp"

namespace encoding {

/// The same elements in the same order (NHWC). It copies only a slice.
template <Backend B>
Variable reshape(Tape<B>& tape, const Variable& x, Shape shape) {
  Context<B>& context = tape.context();
  // An observer tells tensors apart by their memory.
  const Tensor y =
      (tape.observer() != nullptr ? context.clone(x.value(), x.type()) : context.dense(x.value()))
          .reshaped(shape);
  tape.report(y, detail::onnx::ReshapeRecord{}, x);
  if (!tape.tracks(x)) return y;
  return tape.record(y, [input = tape.slot(x)](Tape<B>& pass, const Tensor& dy) {
    pass.give(input, pass.context().dense(dy).reshaped(input->shape));
  });
}

namespace detail {

inline Permute permutation(const Tensor& from, Sink to, const std::array<Axis, 4>& order) {
  const Shape shape = from.shape();
  const Shape steps{shape.size().area() * from.stride(), shape.width * from.stride(), from.stride(),
                    1};
  return {from.source(),
          to,
          {side_of(steps, order[0]), side_of(steps, order[1]), side_of(steps, order[2]),
           side_of(steps, order[3])}};
}

}  // namespace detail

/// A copy whose axis i is the input's axis `order[i]`. It is fastest if the channels stay last.
template <Backend B>
Variable permute(Tape<B>& tape, const Variable& x, const std::array<Axis, 4>& order) {
  detail::require(std::ranges::is_permutation(order, detail::all_axes),
                  "permute: the order must name each of the four axes once");
  if (order == detail::all_axes) return x;
  Shape shape;
  std::array<Axis, 4> inverse{};
  for (std::size_t i = 0; i < order.size(); ++i) {
    shape = detail::with_side(shape, detail::all_axes[i], detail::side_of(x.shape(), order[i]));
    inverse[static_cast<std::size_t>(order[i])] = detail::all_axes[i];
  }
  const Tensor y = tape.context().empty(shape, x.type());
  tape.backend().map(shape, detail::permutation(x.value(), y.sink(), order));
  tape.report(y, detail::onnx::PermuteRecord{order}, x);
  if (!tape.tracks(x)) return y;
  return tape.record(y, [inverse, input = tape.slot(x)](Tape<B>& pass, const Tensor& dy) {
    pass.backend().map(input->shape, detail::permutation(dy, pass.gradient(input), inverse));
  });
}

/// {N, H, W, C} to {N, H, C, W}.
template <Backend B>
Variable transpose(Tape<B>& tape, const Variable& x) {
  return permute(tape, x, {Axis::batch, Axis::height, Axis::channels, Axis::width});
}

}  // namespace encoding
