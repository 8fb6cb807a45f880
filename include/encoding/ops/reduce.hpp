#pragma once

// Sums, means and maxima of an expression. The first kernel computes the expression and reduces the
// pixels or one axis; any other axes follow on its small result.

#include <algorithm>
#include <cstddef>
#include <vector>

#include "encoding/core/axis.hpp"
#include "encoding/ops/compute.hpp"

namespace encoding {
namespace detail {

template <Backend B, Formula F>
Variable sum_over_pixels(Tape<B>& tape, const Expression<F>& x, const Shape& shape, Index segments,
                         float factor) {
  const Tensor y = tape.context().empty({segments, 1, 1, shape.channels});
  tape.backend().sum_rows(shape, segments,
                          SumOverPixels<F>{detail::bind(x.formula, x.inputs), factor},
                          y.mutable_data());
  const ExpressionBackward<B, F> backward(tape, x, shape, factor);
  return backward.is_wanted() ? tape.record(y, backward) : y;
}

template <Backend B, Formula F>
Variable reduce_along(Tape<B>& tape, const Expression<F>& x, const Shape& shape, Axis axis,
                      bool is_max, float factor) {
  constexpr Index most_positions = Index{1} << 24;  // that a float holds exactly
  require(!is_max || side_of(shape, axis) <= most_positions, "max: an axis of ", shape,
          " is longer than ", most_positions, "; reshape it into two");
  const Tensor y = tape.context().empty(with_side(shape, axis, 1));
  const Tensor winners = is_max ? tape.context().empty(y.shape()) : Tensor();
  reduce_axis(tape.backend(), detail::bind(x.formula, x.inputs), shape, axis,
              {y.sink(), winners.sink(), factor});
  const ExpressionBackward<B, F> backward(tape, x, shape, factor);
  if (!backward.is_wanted()) return y;
  return tape.record(y, [backward, winners, shape, axis](Tape<B>& pass, const Tensor& dy) {
    if (!winners) return backward(pass, dy);
    const Tensor spread = pass.context().empty(shape);
    pass.backend().map(shape,
                       SpreadToWinners{broadcast(dy), broadcast(winners), spread.sink(), axis});
    backward(pass, spread);
  });
}

/// The rest of a reduction, once its first kernel has run.
template <Backend B>
Variable reduce_remaining(Tape<B>& tape, Variable x, Over axes, bool is_max) {
  for (const Axis axis : {Axis::width, Axis::height, Axis::channels, Axis::batch}) {
    if (!covers(axes, axis) || side_of(x.shape(), axis) == 1) continue;
    x = reduce_along(tape, expression_of(x), x.shape(), axis, is_max, 1);
  }
  return x;
}

/// Joins the ranks' results, each of which is of `terms` values, with one collective.
template <Backend B>
Variable reduce_over_ranks(Tape<B>& tape, const Variable& own, Reduction kind, Index terms) {
  Context<B>& context = tape.context();
  const CommunicatorRef world = tape.world();
  const Shape shape = own.shape();
  const Index count = shape.count();
  if (kind == Reduction::max) {
    const Tensor all = context.empty(with_side(shape, Axis::batch, world.size()));
    world.all_gather({own.value().data<std::byte>(), own.value().bytes()},
                     {all.mutable_data<std::byte>(), all.bytes()});
    const auto backward = [first = world.rank() * count, input = tape.slot(own)](Tape<B>& pass,
                                                                                 const Tensor& dy) {
      pass.give(input, pass.context().dense(dy).part(first, input->shape));
    };
    return reduce_remaining(tape, tape.tracks(own) ? tape.record(all, backward) : all, Over::batch,
                            true);
  }
  const Tensor message = context.empty({.channels = count + 1});
  const Tensor sums = message.part(0, shape);
  const Tensor all_terms = message.part(count, {});
  tape.backend().map(shape, Copy{own.source(), sums.sink()});
  tape.backend().map({}, Fill{all_terms.sink(), static_cast<float>(terms)});
  all_reduce_tensor(tape, message);
  const auto backward = [input = tape.slot(own)](Tape<B>& pass, const Tensor& dy) {
    pass.give(input, dy);
  };
  const Variable total = tape.tracks(own) ? tape.record(sums, backward) : sums;
  return kind == Reduction::sum ? total : compute(tape, total / maximum(all_terms, 1));
}

/// What a reduction does besides its first kernel, which is all that depends on the expression.
struct ReductionPlan {
  Shape shape;
  Over axes;
  Reduction kind;
  Sharing sharing;
  bool joins_ranks;

  /// The values that this rank adds to each sum.
  [[nodiscard]] Index terms() const {
    Index count = 1;
    for (const Axis axis : all_axes) count *= covers(axes, axis) ? side_of(shape, axis) : 1;
    return count;
  }
  [[nodiscard]] float factor() const {
    if (kind != Reduction::mean || joins_ranks) return 1;
    return 1 / static_cast<float>(max_of<Index>(terms(), 1));
  }
  [[nodiscard]] bool starts_with_pixels() const {
    const auto ends_as_one = [&](Axis axis) {
      return covers(axes, axis) || side_of(shape, axis) == 1;
    };
    return kind != Reduction::max && shape.size().area() > 1 && ends_as_one(Axis::height) &&
           ends_as_one(Axis::width);
  }
  [[nodiscard]] Axis first_axis() const {
    for (const Axis axis : {Axis::channels, Axis::width, Axis::height}) {
      if (covers(axes, axis)) return axis;
    }
    return Axis::batch;
  }

  template <Backend B>
  ENCODING_OUT_OF_LINE Variable finish(Tape<B>& tape, const Variable& first) const {
    Variable y = reduce_remaining(tape, first, axes, kind == Reduction::max);
    if (joins_ranks) y = reduce_over_ranks(tape, y, kind, terms());
    if (sharing == Sharing::parameters || sharing == Sharing::reduced) return y.shared_as(sharing);
    return y.shared_as(covers(axes, Axis::batch) ? Sharing::reduced : Sharing::own);
  }
};

template <Backend B, Formula F>
Variable reduce(Tape<B>& tape, const char* name, Expression<F> x, Over axes, Reduction kind) {
  require(axes != Over{}, name, ": no axis is named; give one, such as Over::pixels");
  const Shape shape = broadcast_shape(name, x.inputs);
  const Sharing sharing = align_sharing(tape, x.inputs);
  const bool is_of_samples = sharing == Sharing::unknown || sharing == Sharing::own;
  const bool over_batch = covers(axes, Axis::batch);
  const ReductionPlan plan{shape, axes, kind, sharing,
                           over_batch && is_of_samples && tape.world().size() > 1};
  const Variable first =
      plan.starts_with_pixels()
          ? sum_over_pixels(tape, x, shape, over_batch ? 1 : shape.batch, plan.factor())
          : reduce_along(tape, x, shape, plan.first_axis(), kind == Reduction::max, plan.factor());
  Variable y = plan.finish(tape, first);
  tape.report_list(y.value(), onnx::ReductionRecord<F>{{x.formula}, axes, kind}, x.inputs);
  return y;
}

}  // namespace detail

/// The sum of an expression, which is never stored. The result is fp32, and the summed axes stay
/// with the length 1. The batch is that of all ranks, so every rank must make the call.
///
///     const Variable overlap = sum(tape, shares * target, Over::pixels);
template <Backend B, TensorLike X>
Variable sum(Tape<B>& tape, const X& x, Over axes = Over::all) {
  return detail::reduce(tape, "sum", detail::expression_of(x), axes, detail::Reduction::sum);
}

/// The mean, as `sum` is. Over the batch it is that of all ranks' samples, however many each has,
/// so a loss and its gradient are the same on any number of ranks. The mean of nothing is 0.
template <Backend B, TensorLike X>
Variable mean(Tape<B>& tape, const X& x, Over axes = Over::all) {
  return detail::reduce(tape, "mean", detail::expression_of(x), axes, detail::Reduction::mean);
}

/// The largest value, as `sum` is. One of equal values gets the whole gradient.
template <Backend B, TensorLike X>
Variable max(Tape<B>& tape, const X& x, Over axes = Over::all) {
  return detail::reduce(tape, "max", detail::expression_of(x), axes, detail::Reduction::max);
}

/// The least value, as `max` is.
template <Backend B, TensorLike X>
Variable min(Tape<B>& tape, const X& x, Over axes = Over::all) {
  return compute(tape, -max(tape, -x, axes));
}

}  // namespace encoding
