#pragma once

#include "encoding/autograd/tape.hpp"
#include "encoding/core/convolution.hpp"
#include "encoding/kernels/elementwise.hpp"
#include "encoding/kernels/planes.hpp"
#include "encoding/ops/elementwise.hpp"
#include "encoding/ops/onnx/convolution.hpp"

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

/// A layer that is one `conv2d` and nothing more, for an operation that runs it in another way.
struct PlainConvolution {
  Variable weight;
  Variable bias;
  ConvolutionOptions options;
};

/// Whether convolutions of maps of this type take their weights, and give those gradients, in bf16.
template <Backend B>
bool casts_buckets([[maybe_unused]] const B& backend, [[maybe_unused]] ElementType maps) {
  if constexpr (HasSwitches<B>) {
    return maps == ElementType::bfloat16 && backend.switches().bucket_casts;
  } else {
    return false;
  }
}

/// The weights as the back end takes them, until the next call. `changing` is false for those that
/// it may keep packed.
template <Backend B>
auto weights_operand([[maybe_unused]] Context<B>& context, const Tensor& weights,
                     [[maybe_unused]] ElementType maps, [[maybe_unused]] bool changing = true) {
  if constexpr (HasSwitches<B>) {
    B& backend = context.backend();
    if (!changing || !casts_buckets(backend, maps)) return weights.source();
    return context.narrow_weights().of(backend, weights, backend.switches().kept_bf16_weights);
  } else {
    return weights.data();
  }
}

/// One of the equal parts of a dense tensor, each of which has `shape`.
inline Tensor plane_of(const Tensor& tensor, Index plane, const Shape& shape) {
  return tensor.shape() == shape ? tensor : tensor.part(plane * shape.count(), shape);
}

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

inline void require_convolvable(const char* operation, const Tensor& x, const Tensor& weight,
                                const Tensor& bias, Index out_channels) {
  require(weight.type() == ElementType::float32 && weight.is_dense(), operation,
          ": the weights must be dense fp32");
  require(x.type() != ElementType::int32, operation,
          ": the input is int32; convert it to float32 or bfloat16");
  if (bias) require_fp32_vector(operation, "bias", bias, out_channels);
}

/// Gives a bias its gradient.
template <Backend B>
void give_row_sums(Tape<B>& tape, const GradientSlot& bias, const Tensor& dy) {
  const Tensor sums = tape.context().empty(bias->shape);
  sum_rows_then(tape.backend(), dy.shape(), 1, Sum{dy.source()}, sums.mutable_data(),
                StoreSum{sums.data(), tape.gradient(bias)});
}

/// The forward pass alone, with the whole epilogue in the back end's convolution, and then `curve`.
template <Backend B>
Tensor convolve(Context<B>& context, const Convolution& convolution, const Tensor& x,
                const Tensor& weight, const Tensor& bias, const Epilogue& epilogue,
                PackedWeights* packed, RowActivation curve = {}) {
  require_convolvable("conv2d", x, weight, bias, convolution.out_channels);
  Tensor y = epilogue.output(context, "conv2d", convolution.output(), x.type());
  if (y.shape().count() == 0) return y;
  context.count_flop(convolution.flop(), weight.data());
  const Tensor input = context.dense(x, y.type());
  Tensor residual = epilogue.residual.value();
  if (residual && residual.type() != y.type()) residual = context.clone(residual, y.type());
  context.backend().convolve(
      convolution, input.source(), weights_operand(context, weight, y.type(), packed == nullptr),
      y.sink(), {bias.data(), residual.source(), epilogue.activation, curve}, packed);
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
  Convolution convolution;  // of one plane
  Index planes;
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
    if (bias) give_row_sums(tape, bias, dy);
    if (weight) {
      const Tensor values = has_rows ? context.dense(x.get()) : Tensor();
      const auto add = [&](Sink sums) {
        const bool is_staged = sums.type == ElementType::bfloat16;
        if (!sums.accumulate && !is_staged) backend.zero(sums.data, weights.bytes());
        for (Index plane = 0; has_rows && plane < planes; ++plane) {
          add_weight_gradient(backend, plane_of(values, plane, convolution.input),
                              plane_of(dy, plane, convolution.output()),
                              Planes::advanced(sums, plane * convolution.weights().count()));
        }
      };
      tape.add_aside(weight, {values, dy}, add, casts_buckets(backend, dy.type()));
    }
    const Sink dx = tape.gradient(input);
    for (Index plane = 0; input && has_rows && plane < planes; ++plane) {
      backend.convolve_backward_data(
          convolution, plane_of(dy, plane, convolution.output()).source(),
          weights_operand(context, plane_of(weights, plane, convolution.weights()), dy.type()),
          Planes::advanced(dx, plane * convolution.input.count()));
    }
  }

  void add_weight_gradient(B& backend, const Tensor& values, const Tensor& dy, Sink sums) const {
    if constexpr (HasSwitches<B>) {
      backend.convolve_backward_weights(convolution, values.source(), dy.source(), sums);
    } else {
      backend.convolve_backward_weights(convolution, values.source(), dy.source(),
                                        static_cast<float*>(sums.data));
    }
  }
};

/// `conv2d` of an input in planes, with its result in as many. Above one, each plane is one group,
/// and there is no bias.
template <Backend B>
Variable conv2d_of_planes(Tape<B>& tape, const Variable& x, const PlainConvolution& layer,
                          Index planes) {
  const Variable& weight = layer.weight;
  const Variable& bias = layer.bias;
  const ConvolutionOptions& options = layer.options;
  const Convolution whole =
      describe_convolution(Planes::whole(x.shape(), planes), weight.shape(), options);
  Convolution one = whole;
  one.input.channels /= planes;
  one.out_channels /= planes;
  one.groups /= planes;
  const auto run = [&context = tape.context(), one, planes, weights = weight.value(),
                    biases = bias.value(),
                    shape = Planes::stored(whole.output(), planes)](const Tensor& input) {
    if (planes == 1) return convolve(context, one, input, weights, biases, {}, nullptr);
    Tensor output = context.empty(shape, input.type());
    for (Index plane = 0; plane < planes; ++plane) {
      convolve(context, one, plane_of(input, plane, one.input),
               plane_of(weights, plane, one.weights()), {},
               {.destination = plane_of(output, plane, one.output())}, nullptr);
    }
    return output;
  };
  const Tensor y = run(x.value());
  tape.report(
      y, onnx::ConvolutionRecord{options.stride, options.padding, options.dilation, options.groups},
      x, weight, bias);
  if (!tape.tracks(x, weight, bias)) return y;

  const Saved input = x.save();
  Saved output;
  if (tape.in_recomputed_block() || is_cheap_to_recompute(whole)) {
    output = Saved([run, input] { return run(input.get()); });
  }
  return tape.record(
      y,
      ConvolutionBackward<B>{one, planes, tape.tracks(weight) ? input : Saved(), weight.value(),
                             tape.slot(x), tape.slot(weight), tape.slot(bias)},
      output);
}

}  // namespace detail

/// Cross-correlation with weights {out, kernel, kernel, in / groups} and an optional bias.
template <Backend B>
Variable conv2d(Tape<B>& tape, const Variable& x, const Variable& weight, const Variable& bias,
                const ConvolutionOptions& options = {}) {
  return detail::conv2d_of_planes(tape, x, {weight, bias, options}, 1);
}

}  // namespace encoding
