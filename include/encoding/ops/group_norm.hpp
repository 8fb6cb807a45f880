#pragma once

#include "encoding/autograd/tape.hpp"
#include "encoding/kernels/group_norm.hpp"
#include "encoding/ops/elementwise.hpp"
#include "encoding/ops/onnx/group_norm.hpp"

namespace encoding {

struct GroupNormOptions {
  Index groups = 32;
  float epsilon = 1e-5F;
};

namespace detail {

template <Backend B, ActivationFunction A>
struct GroupNormBackward {
  Saved x;
  Saved added;  // the residual, if an activation follows it
  Tensor statistics;
  Tensor weights;
  Tensor biases;
  GroupLayout layout;
  A activation;
  GradientSlot input;
  GradientSlot weight;
  GradientSlot bias;
  GradientSlot residual;

  void operator()(Tape<B>& tape, const Tensor& dy) const {
    B& backend = tape.backend();
    const Shape shape = dy.shape();
    const Index channels = shape.channels;
    const Standardized standardized{x.get().source(), {statistics.data(), channels}};
    const Tensor sums = tape.context().empty(statistics.shape());
    backend.sum_rows(shape, shape.batch,
                     GroupGradientSums<A>{standardized, weights.data(), biases.data(),
                                          added.get().source(), dy.sink(), activation},
                     sums.mutable_data());
    const Tensor totals = tape.context().empty({.channels = 2 * channels});
    backend.sum_rows(sums.shape(), 1, Sum{sums.source()}, totals.mutable_data());
    tape.give(bias, totals.channels(0, channels));
    tape.give(weight, totals.channels(channels, channels));
    if (input) {
      backend.for_each(shape.batch * channels / layout.group_channels,
                       GroupGradientMeans{{sums.mutable_data(), channels}, weights.data(), layout});
      backend.map(shape, GroupInputGradient{standardized,
                                            dy.source(),
                                            weights.data(),
                                            {sums.data(), channels},
                                            tape.gradient(input)});
    }
    tape.give(residual, dy);
  }
};

}  // namespace detail

/// Normalises each group of channels of each image by itself, with the epilogue in the same kernel.
/// `weight` and `bias` are fp32 vectors.
template <Backend B, ActivationFunction A = Activation>
Variable group_norm(Tape<B>& tape, const Variable& x, const Variable& weight, const Variable& bias,
                    const GroupNormOptions& options, const EpilogueWith<A>& epilogue = {}) {
  if (detail::Curve<A> && tape.observer() != nullptr) {
    return detail::with_curve_apart(tape, epilogue, [&](const Epilogue& plain) {
      return group_norm(tape, x, weight, bias, options, plain);
    });
  }
  Context<B>& context = tape.context();
  B& backend = tape.backend();
  const Shape shape = x.shape();
  const Index channels = shape.channels;
  detail::require(weight.shape().channels == channels, "group_norm: the input ", shape,
                  " must have ", weight.shape().channels, " channels, as the norm does");
  detail::require_fp32_vector("group_norm", "weight", weight.value(), channels);
  detail::require_fp32_vector("group_norm", "bias", bias.value(), channels);
  detail::require(options.groups > 0 && channels % options.groups == 0 && shape.size().area() > 0,
                  "group_norm: the input ", shape, " does not divide into ", options.groups,
                  " groups");
  const Tensor y = epilogue.output(context, "group_norm", shape, x.type());
  const detail::GroupLayout layout{shape, channels / options.groups};
  const Tensor statistics = context.empty({shape.batch, 1, 1, 2 * channels});
  backend.sum_rows(shape, shape.batch, detail::GroupMoments{x.source(), layout},
                   statistics.mutable_data());
  backend.for_each(shape.batch * options.groups,
                   detail::GroupStatistics{
                       x.source(), {statistics.mutable_data(), channels}, layout, options.epsilon});
  backend.map(shape, detail::GroupNormAddActivate<A>{{x.source(), {statistics.data(), channels}},
                                                     weight.value().data(),
                                                     bias.value().data(),
                                                     epilogue.residual.source(),
                                                     y.sink(),
                                                     epilogue.activation});
  if constexpr (!detail::Curve<A>) {
    tape.report(
        y,
        detail::onnx::GroupNormRecord{options.groups, options.epsilon, epilogue.activation.slope},
        x, epilogue.residual, weight, bias);
  }
  if (!tape.tracks(x, weight, bias, epilogue.residual)) return y;
  return tape.record(
      y,
      detail::GroupNormBackward<B, A>{
          x.save(), detail::is_identity(epilogue.activation) ? Saved() : epilogue.residual.save(),
          statistics, weight.value(), bias.value(), layout, epilogue.activation, tape.slot(x),
          tape.slot(weight), tape.slot(bias), tape.slot(epilogue.residual)});
}

}  // namespace encoding
