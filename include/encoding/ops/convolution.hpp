#pragma once

#include "encoding/autograd/tape.hpp"
#include "encoding/core/convolution.hpp"
#include "encoding/kernels/elementwise.hpp"
#include "encoding/ops/elementwise.hpp"

namespace encoding {

/// Stride, padding, dilation and groups. The weights' shape gives the channels and the kernel size.
/// A layer takes `Conv2dOptions` instead.
struct ConvolutionOptions {
  Index stride = 1;
  Index padding = 0;
  Index dilation = 1;
  Index groups = 1;
};

namespace detail {

inline Convolution describe_convolution(Shape input, Shape weight,
                                        const ConvolutionOptions& options) {
  const Convolution convolution{input,           weight.batch,     weight.height, options.stride,
                                options.padding, options.dilation, options.groups};
  require(options.stride > 0 && options.dilation > 0 && options.groups > 0 && options.padding >= 0,
          "conv2d: stride ", options.stride, ", dilation ", options.dilation, " and groups ",
          options.groups, " must be positive, and padding ", options.padding, " not negative");
  require(weight.height == weight.width && weight.count() > 0 && weight.batch % options.groups == 0,
          "conv2d: weights ", weight, " must be square, with outputs that divide into ",
          options.groups, " groups");
  require(input.channels == weight.channels * options.groups, "conv2d: the input ", input,
          " must have ", weight.channels * options.groups, " channels for weights ", weight);
  require(min_of(input.height, input.width) + 2 * options.padding >= convolution.span(),
          "conv2d: the input ", input, " is smaller than the kernel's span of ",
          convolution.span());
  return convolution;
}

/// The forward pass alone, with the whole epilogue in the back end's convolution.
template <Backend B>
Tensor convolve(Context<B>& context, const Convolution& convolution, const Tensor& x,
                const Tensor& weight, const Tensor& bias, const Epilogue& epilogue,
                PackedWeights* packed) {
  require(weight.type() == ElementType::float32 && weight.is_dense(),
          "conv2d: the weights must be dense fp32");
  require(x.type() != ElementType::int32,
          "conv2d: the input is int32; convert it to float32 or bfloat16");
  if (bias) require_fp32_vector("conv2d", "bias", bias, convolution.out_channels);
  Tensor y = epilogue.output(context, "conv2d", convolution.output(), x.type());
  if (y.shape().count() == 0) return y;
  context.count_flop(convolution.flop(), weight.data());
  const Tensor input = context.dense(x, y.type());
  Tensor residual = epilogue.residual.value();
  if (residual && residual.type() != y.type()) residual = context.clone(residual, y.type());
  context.backend().convolve(convolution, input.source(), weight.data(), y.sink(),
                             {bias.data(), residual.source(), epilogue.activation}, packed);
  return y;
}

/// Widening convolutions of few terms, as in a network's early stages, hold much memory for the
/// little time that they take.
inline bool is_cheap_to_recompute(const Convolution& convolution) {
  constexpr Index most_terms = 160;
  return convolution.weights().count() / convolution.out_channels <= most_terms &&
         convolution.output().count() >= 2 * convolution.input.count();
}

template <Backend B>
struct ConvolutionBackward {
  Convolution convolution;
  Saved x;
  Tensor weights;
  GradientSlot input;
  GradientSlot weight;
  GradientSlot bias;

  void operator()(Tape<B>& tape, const Tensor& gradient) const {
    Context<B>& context = tape.context();
    B& backend = tape.backend();
    const Tensor dy = context.dense(gradient);
    const bool has_rows = dy.shape().rows() > 0;  // a rank without samples still adds zeros
    if (bias) {
      const Tensor sums = context.empty(bias->shape);
      backend.sum_rows(dy.shape(), 1, Sum{dy.source()}, sums.mutable_data());
      tape.give(bias, sums);
    }
    if (weight) {
      const Tensor values = has_rows ? context.dense(x.get()) : Tensor();
      tape.add_aside(weight, {values, dy}, [&](Sink sums) {
        if (!sums.accumulate) backend.zero(sums.data, weights.bytes());
        if (!has_rows) return;
        backend.convolve_backward_weights(convolution, values.source(), dy.source(),
                                          static_cast<float*>(sums.data));
      });
    }
    if (input) {
      const Sink dx = tape.gradient(input);
      if (has_rows) backend.convolve_backward_data(convolution, dy.source(), weights.data(), dx);
    }
  }
};

}  // namespace detail

/// Cross-correlation with weights {out, kernel, kernel, in / groups} and an optional bias.
template <Backend B>
Variable conv2d(Tape<B>& tape, const Variable& x, const Variable& weight, const Variable& bias,
                const ConvolutionOptions& options = {}) {
  const Convolution convolution = detail::describe_convolution(x.shape(), weight.shape(), options);
  const Tensor y = detail::convolve(tape.context(), convolution, x.value(), weight.value(),
                                    bias.value(), {}, nullptr);
  tape.report(detail::Operator::conv2d, y, {x, weight, bias},
              {options.stride, options.padding, options.dilation, options.groups});
  if (!tape.tracks(x, weight, bias)) return y;

  const Saved input = x.save();
  Saved output;
  if (tape.in_recomputed_block() || detail::is_cheap_to_recompute(convolution)) {
    output = Saved([&context = tape.context(), convolution, input, weights = weight.value(),
                    biases = bias.value()] {
      return detail::convolve(context, convolution, input.get(), weights, biases, {}, nullptr);
    });
  }
  return tape.record(y,
                     detail::ConvolutionBackward<B>{
                         convolution, tape.tracks(weight) ? input : Saved(), weight.value(),
                         tape.slot(x), tape.slot(weight), tape.slot(bias)},
                     output);
}

}  // namespace encoding
