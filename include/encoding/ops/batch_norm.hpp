#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "encoding/autograd/tape.hpp"
#include "encoding/kernels/batch_norm.hpp"
#include "encoding/ops/elementwise.hpp"

namespace encoding {

/// Which values a batch norm takes its mean and variance from.
enum class Statistics : std::uint8_t { running, this_rank, all_ranks };

/// A batch norm's fp32 vectors, with a value for each channel, and its constants.
struct BatchNormState {
  Variable weight{};
  Variable bias{};
  Tensor running_mean{};
  Tensor running_variance{};
  float epsilon = 1e-5F;
  float momentum = 0.1F;
};

namespace detail {

inline NormRows<const float> norm_rows(const Tensor& rows) {
  return {rows.data(), rows.shape().channels};
}

inline void check_norm_channels(const BatchNormState& state, Shape input) {
  const Index channels = state.weight.shape().channels;
  require(input.channels == channels, "batch_norm: the input ", input, " must have ", channels,
          " channels, as the norm does");
  require_fp32_vector("batch_norm", "weight", state.weight.value(), channels);
  require_fp32_vector("batch_norm", "bias", state.bias.value(), channels);
  require_fp32_vector("batch_norm", "running mean", state.running_mean, channels);
  require_fp32_vector("batch_norm", "running variance", state.running_variance, channels);
}

template <Backend B>
Tensor norm_from_running(Context<B>& context, const BatchNormState& state) {
  const Index channels = state.weight.shape().channels;
  Tensor rows = context.empty({.width = NormRows<float>::rows, .channels = channels});
  context.backend().for_each(channels, NormFromRunning{state.weight.value().data(),
                                                       state.bias.value().data(),
                                                       state.running_mean.data(),
                                                       state.running_variance.data(),
                                                       {rows.mutable_data(), channels},
                                                       state.epsilon});
  return rows;
}

/// Also moves the running statistics.
template <Backend B>
Tensor norm_from_batch(Context<B>& context, CommunicatorRef world, const Tensor& x,
                       const BatchNormState& state) {
  const Shape shape = x.shape();
  const Index channels = shape.channels;
  require(world.size() > 1 || shape.rows() != 1, "batch_norm: the batch ", shape,
          " has one value for each channel, and so no variance; raise `batch_size`");
  const Shape own_shape{.width = MomentRows<float>::rows, .channels = channels};
  const Tensor moments = shape.rows() > 0 ? context.empty(own_shape) : context.zeros(own_shape);
  // Borders see padding, so the centre is the more typical pivot.
  const Index pivot_row = shape.row(0, shape.height / 2, shape.width / 2);
  const NormMoments summing{
      x.source(), {moments.mutable_data(), channels}, pivot_row, static_cast<float>(shape.rows())};
  Tensor rows = context.empty({.width = NormRows<float>::rows, .channels = channels});
  NormFromMoments joining{moments.data(),
                          world.size(),
                          state.weight.value().data(),
                          state.bias.value().data(),
                          state.running_mean.mutable_data(),
                          state.running_variance.mutable_data(),
                          {rows.mutable_data(), channels},
                          state.epsilon,
                          state.momentum};
  if (world.size() == 1) {
    sum_rows_then(context.backend(), shape, summing, moments.mutable_data(), joining);
    return rows;
  }
  context.backend().sum_rows(shape, 1, summing, moments.mutable_data());
  const Tensor all = context.empty({world.size(), 1, own_shape.width, channels});
  world.all_gather({moments.data<std::byte>(), moments.bytes()},
                   {all.mutable_data<std::byte>(), all.bytes()});
  joining.gathered = all.data();
  context.backend().for_each(channels, joining);
  return rows;
}

template <Backend B>
struct BatchNormBackward {
  Saved x;
  Saved y;  // only where a residual hides the activation's sign
  Tensor rows;
  Activation activation;
  CommunicatorRef world;
  GradientSlot input;
  GradientSlot weight;
  GradientSlot bias;
  GradientSlot residual;

  void operator()(Tape<B>& tape, const Tensor& dy) const {
    Context<B>& context = tape.context();
    B& backend = tape.backend();
    const Shape shape = dy.shape();
    const NormRows<const float> norm = norm_rows(rows);
    const Source values = x.get().source();

    const Tensor sums = context.empty({.width = 2, .channels = shape.channels});
    const NormGradientSums summing{values,    dy.source(), y.get().source(),
                                   dy.sink(), norm,        activation};
    if (weight || bias) {
      sum_rows_then(
          backend, shape, summing, sums.mutable_data(),
          NormParameterGradients{sums.data(), norm, tape.gradient(weight), tape.gradient(bias)});
    } else {
      backend.sum_rows(shape, 1, summing, sums.mutable_data());
    }
    if (input) {
      world.all_reduce({sums.mutable_data(), static_cast<std::size_t>(sums.shape().count())});
      const bool in_place = !residual && dy.is_dense();
      const Tensor dx = in_place ? dy : context.empty(shape, input->type);
      backend.map(shape, NormInputGradient{values, dy.source(), dx.sink(), sums.data(), norm,
                                           y ? Activation{} : activation});
      tape.give(input, dx);
    }
    tape.give(residual, dy);
  }
};

}  // namespace detail

/// Batch norm with its epilogue in the same kernel. Over all ranks it gives the result of one norm
/// on the joined batch, with one collective in each direction. Only the input is kept for the
/// backward pass; the output is recomputed from it.
template <Backend B>
Variable batch_norm(Tape<B>& tape, const Variable& x, const BatchNormState& state,
                    Statistics statistics, const Epilogue& epilogue = {}) {
  Context<B>& context = tape.context();
  detail::check_norm_channels(state, x.shape());
  const Tensor y = epilogue.output(context, "batch_norm", x.shape(), x.type());
  const CommunicatorRef world =
      statistics == Statistics::all_ranks ? tape.world() : CommunicatorRef();
  const Tensor rows = statistics == Statistics::running
                          ? detail::norm_from_running(context, state)
                          : detail::norm_from_batch(context, world, x.value(), state);
  const Activation activation = epilogue.activation;
  const auto normalize = [&context, rows, activation](const Tensor& input, const Tensor& residual,
                                                      const Tensor& output) {
    context.backend().map(output.shape(),
                          detail::NormAddActivate{input.source(), residual.source(), output.sink(),
                                                  detail::norm_rows(rows), activation});
    return output;
  };
  normalize(x.value(), epilogue.residual.value(), y);
  tape.report(
      detail::Operator::batch_norm, y,
      {x, epilogue.residual, state.weight, state.bias, state.running_mean, state.running_variance},
      {statistics == Statistics::running}, {activation.slope, state.epsilon});
  if (!tape.tracks(x, state.weight, state.bias, epilogue.residual)) return y;

  const Saved input = x.save();
  const Saved output([&context, normalize, input, residual = epilogue.residual.save(),
                      shape = y.shape(), type = y.type()] {
    const Tensor added = residual.get();
    return normalize(input.get(), added, context.empty(shape, type));
  });
  const bool needs_output = epilogue.residual && !activation.is_identity();
  return tape.record(
      y,
      detail::BatchNormBackward<B>{input, needs_output ? output : Saved(), rows, activation, world,
                                   tape.slot(x), tape.slot(state.weight), tape.slot(state.bias),
                                   tape.slot(epilogue.residual)},
      output);
}

}  // namespace encoding
