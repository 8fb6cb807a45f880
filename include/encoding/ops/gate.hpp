#pragma once

#include <cstddef>

#include "encoding/kernels/gate.hpp"
#include "encoding/ops/batch_norm.hpp"
#include "encoding/ops/convolution.hpp"

namespace encoding::detail {

/// Pointwise convolution, batch norm, activation, pointwise convolution.
struct GateLayers {
  PlainConvolution first;
  NormInPass norm;
  Activation activation;
  PlainConvolution second;
};

inline GateLayer gate_layer(const PlainConvolution& layer) {
  const auto outputs = static_cast<int>(layer.weight.shape().batch);
  const auto group_inputs = static_cast<int>(layer.weight.shape().channels);
  const auto groups = static_cast<int>(layer.options.groups);
  return {layer.weight.value().data(),
          layer.bias.value().data(),
          group_inputs * groups,
          outputs,
          group_inputs,
          outputs / groups};
}

/// Whether `fused_gate` serves this input. A team walks over the rows one by one, so they must be
/// few. Whatever is wrong is left to the layers themselves, whose errors name them.
inline bool fits_fused_gate(const Shape& x, const GateLayers& layers, int ranks) {
  constexpr Index most_rows = 32;
  return x.rows() >= (ranks > 1 ? 1 : 2) && x.rows() <= most_rows &&
         x.channels == gate_layer(layers.first).inputs &&
         layers.norm.channels() == gate_layer(layers.first).outputs &&
         layers.norm.channels() == gate_layer(layers.second).inputs;
}

/// A layer for a backward step: its weights, and where its gradients go.
struct RecordedGateLayer {
  PlainConvolution layer;
  GradientSlot weight;
  GradientSlot bias;

  template <Backend B>
  RecordedGateLayer(Tape<B>& tape, const PlainConvolution& given)
      : layer(given), weight(tape.slot(given.weight)), bias(tape.slot(given.bias)) {}

  template <Backend B>
  [[nodiscard]] GateLayerGradients gradients(Tape<B>& tape) const {
    return {tape.gradient(weight), tape.gradient(bias)};
  }
};

/// What the first launch leaves for all later ones.
struct GateState {
  Tensor hidden;
  Tensor norm;  // its rows
  Tensor sums;  // of the norm's backward pass

  [[nodiscard]] int rows() const { return static_cast<int>(hidden.shape().rows()); }
  [[nodiscard]] GateMiddle middle(Activation activation) const {
    return {hidden.source(), norm_rows(norm), activation};
  }
};

template <Backend B>
GateState run_first_gate_layer(Tape<B>& tape, const Tensor& x, const GateLayers& layers) {
  Context<B>& context = tape.context();
  GateHidden kernel;
  kernel.x = x.source();
  kernel.layer = gate_layer(layers.first);
  kernel.rows = static_cast<int>(x.shape().rows());
  const Index channels = kernel.layer.outputs;
  const Tensor hidden = context.empty(x.shape().with_channels(channels));
  const Tensor sums = context.empty({.width = 2, .channels = channels});
  kernel.hidden = hidden.sink();
  if (layers.norm.statistics == Statistics::running) {
    context.backend().for_each_team(channels, kernel);
    return {hidden, norm_from_running(context, layers.norm.state), sums};
  }
  const CommunicatorRef world = layers.norm.world(tape);
  BatchStatistics batch(context, world.size(), hidden.shape(), layers.norm.state);
  kernel.moments = {batch.moments.mutable_data(), channels};
  kernel.joining = batch.joining;
  context.backend().for_each_team(channels, kernel);
  if (world.size() > 1) batch.join_ranks(context, world);
  return {hidden, batch.rows, sums};
}

/// From the gradient after the norm to the gate's input.
template <Backend B>
struct FirstGateLayerBackward {
  GateState state;
  RecordedGateLayer first;
  CommunicatorRef world;
  Tensor x;
  GradientSlot input;

  void operator()(Tape<B>& tape, const Tensor& d_normalized) const {
    const Tensor& sums = state.sums;
    world.all_reduce({sums.mutable_data(), static_cast<std::size_t>(sums.shape().count())});
    const GateLayer layer = gate_layer(first.layer);
    const NormInputGradient through_norm{
        state.hidden.source(), d_normalized.source(), Sink(),
        sums.data(),           norm_rows(state.norm), Activation()};
    tape.backend().for_each_team(layer.outputs + (input ? x.shape().count() : 0),
                                 GateHiddenBackward{x.source(), layer, state.rows(), through_norm,
                                                    first.gradients(tape), tape.gradient(input)});
  }
};

/// From the scores' gradient to that after the norm, and to the norm's parameters.
template <Backend B>
struct SecondGateLayerBackward {
  GateState state;
  RecordedGateLayer second;
  Activation activation;
  GradientSlot norm_weight;
  GradientSlot norm_bias;
  GradientSlot normalized;

  void operator()(Tape<B>& tape, const Tensor& dy) const {
    const GateLayer layer = gate_layer(second.layer);
    const Tensor d_normalized = tape.context().empty(state.hidden.shape());
    const NormParameterGradients to_norm{state.sums.data(), norm_rows(state.norm),
                                         tape.gradient(norm_weight), tape.gradient(norm_bias)};
    tape.backend().for_each_team(
        layer.inputs + layer.outputs,
        GateOutputBackward{state.middle(activation), layer, state.rows(), dy.source(),
                           d_normalized.sink(), state.sums.mutable_data(), to_norm,
                           second.gradients(tape)});
    tape.give(normalized, d_normalized);
  }
};

/// The layers in two launches for each direction, in fp32, with no call of a convolution library.
/// The pass must train both layers. The second launch also runs `softmax` on the scores that this
/// returns.
template <Backend B>
  requires HasSwitches<B>
Variable fused_gate(Tape<B>& tape, const Variable& x, const GateLayers& layers,
                    RadixSoftmax softmax) {
  const GateState state = run_first_gate_layer(tape, x.value(), layers);
  const GateLayer second = gate_layer(layers.second);
  const Tensor y = tape.context().empty(x.shape().with_channels(second.outputs));
  softmax.scores = y.data();
  tape.backend().for_each_team(
      state.rows() * softmax.layout.channels,
      GateOutput{state.middle(layers.activation), second, y.mutable_data(), softmax});

  // Two steps, cut where the separate layers have their collective. A rank that runs those instead,
  // for its count of rows, then starts to sum each bucket of gradients at the same point.
  const GradientSlot norm_weight = tape.slot(layers.norm.state.weight);
  const GradientSlot norm_bias = tape.slot(layers.norm.state.bias);
  const Variable normalized = tape.record(
      state.hidden, FirstGateLayerBackward<B>{state, RecordedGateLayer(tape, layers.first),
                                              layers.norm.world(tape), x.value(), tape.slot(x)});
  return tape.record(
      y, SecondGateLayerBackward<B>{state, RecordedGateLayer(tape, layers.second),
                                    layers.activation, norm_weight, norm_bias, normalized.slot()});
}

}  // namespace encoding::detail
