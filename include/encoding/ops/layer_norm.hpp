#pragma once

#include "encoding/autograd/tape.hpp"
#include "encoding/kernels/layer_norm.hpp"
#include "encoding/ops/elementwise.hpp"
#include "encoding/ops/onnx/layer_norm.hpp"

namespace encoding {

struct LayerNormOptions {
  float epsilon = 1e-5F;
};

namespace detail {

template <Backend B, ActivationFunction A>
struct LayerNormBackward {
  Saved x;
  Tensor statistics;
  Tensor weights;
  Tensor biases;
  A activation;
  GradientSlot input;
  GradientSlot weight;
  GradientSlot bias;

  void operator()(Tape<B>& tape, const Tensor& dy) const {
    const Shape shape = dy.shape();
    const Index channels = shape.channels;
    const StandardRows rows{x.get().source(), statistics.mutable_data()};
    const bool activates = !is_identity(activation);
    if (weight || bias || activates) {
      const Tensor sums = tape.context().empty({.channels = 2 * channels});
      tape.backend().sum_rows(shape, 1,
                              LayerNormGradientSums<A>{rows, weights.data(), biases.data(),
                                                       dy.sink(), activation, activates},
                              sums.mutable_data());
      tape.give(bias, sums.channels(0, channels));
      tape.give(weight, sums.channels(channels, channels));
    }
    if (!input) return;
    const bool in_place =
        dy.is_dense() && !input->parameter && !input->gradient && input->type == dy.type();
    tape.backend().for_each_row(shape, LayerNormInputGradient<B::pack_width>{
                                           rows, weights.data(), dy.source(),
                                           in_place ? dy.sink() : tape.gradient(input), channels});
    if (in_place) tape.give(input, dy);
  }
};

/// `layer_norm` for an epilogue without a residual.
template <Backend B, ActivationFunction A>
Variable activated_layer_norm(Tape<B>& tape, const Variable& x, const Variable& weight,
                              const Variable& bias, float epsilon,
                              const EpilogueWith<A>& epilogue) {
  Context<B>& context = tape.context();
  const Shape shape = x.shape();
  require(weight.shape().channels == shape.channels, "layer_norm: the input ", shape, " must have ",
          weight.shape().channels, " channels, as the norm does");
  require_fp32_vector("layer_norm", "weight", weight.value(), shape.channels);
  require_fp32_vector("layer_norm", "bias", bias.value(), shape.channels);
  const Tensor y = epilogue.output(context, "layer_norm", shape, x.type());
  const Tensor statistics = context.empty(shape.with_channels(2));
  const auto normalize = [&context, statistics, weights = weight.value(), biases = bias.value(),
                          epsilon, activation = epilogue.activation](const Tensor& input,
                                                                     const Tensor& output) {
    context.backend().for_each_row(input.shape(), LayerNormForward<B::pack_width, A>{
                                                      {input.source(), statistics.mutable_data()},
                                                      weights.data(),
                                                      biases.data(),
                                                      output.sink(),
                                                      input.shape().channels,
                                                      epsilon,
                                                      activation});
    return output;
  };
  normalize(x.value(), y);
  if (!tape.tracks(x, weight, bias)) return y;
  const Saved input = x.save();
  return tape.record(
      y,
      LayerNormBackward<B, A>{input, statistics, weight.value(), bias.value(), epilogue.activation,
                              tape.slot(x), tape.slot(weight), tape.slot(bias)},
      Saved([&context, normalize, input, shape, type = y.type()] {
        const Tensor values = input.get();
        return normalize(values, context.empty(shape, type));
      }));
}

}  // namespace detail

/// Normalises the channels of each pixel or token by themselves, with the activation in the same
/// kernel. `weight` and `bias` are fp32 vectors. Only the input is kept for the backward pass.
template <Backend B, ActivationFunction A = Activation>
Variable layer_norm(Tape<B>& tape, const Variable& x, const Variable& weight, const Variable& bias,
                    const LayerNormOptions& options = {}, const EpilogueWith<A>& epilogue = {}) {
  if (epilogue.residual || tape.observer() != nullptr) {
    const Variable y =
        detail::activated_layer_norm(tape, x, weight, bias, options.epsilon, Epilogue{});
    tape.report(y.value(), detail::onnx::LayerNormRecord{options.epsilon}, x, weight, bias);
    return apply_epilogue(tape, y, epilogue);
  }
  return detail::activated_layer_norm(tape, x, weight, bias, options.epsilon, epilogue);
}

}  // namespace encoding
