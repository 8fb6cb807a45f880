#pragma once

#include "encoding/autograd/tape.hpp"
#include "encoding/kernels/elementwise.hpp"
#include "encoding/kernels/nearest.hpp"
#include "encoding/ops/concatenate.hpp"
#include "encoding/ops/onnx/resize.hpp"

namespace encoding {
namespace detail {

/// `x` at `size`, and then the channels of `skip` if there is one. Only those two are kept for the
/// backward pass, since the result is larger and cheap to make again.
template <Backend B>
Variable resize_nearest_beside(Tape<B>& tape, const Variable& x, Size size, const Variable& skip) {
  const Size own = x.shape().size();
  require(size.height > 0 && size.width > 0 && own.area() > 0, "resize_nearest: cannot go from ",
          own, " to ", size);
  const Shape resized = x.shape().with_size(size);
  const Index further = skip ? skip.shape().channels : 0;
  const NearestGrid grid = NearestGrid::between(own, size);
  const auto join = [&context = tape.context(), resized, further, grid](const Tensor& coarse,
                                                                        const Tensor& fine) {
    Tensor joined = context.empty(resized.with_channels(resized.channels + further), coarse.type());
    context.backend().map(resized, ResizeNearest{coarse.source(), joined.sink(), grid});
    if (further > 0) {
      context.backend().map(fine.shape(),
                            Copy{fine.source(), joined.channels(resized.channels, further).sink()});
    }
    return joined;
  };
  const Tensor y = join(x.value(), skip.value());
  tape.report(y, onnx::NearestRecord{}, x);
  if (!tape.tracks(x, skip)) return y;
  return tape.record(
      y,
      [grid, first = resized.channels, input = tape.slot(x), beside = tape.slot(skip)](
          Tape<B>& pass, const Tensor& dy) {
        if (input) {
          pass.backend().map(input->shape,
                             ResizeNearestBackward{dy.source(), pass.gradient(input), grid});
        }
        // A slice would keep all of `dy` in memory until the pass reaches the skip's own layer.
        if (beside) {
          pass.backend().map(
              beside->shape,
              Copy{dy.channels(first, beside->shape.channels).source(), pass.gradient(beside)});
        }
      },
      Saved([join, coarse = x.save(), fine = skip.save()] {
        return join(coarse.get(), fine.get());
      }));
}

}  // namespace detail

/// Gives each pixel the value of an input pixel, as PyTorch's `interpolate` does in the mode
/// "nearest".
template <Backend B>
Variable resize_nearest(Tape<B>& tape, const Variable& x, Size size) {
  if (x.shape().size() == size && tape.observer() == nullptr) return x;
  return detail::resize_nearest_beside(tape, x, size, {});
}

/// A step of a U-Net's decoder: `x` resized to the size of `skip` as `resize_nearest` does it,
/// followed by the channels of `skip`. The resized map alone is never stored.
template <Backend B>
Variable upsample_and_concatenate(Tape<B>& tape, const Variable& x, const Variable& skip) {
  detail::require(x.shape().batch == skip.shape().batch, "upsample_and_concatenate: ", x.shape(),
                  " and ", skip.shape(), " must have one batch");
  const Size size = skip.shape().size();
  if (tape.observer() != nullptr) return concatenate(tape, {resize_nearest(tape, x, size), skip});
  return detail::resize_nearest_beside(tape, x, size, skip);
}

}  // namespace encoding
