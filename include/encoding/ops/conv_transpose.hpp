#pragma once

// A transposed convolution is the data gradient of an ordinary one, so it needs no algorithm of its
// own: the back end's three passes change roles.

#include "encoding/ops/convolution.hpp"
#include "encoding/ops/onnx/convolution.hpp"

namespace encoding {

/// As `ConvolutionOptions`, of the convolution that would lead back from the output to the input.
struct ConvTransposeOptions {
  Index stride = 1;
  Index padding = 0;
  Index dilation = 1;
  Index groups = 1;
  Index output_padding = 0;  ///< further rows and columns at the end; less than the stride
};

namespace detail {

/// The convolution from the output to the input.
inline Convolution describe_transposed(Shape input, Shape weight,
                                       const ConvTransposeOptions& options) {
  const auto [stride, padding, dilation, groups, output_padding] = options;
  require(output_padding >= 0 && output_padding < stride,
          "conv_transpose2d: the output padding is ", output_padding,
          ", and must be at least 0 and below the stride of ", stride);
  require(input.channels == weight.batch, "conv_transpose2d: the input ", input, " must have ",
          weight.batch, " channels for weights ", weight);
  const Index growth = dilation * (weight.height - 1) + 1 + output_padding - 2 * padding;
  const Shape output{input.batch, (input.height - 1) * stride + growth,
                     (input.width - 1) * stride + growth, weight.channels * groups};
  require(input.size().area() > 0 && min_of(output.height, output.width) > 0,
          "conv_transpose2d: a padding of ", padding, " leaves nothing of the input ", input);
  return describe_convolution(output, weight, {stride, padding, dilation, groups});
}

template <Backend B>
struct ConvTransposeBackward {
  Convolution back;
  Saved x;
  Tensor weights;
  GradientSlot input;
  GradientSlot weight;
  GradientSlot bias;

  void operator()(Tape<B>& tape, const Tensor& gradient) const {
    Context<B>& context = tape.context();
    const Tensor dy = context.dense(gradient);
    // To the convolution that leads back, `dy` is the input and `x` the gradient of the output.
    if (weight) {
      ConvolutionBackward<B>{back, 1, Saved(dy), weights, {}, weight, {}}(tape, x.get());
    }
    if (bias) give_row_sums(tape, bias, dy);
    if (input) tape.give(input, convolve(context, back, dy, weights, {}, {}, nullptr));
  }
};

}  // namespace detail

/// PyTorch's `conv_transpose2d`, with weights {in, kernel, kernel, out / groups} and an optional
/// bias.
template <Backend B>
Variable conv_transpose2d(Tape<B>& tape, const Variable& x, const Variable& weight,
                          const Variable& bias, const ConvTransposeOptions& options = {}) {
  Context<B>& context = tape.context();
  const Convolution back = detail::describe_transposed(x.shape(), weight.shape(), options);
  detail::require_convolvable("conv_transpose2d", x.value(), weight.value(), bias.value(),
                              back.input.channels);
  const Tensor y = context.empty(back.input, x.type());
  if (y.shape().count() > 0) {
    context.count_flop(back.flop(), weight.value().data());
    Sink sums = y.sink();
    if (bias) {
      // With a stride of 0, every row reads the one bias.
      context.backend().map(y.shape(), detail::Copy{Source{bias.value().data(), 0}, sums});
      sums.accumulate = true;
    }
    const Tensor input = context.dense(x.value());
    context.backend().convolve_backward_data(back, input.source(), weight.value().data(), sums);
  }
  tape.report(y,
              detail::onnx::ConvTransposeRecord{options.stride, options.padding, options.dilation,
                                                options.groups, options.output_padding},
              x, weight, bias);
  if (!tape.tracks(x, weight, bias)) return y;
  return tape.record(y, detail::ConvTransposeBackward<B>{
                            back, tape.tracks(weight) ? x.save() : Saved(), weight.value(),
                            tape.slot(x), tape.slot(weight), tape.slot(bias)});
}

}  // namespace encoding
