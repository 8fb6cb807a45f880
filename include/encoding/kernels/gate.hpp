#pragma once

// Split attention's gate on a few rows: linear layer, batch norm, activation, linear layer. It has
// so little arithmetic that only launches count, so each direction is two kernels, which
// `for_each_team` runs.
// nvcc 13.0 crashes on a lambda in the initialiser of a constant, so the lambdas here have names.

#include "encoding/kernels/batch_norm.hpp"
#include "encoding/kernels/split_attention.hpp"

namespace encoding::detail {

/// A pointwise convolution's dense fp32 parameters. A team shares the terms of each product.
struct GateLayer {
  const float* weights;
  const float* bias;  // optional
  int inputs;
  int outputs;
  int group_inputs;
  int group_outputs;

  /// `input(channel)` gives one row's values.
  template <class Team, class Input>
  [[nodiscard]] ENCODING_KERNEL float output(int out, Team team, Input input) const {
    const int first = out / group_outputs * group_inputs;
    float sum = 0;
    for (Index i = team.member; i < group_inputs; i += Team::size) {
      sum += weights[Index{out} * group_inputs + i] * input(first + i);
    }
    return team.sum(sum) + (bias != nullptr ? bias[out] : 0);
  }

  /// `d_output(channel)` gives one row's gradients.
  template <class Team, class Gradient>
  [[nodiscard]] ENCODING_KERNEL float input_gradient(int in, Team team, Gradient d_output) const {
    const int first = in / group_inputs * group_outputs;
    const float* const column = weights + in % group_inputs;
    float sum = 0;
    for (Index out = first + team.member; out < first + group_outputs; out += Team::size) {
      sum += column[out * group_inputs] * d_output(out);
    }
    return team.sum(sum);
  }
};

/// Where a layer's parameter gradients go. Either may be absent.
struct GateLayerGradients {
  Sink weights;
  Sink bias;

  /// Those of one output, from `input(row, channel)` and its `d_output(row)`.
  template <class Team, class Input, class Gradient>
  ENCODING_KERNEL void store(const GateLayer& layer, int out, int rows, Team team, Input input,
                             Gradient d_output) const {
    const int first = out / layer.group_outputs * layer.group_inputs;
    for (Index i = team.member; weights && i < layer.group_inputs; i += Team::size) {
      float sum = 0;
      for (int row = 0; row < rows; ++row) sum += d_output(row) * input(row, first + i);
      weights.store<1>(out, i, sum);
    }
    if (!bias || team.member != 0) return;
    float sum = 0;
    for (int row = 0; row < rows; ++row) sum += d_output(row);
    bias.store<1>(0, out, sum);
  }
};

/// The values between the two layers.
struct GateMiddle {
  Source hidden;
  NormRows<const float> norm;
  Activation activation;

  [[nodiscard]] ENCODING_KERNEL Pack<1> normalized(Index row, Index channel) const {
    const Site<1> at{.row = row, .channel = channel};
    return ChannelNorm<1>(norm, at)(hidden.load(at));
  }
  ENCODING_KERNEL float operator()(Index row, Index channel) const {
    return activation(normalized(row, channel))[0];
  }
};

/// The first layer and the norm's statistics, for each hidden channel.
struct GateHidden {
  Source x{};
  GateLayer layer{};
  int rows = 0;
  Sink hidden{};
  MomentRows<float> moments{};  // absent with running statistics
  NormFromMoments joining{};    // it runs here if there is one rank

  template <class Team>
  ENCODING_KERNEL void operator()(Index channel, Team team) const {
    float pivot = 0;
    float sum = 0;
    float squares = 0;
    for (int row = 0; row < rows; ++row) {
      const auto input = [&](Index in) { return x.load<1>(row, in)[0]; };
      const float value = layer.output(static_cast<int>(channel), team, input);
      if (team.member == 0) hidden.store<1>(row, channel, value);
      if (row == 0) pivot = value;
      sum += value - pivot;
      squares += (value - pivot) * (value - pivot);
    }
    if (team.member != 0 || moments.data == nullptr) return;
    moments.sum()[channel] = sum;
    moments.sum_of_squares()[channel] = squares;
    moments.pivot()[channel] = pivot;
    moments.count()[channel] = static_cast<float>(rows);
    if (joining.ranks == 1) joining(channel);
  }
};

/// The norm, the activation, the second layer and the softmax, for each channel of each row's mix.
struct GateOutput {
  GateMiddle middle;
  GateLayer layer;
  float* scores;
  RadixSoftmax softmax;  // of those scores

  template <class Team>
  ENCODING_KERNEL void operator()(Index index, Team team) const {
    const Index row = index / softmax.layout.channels;
    const auto input = [&](Index in) { return middle(row, in); };
    for (Index r = 0; r < softmax.layout.radix; ++r) {
      const Index place = softmax.layout.score(index, r);
      const float value = layer.output(static_cast<int>(place - row * layer.outputs), team, input);
      if (team.member == 0) scores[place] = value;
    }
    if (team.member == 0) softmax(index);
  }
};

/// For each hidden channel, the gradient before the activation, and the norm's sums of it. Then,
/// for each output, the second layer's parameter gradients.
struct GateOutputBackward {
  GateMiddle middle;
  GateLayer layer;
  int rows;
  Source dy;
  Sink d_normalized;
  float* sums;
  NormParameterGradients to_norm;
  GateLayerGradients to_layer;

  template <class Team>
  ENCODING_KERNEL void operator()(Index index, Team team) const {
    const int channel = static_cast<int>(index);
    if (const int out = channel - layer.inputs; out >= 0) {
      return to_layer.store(layer, out, rows, team, middle,
                            [&](Index row) { return dy.load<1>(row, out)[0]; });
    }
    float sum = 0;
    float centred_sum = 0;
    for (int row = 0; row < rows; ++row) {
      const auto d_output = [&](Index out) { return dy.load<1>(row, out)[0]; };
      const Pack<1> d_active = layer.input_gradient(channel, team, d_output);
      const Pack<1> gradient =
          middle.activation.backward(middle.normalized(row, channel), d_active);
      if (team.member == 0) d_normalized.store(row, channel, gradient);
      sum += gradient[0];
      centred_sum +=
          gradient[0] * (middle.hidden.load<1>(row, channel)[0] - middle.norm.mean()[channel]);
    }
    if (team.member != 0) return;
    sums[channel] = sum;
    sums[layer.inputs + channel] = centred_sum;
    to_norm(channel);
  }
};

/// For each hidden channel, the first layer's parameter gradients. Then, for each input of each
/// row, its gradient.
struct GateHiddenBackward {
  Source x;
  GateLayer layer;
  int rows;
  NormInputGradient through_norm;
  GateLayerGradients to_layer;
  Sink dx;

  [[nodiscard]] ENCODING_KERNEL float d_hidden(Index row, Index channel) const {
    const Site<1> at{.row = row, .channel = channel};
    return through_norm.of(through_norm.constants(at), through_norm.x.load(at),
                           through_norm.dy.load(at))[0];
  }
  template <class Team>
  ENCODING_KERNEL void operator()(Index index, Team team) const {
    const int place = static_cast<int>(index) - layer.outputs;
    if (place < 0) {
      return to_layer.store(
          layer, static_cast<int>(index), rows, team,
          [&](Index row, Index in) { return x.load<1>(row, in)[0]; },
          [&](Index row) { return d_hidden(row, index); });
    }
    const int row = place / layer.inputs;
    const int in = place % layer.inputs;
    const auto d_output = [&](Index out) { return d_hidden(row, out); };
    const float gradient = layer.input_gradient(in, team, d_output);
    if (team.member == 0) dx.store<1>(row, in, gradient);
  }
};

}  // namespace encoding::detail
