#pragma once

#include "encoding/autograd/tape.hpp"
#include "encoding/kernels/depthwise.hpp"
#include "encoding/ops/convolution.hpp"
#include "encoding/ops/onnx/convolution.hpp"
#include "encoding/ops/reshape.hpp"

namespace encoding {

/// `conv2d` for weights {C, 3, 3, 1} in C groups. `Conv2d` uses it where there is a dilation, for
/// which oneDNN falls back to kernels that are many times slower.
template <Backend B>
Variable depthwise_conv2d(Tape<B>& tape, const Variable& x, const Variable& weight,
                          const ConvolutionOptions& options) {
  const Index channels = x.shape().channels;
  detail::require(
      weight.shape() == Shape{channels, 3, 3, 1} && weight.type() == ElementType::float32,
      "depthwise_conv2d: the input ", x.shape(), " wants fp32 weights ", Shape{channels, 3, 3, 1},
      ", not ", weight.shape());
  const Shape shape = detail::describe_convolution(x.shape(), weight.shape(), options).output();
  const detail::DepthwiseGrid grid{x.shape(), shape, static_cast<int>(options.stride),
                                   static_cast<int>(options.padding),
                                   static_cast<int>(options.dilation)};
  const Variable taps = transpose(tape, reshape(tape, weight, {.width = channels, .channels = 9}));
  const Tensor y = tape.context().empty(shape, x.type());
  tape.context().count_flop(2.0 * 9 * static_cast<double>(shape.count()), weight.value().data());
  tape.backend().map(shape, detail::Depthwise{x.source(), taps.value().data(), y.sink(), grid});
  tape.report(y,
              detail::onnx::ConvolutionRecord{options.stride, options.padding, options.dilation,
                                              options.groups},
              x, weight, Tensor());
  if (!tape.tracks(x, taps)) return y;
  return tape.record(y, [grid, weights = taps.value(),
                         saved = tape.tracks(taps) ? x.save() : Saved(), input = tape.slot(x),
                         to_taps = tape.slot(taps)](Tape<B>& pass, const Tensor& dy) {
    if (to_taps) {
      const Tensor sums = pass.context().empty(weights.shape());
      pass.backend().sum_rows(grid.output, 1,
                              detail::DepthwiseTapGradient{saved.get().source(), dy.source(), grid},
                              sums.mutable_data());
      pass.give(to_taps, sums);
    }
    if (!input) return;
    pass.backend().map(grid.input, detail::DepthwiseInputGradient{dy.source(), weights.data(),
                                                                  pass.gradient(input), grid});
  });
}

}  // namespace encoding
