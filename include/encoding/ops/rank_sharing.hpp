#pragma once

// What keeps gradients right where values of all ranks meet those of one. A parameter's gradient is
// summed over the ranks after the pass, so each rank must hold only its share. But a loss, like any
// value that was reduced over the ranks, is the same on all, and each holds its whole gradient.

#include <algorithm>
#include <cstddef>
#include <span>

#include "encoding/autograd/tape.hpp"

namespace encoding::detail {

template <Backend B>
void all_reduce_tensor(Tape<B>& tape, const Tensor& dense) {
  tape.world().all_reduce({dense.mutable_data(), static_cast<std::size_t>(dense.shape().count())});
}

/// A reduced value for use with a rank's own data, which gives only a share of its gradient.
template <Backend B>
Variable with_gradient_summed(Tape<B>& tape, const Variable& x) {
  if (!tape.tracks(x)) return x;
  return tape.record(x.value(), [input = tape.slot(x)](Tape<B>& pass, const Tensor& dy) {
    const Tensor sums = pass.context().dense(dy, ElementType::float32);
    all_reduce_tensor(pass, sums);
    pass.give(input, sums);
  });
}

/// A parameter for use with reduced values, which give its whole gradient on every rank.
template <Backend B>
Variable with_gradient_divided(Tape<B>& tape, const Variable& x) {
  if (!tape.tracks(x)) return x;
  return tape.record(x.value(), [input = tape.slot(x)](Tape<B>& pass, const Tensor& dy) {
    const float share = 1 / static_cast<float>(pass.world().size());
    pass.backend().map(dy.shape(), Copy{dy.source(), pass.gradient(input), share});
  });
}

/// Beside a reduced value, a constant vector such as class weights is taken to be the same on all
/// ranks. So is a single value with a gradient, which is the loss of a hand-written operation.
inline bool differs_by_rank(const Variable& x) {
  if (x.sharing() != Sharing::unknown) return x.sharing() == Sharing::own;
  return (x.slot() ? x.shape().count() : x.shape().rows()) != 1;
}

/// Prepares the inputs of one element-wise operation, and tells what its result is.
template <Backend B>
ENCODING_OUT_OF_LINE Sharing align_sharing(Tape<B>& tape, std::span<Variable> inputs) {
  const auto count = [&](Sharing kind) {
    return std::ranges::count(inputs, kind, &Variable::sharing);
  };
  if (count(Sharing::reduced) == 0) {
    if (count(Sharing::parameters) == std::ssize(inputs)) return Sharing::parameters;
    return count(Sharing::own) > 0 ? Sharing::own : Sharing::unknown;
  }
  const bool is_own = std::ranges::any_of(inputs, differs_by_rank);
  for (Variable& input : inputs) {
    if (tape.world().size() == 1) break;
    if (is_own && input.sharing() == Sharing::reduced) input = with_gradient_summed(tape, input);
    if (!is_own && input.sharing() == Sharing::parameters) {
      input = with_gradient_divided(tape, input);
    }
  }
  return is_own ? Sharing::own : Sharing::reduced;
}

}  // namespace encoding::detail
