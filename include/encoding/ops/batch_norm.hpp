#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "encoding/autograd/tape.hpp"
#include "encoding/kernels/batch_norm.hpp"
#include "encoding/kernels/planes.hpp"
#include "encoding/ops/elementwise.hpp"
#include "encoding/ops/onnx/batch_norm.hpp"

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

/// A batch norm as one pass runs it, for an operation that takes it into its own kernels.
struct NormInPass {
  BatchNormState state;
  Statistics statistics;

  [[nodiscard]] Index channels() const { return state.weight.shape().channels; }
  /// The ranks whose values the statistics are of.
  template <Backend B>
  [[nodiscard]] CommunicatorRef world(const Tape<B>& tape) const {
    return statistics == Statistics::all_ranks ? tape.world() : CommunicatorRef();
  }
};

/// Calls `launch(kernel)`, with the kernel's planar view in so many planes of a map of `shape`.
template <Backend B, bool MayHavePlanes = true, StagedKernel K, class Launch>
void launch_in_planes(const K& kernel, const Shape& shape, Index planes, const Launch& launch) {
  if constexpr (HasSwitches<B> && MayHavePlanes) {
    if (planes > 1) return launch(WithPlanes<K>{kernel, Planes::of(shape, planes)});
  }
  launch(kernel);
}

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

/// The way from a batch of `shape` to its norm's rows, which also moves the running statistics.
/// A kernel writes this rank's `moments`. On one rank it then calls `joining` for each channel, and
/// on several `join_ranks` does.
struct BatchStatistics {
  Tensor moments;
  Tensor rows;
  NormFromMoments joining;

  template <Backend B>
  BatchStatistics(Context<B>& context, int ranks, const Shape& shape, const BatchNormState& state) {
    const Index channels = shape.channels;
    require(ranks > 1 || shape.rows() != 1, "batch_norm: the batch ", shape,
            " has one value for each channel, and so no variance; raise `batch_size`");
    const Shape own_shape{.width = MomentRows<float>::rows, .channels = channels};
    moments = shape.rows() > 0 ? context.empty(own_shape) : context.zeros(own_shape);
    rows = context.empty({.width = NormRows<float>::rows, .channels = channels});
    joining = {moments.data(),
               ranks,
               state.weight.value().data(),
               state.bias.value().data(),
               state.running_mean.mutable_data(),
               state.running_variance.mutable_data(),
               {rows.mutable_data(), channels},
               state.epsilon,
               state.momentum};
  }

  template <Backend B>
  void join_ranks(Context<B>& context, CommunicatorRef world) {
    const Shape own = moments.shape();
    const Tensor all = context.empty({world.size(), 1, own.width, own.channels});
    world.all_gather({moments.data<std::byte>(), moments.bytes()},
                     {all.mutable_data<std::byte>(), all.bytes()});
    joining.gathered = all.data();
    context.backend().for_each(own.channels, joining);
  }
};

/// The rows of the norm of `x`, which may lie in planes.
template <Backend B>
Tensor norm_of(Tape<B>& tape, const Tensor& x, const NormInPass& norm, Index planes) {
  Context<B>& context = tape.context();
  const Shape shape = Planes::whole(x.shape(), planes);
  check_norm_channels(norm.state, shape);
  if (norm.statistics == Statistics::running) return norm_from_running(context, norm.state);

  const CommunicatorRef world = norm.world(tape);
  BatchStatistics batch(context, world.size(), shape, norm.state);
  float* const moments = batch.moments.mutable_data();
  // Borders see padding, so the centre is the more typical pivot.
  const Index pivot_row = shape.row(0, shape.height / 2, shape.width / 2);
  const NormMoments summing{
      x.source(), {moments, shape.channels}, pivot_row, static_cast<float>(shape.rows())};
  launch_in_planes<B>(summing, shape, planes, [&](const auto& kernel) {
    if (world.size() > 1) return context.backend().sum_rows(shape, 1, kernel, moments);
    sum_rows_then(context.backend(), shape, 1, kernel, moments, batch.joining);
  });
  if (world.size() > 1) batch.join_ranks(context, world);
  return batch.rows;
}

template <Backend B, ActivationFunction A>
struct BatchNormBackward {
  Saved x;
  Saved y;  // as in NormGradientSums
  Tensor rows;
  A activation;
  CommunicatorRef world;
  GradientSlot input;
  GradientSlot weight;
  GradientSlot bias;
  GradientSlot residual;
  Index planes;  // of the output

  void operator()(Tape<B>& tape, const Tensor& gradient) const {
    Context<B>& context = tape.context();
    B& backend = tape.backend();
    const Tensor dy = planes > 1 ? context.dense(gradient) : gradient;
    const Shape shape = Planes::whole(dy.shape(), planes);
    const NormRows<const float> norm = norm_rows(rows);
    const Source values = x.get().source();

    const Tensor sums = context.empty({.width = 2, .channels = shape.channels});
    const NormGradientSums<A> summing{values,    dy.source(), y.get().source(),
                                      dy.sink(), norm,        activation};
    const NormParameterGradients finish{sums.data(), norm, tape.gradient(weight),
                                        tape.gradient(bias)};
    launch_in_planes<B, !Curve<A>>(summing, shape, planes, [&](const auto& kernel) {
      sum_rows_then(backend, shape, 1, kernel, sums.mutable_data(), finish);
    });
    if (input) {
      world.all_reduce({sums.mutable_data(), static_cast<std::size_t>(sums.shape().count())});
      const Tensor dx = place_for_dx(context, dy);
      const NormInputGradient spreading{values,      dy.source(), dx.sink(),
                                        sums.data(), norm,        still_to_apply()};
      launch_in_planes<B>(spreading, shape, planes,
                          [&](const auto& kernel) { backend.map(shape, kernel); });
      tape.give(input, dx);
    }
    tape.give(residual, dy);
  }

  /// The activation that the gradient has not gone through when the sums are done.
  [[nodiscard]] Activation still_to_apply() const {
    if constexpr (Curve<A>) {
      return {};
    } else {
      return y ? Activation{} : activation;
    }
  }

  /// The input's gradient takes the place of `dy`, unless a residual needs that, or else of `x`.
  [[nodiscard]] Tensor place_for_dx(Context<B>& context, const Tensor& dy) const {
    if (!residual && dy.is_dense() && planes == 1) return dy;
    if (x.is_last_use() && x.get().is_dense()) return x.get();
    return context.empty(input->shape, input->type);
  }
};

/// `batch_norm`, with its result in planes. Above one, the epilogue may only be a slope.
template <Backend B, ActivationFunction A>
Variable batch_norm_into_planes(Tape<B>& tape, const Variable& x, const NormInPass& norm,
                                const EpilogueWith<A>& epilogue, Index planes) {
  Context<B>& context = tape.context();
  const BatchNormState& state = norm.state;
  check_norm_channels(state, x.shape());
  const Tensor y =
      epilogue.output(context, "batch_norm", Planes::stored(x.shape(), planes), x.type());
  const Tensor rows = norm_of(tape, x.value(), norm, 1);
  const A activation = epilogue.activation;
  const auto normalize = [&context, rows, activation, planes](
                             const Tensor& input, const Tensor& residual, const Tensor& output) {
    const NormAddActivate<A> applying{input.source(), residual.source(), output.sink(),
                                      norm_rows(rows), activation};
    launch_in_planes<B, !Curve<A>>(applying, input.shape(), planes, [&](const auto& kernel) {
      context.backend().map(input.shape(), kernel);
    });
    return output;
  };
  normalize(x.value(), epilogue.residual.value(), y);
  if constexpr (!Curve<A>) {
    tape.report(y,
                onnx::BatchNormRecord{norm.statistics == Statistics::running, state.epsilon,
                                      activation.slope},
                x, epilogue.residual, state.weight, state.bias, state.running_mean,
                state.running_variance);
  }
  if (!tape.tracks(x, state.weight, state.bias, epilogue.residual)) return y;

  const Saved input = x.save();
  const Saved output([&context, normalize, input, residual = epilogue.residual.save(),
                      shape = y.shape(), type = y.type()] {
    const Tensor added = residual.get();
    return normalize(input.get(), added, context.empty(shape, type));
  });
  Saved around_residual;
  if (epilogue.residual && !is_identity(activation)) {
    around_residual = Curve<A> ? epilogue.residual.save() : output;
  }
  return tape.record(
      y,
      BatchNormBackward<B, A>{input, around_residual, rows, activation, norm.world(tape),
                              tape.slot(x), tape.slot(state.weight), tape.slot(state.bias),
                              tape.slot(epilogue.residual), planes},
      output);
}

}  // namespace detail

/// Batch norm with its epilogue in the same kernel. Over all ranks it gives the result of one norm
/// on the joined batch, with one collective in each direction. Only the input is kept for the
/// backward pass; the output is recomputed from it.
template <Backend B, ActivationFunction A = Activation>
Variable batch_norm(Tape<B>& tape, const Variable& x, const BatchNormState& state,
                    Statistics statistics, const EpilogueWith<A>& epilogue = {}) {
  if (detail::Curve<A> && tape.observer() != nullptr) {
    return detail::with_curve_apart(tape, epilogue, [&](const Epilogue& plain) {
      return batch_norm(tape, x, state, statistics, plain);
    });
  }
  return detail::batch_norm_into_planes(tape, x, {state, statistics}, epilogue, 1);
}

}  // namespace encoding
