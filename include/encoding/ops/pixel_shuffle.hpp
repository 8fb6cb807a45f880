#pragma once

#include "encoding/autograd/tape.hpp"
#include "encoding/kernels/pixel_shuffle.hpp"
#include "encoding/ops/onnx/layout.hpp"

namespace encoding {

/// {N, H, W, C * factor^2} to {N, H * factor, W * factor, C}, as PyTorch's `pixel_shuffle`.
template <Backend B>
Variable pixel_shuffle(Tape<B>& tape, const Variable& x, Index factor) {
  const Shape coarse = x.shape();
  detail::require(factor > 0 && coarse.channels % (factor * factor) == 0,
                  "pixel_shuffle: the channels of ", coarse, " do not divide into squares of side ",
                  factor);
  const Tensor y =
      tape.context().empty({coarse.batch, coarse.height * factor, coarse.width * factor,
                            coarse.channels / (factor * factor)},
                           x.type());
  tape.backend().map(y.shape(), detail::ShufflePixels{x.source(), y.sink(), coarse, factor, false});
  tape.report(y, detail::onnx::PixelShuffleRecord{factor}, x);
  if (!tape.tracks(x)) return y;
  return tape.record(y, [factor, input = tape.slot(x)](Tape<B>& pass, const Tensor& dy) {
    pass.backend().map(dy.shape(), detail::ShufflePixels{dy.source(), pass.gradient(input),
                                                         input->shape, factor, true});
  });
}

}  // namespace encoding
