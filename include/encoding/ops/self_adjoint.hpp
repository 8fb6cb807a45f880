#pragma once

#include "encoding/autograd/tape.hpp"

namespace encoding::detail {

/// Records `y`, which `kernel` made of `x` by giving each element a factor. With `from` and `to`
/// pointed at the gradients, the same kernel is the backward pass.
template <Backend B, MapKernel K>
Variable record_self_adjoint(Tape<B>& tape, const Variable& x, const Tensor& y, const K& kernel) {
  if (!tape.tracks(x)) return y;
  return tape.record(y, [kernel, input = tape.slot(x)](Tape<B>& pass, const Tensor& dy) {
    K backward = kernel;
    backward.from = dy.source();
    backward.to = pass.gradient(input);
    pass.backend().map(dy.shape(), backward);
  });
}

}  // namespace encoding::detail
