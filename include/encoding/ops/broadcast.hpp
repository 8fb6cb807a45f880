#pragma once

// Tensors of several shapes in one kernel: the shape that they make together, and the way of each
// one's gradient back to its own shape.

#include <algorithm>
#include <cstddef>
#include <span>
#include <vector>

#include "encoding/autograd/tape.hpp"
#include "encoding/kernels/reduce.hpp"

namespace encoding::detail {

inline Broadcast broadcast(const Tensor& tensor) {
  return Broadcast::of(tensor.source(), tensor.shape());
}

/// Along each axis, the inputs must have one length, or else 1.
ENCODING_OUT_OF_LINE inline Shape broadcast_shape(const char* operation,
                                                  std::span<const Variable> inputs) {
  Shape shape;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    require(static_cast<bool>(inputs[i]), operation, ": variable ", i + 1,
            " of the expression is empty");
    const Shape own = inputs[i].shape();
    require(inputs[i].type() != ElementType::int32, operation, ": the tensor ", own,
            " is int32; use float32 or bfloat16, as `one_hot` gives for labels");
    for (const Axis axis : all_axes) {
      const Index length = side_of(own, axis);
      if (length == 1) continue;
      for (const Variable& earlier : inputs.first(i)) {
        const Index other = side_of(earlier.shape(), axis);
        require(other == 1 || other == length, operation, ": the shapes ", earlier.shape(), " and ",
                own, " do not broadcast; along each axis they must be equal, or one must be 1");
      }
      shape = with_side(shape, axis, length);
    }
  }
  return shape;
}

/// That of the largest inputs, so that fp32 parameters leave a bf16 map as it is. fp32 wins a tie.
inline ElementType broadcast_type(std::span<const Variable> inputs) {
  const auto rank = [](const Variable& x) {
    const Shape shape = x.shape();
    return 2 * shape.size().area() * shape.channels + (x.type() == ElementType::float32 ? 1 : 0);
  };
  return std::ranges::max(inputs, {}, rank).type();
}

template <Formula F>
BoundFormula<F> bind(const F& formula, std::span<const Variable> inputs) {
  BoundFormula<F> bound{formula};
  for (int i = 0; i < F::inputs; ++i) bound.inputs[i] = broadcast(inputs[i].value());
  return bound;
}

/// Writes the sums or the maxima of a formula of `shape` along one axis.
template <Backend B, Formula F>
void reduce_axis(B& backend, const BoundFormula<F>& x, const Shape& shape, Axis axis,
                 const Reduced& y) {
  if (axis == Axis::channels) {
    backend.for_each_row(shape, ReduceRow<F, B::pack_width>{x, y, shape});
  } else {
    backend.map(with_side(shape, axis, 1), ReduceAxis<F>{x, y, axis, side_of(shape, axis)});
  }
}

/// Gives an input a gradient that is still to be summed over the axes along which it repeats.
template <Backend B>
void give_summed(Tape<B>& tape, const GradientSlot& input, Tensor gradient) {
  for (const Axis axis : all_axes) {
    const Shape shape = gradient.shape();
    if (side_of(shape, axis) == side_of(input->shape, axis)) continue;
    const Tensor sums = tape.context().empty(with_side(shape, axis, 1));
    reduce_axis(tape.backend(), BoundFormula<formula::Input>{{}, {broadcast(gradient)}}, shape,
                axis, {sums.sink(), {}, 1});
    gradient = sums;
  }
  tape.give(input, gradient);
}

/// Where one backward kernel of `shape` leaves the gradients of its inputs. One that repeats over
/// the pixels is a term of `sum_rows`. One that repeats otherwise is stored whole, and summed
/// after.
template <Backend B>
class BroadcastGradients {
 public:
  /// Fills `sinks`. The first gradient of dy's own shape overwrites it, to save memory.
  ENCODING_OUT_OF_LINE BroadcastGradients(Tape<B>& tape, const Shape& shape, const Tensor& dy,
                                          std::span<const GradientSlot> slots,
                                          std::span<Sink> sinks)
      : slots_(slots), unsummed_(slots.size()) {
    bool is_dy_free = dy.shape() == shape && dy.is_dense();
    std::vector<std::size_t> terms;
    for (std::size_t i = 0; i < slots.size(); ++i) {
      const GradientSlot& slot = slots[i];
      if (!slot) continue;
      if (slot->shape != shape && slot->shape.size().area() == 1) {
        terms.push_back(i);
        if (slot->shape.batch != 1) segments_ = shape.batch;
      } else if (slot->shape != shape) {
        unsummed_[i] = tape.context().empty(shape);
        sinks[i] = unsummed_[i].sink();
      } else if (is_dy_free && !slot->parameter && !slot->gradient && slot->type == dy.type()) {
        tape.give(slot, dy);
        sinks[i] = dy.sink();
        is_dy_free = false;
      } else {
        sinks[i] = tape.gradient(slot);
      }
    }
    if (terms.empty()) return;
    sums_ = tape.context().empty({segments_, 1, 1, std::ssize(slots) * shape.channels});
    for (const std::size_t i : terms) {
      unsummed_[i] = sums_.channels(static_cast<Index>(i) * shape.channels, shape.channels);
    }
  }

  /// Where `sum_rows` writes; no tensor if a `map` will do.
  [[nodiscard]] const Tensor& sums() const { return sums_; }
  [[nodiscard]] Index segments() const { return segments_; }

  ENCODING_OUT_OF_LINE void finish(Tape<B>& tape) const {
    for (std::size_t i = 0; i < slots_.size(); ++i) {
      if (unsummed_[i]) give_summed(tape, slots_[i], unsummed_[i]);
    }
  }

 private:
  std::span<const GradientSlot> slots_;
  std::vector<Tensor> unsummed_;
  Tensor sums_;
  Index segments_ = 1;
};

}  // namespace encoding::detail
