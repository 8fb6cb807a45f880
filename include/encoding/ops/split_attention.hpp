#pragma once

#include <concepts>
#include <cstddef>
#include <functional>
#include <memory>

#include "encoding/autograd/tape.hpp"
#include "encoding/kernels/split_attention.hpp"
#include "encoding/ops/batch_norm.hpp"
#include "encoding/ops/onnx/split_attention.hpp"

namespace encoding {

struct SplitAttentionOptions {
  Index radix = 2;
  Index groups = 1;
};

namespace detail {

/// What the passes of one split attention share.
template <class Read>
struct SplitAttentionPlan {
  Shape shape;  // of the mix
  SplitAttentionOptions options;
  Index planes;  // 1, or one for each split
  Read read;
  Tensor kept;  // what `read` points to
  Tensor weights{};

  [[nodiscard]] Shape all_splits() const {
    return shape.with_channels(options.radix * shape.channels);
  }
  [[nodiscard]] float inverse_area() const { return 1 / static_cast<float>(shape.size().area()); }
  [[nodiscard]] SplitWeights split_weights() const {
    return {weights.data(), options.radix, shape.channels};
  }
  [[nodiscard]] RadixLayout layout() const {
    return {options.radix, shape.channels, shape.channels / options.groups};
  }
  [[nodiscard]] Splits<Read> splits(const Tensor& stored, Index start = 0) const {
    const Index gap = planes > 1 ? shape.count() : shape.channels;
    const auto split = [&](Index r) {
      const bool exists = r < options.radix && shape.count() > 0;
      return exists ? Planes::advanced(stored.source(), r * gap) : Source{};
    };
    return {split(start), split(start + 1), start, options.radix, shape.channels, gap, read};
  }
};

inline Shape shape_of_mix(const Shape& splits, const SplitAttentionOptions& options) {
  const auto [radix, groups] = options;
  require(radix > 0 && groups > 0 && splits.channels % (radix * groups) == 0,
          "split_attention: the channels of ", splits, " do not divide into radix ", radix,
          " times ", groups, " groups");
  return splits.with_channels(splits.channels / radix);
}

/// The gradient of the gate's scores.
template <Backend B, class Read>
Tensor split_scores_gradient(Context<B>& context, const SplitAttentionPlan<Read>& plan,
                             const Tensor& splits, const Tensor& dy) {
  const Shape& shape = plan.shape;
  const Index radix = plan.options.radix;
  const Index gates = shape.batch * shape.channels;
  const Tensor d_weights = context.empty({.channels = round_up(radix, 2) * gates});
  Tensor d_scores = context.empty(plan.weights.shape());
  const RadixSoftmaxBackward softmax{plan.weights.data(), d_weights.data(), d_scores.mutable_data(),
                                     plan.layout(), gates};
  for (Index r = 0; r < radix; r += 2) {
    const SplitWeightGradient<Read> pair{plan.splits(splits, r), dy.source()};
    float* const sums = d_weights.mutable_data() + r * gates;
    if (r + 2 < radix) {
      context.backend().sum_rows(shape, shape.batch, pair, sums);
    } else {
      sum_rows_then(context.backend(), shape, shape.batch, pair, sums, softmax);
    }
  }
  return d_scores;
}

/// Maps the mean to the scores, and runs the softmax on those, which comes with no `scores` yet.
using SplitGate = std::function<Variable(const Variable& mean, const RadixSoftmax& softmax)>;

/// The softmax as a launch of its own. Returns the scores.
template <Backend B>
Variable with_softmax(Context<B>& context, const Variable& mean, const Variable& scores,
                      RadixSoftmax softmax) {
  const Shape wanted = mean.shape().with_channels(softmax.layout.radix * softmax.layout.channels);
  require(scores.shape() == wanted, "split_attention: the gate gave ", scores.shape(), " where ",
          wanted, " is wanted");
  const Tensor dense_scores = context.dense(scores.value(), ElementType::float32);
  softmax.scores = dense_scores.data();
  context.backend().for_each(mean.shape().count(), softmax);
  return scores;
}

/// Gives the splits their gradient, from those of the mix and of the mean. Empty if none is wanted.
template <Backend B, class Read>
using SplitsBackward = std::function<void(Tape<B>&, const SplitAttentionPlan<Read>&,
                                          const Tensor& dy, const Tensor& d_mean)>;

template <Backend B, class Read>
Variable attend_to_splits(Tape<B>& tape, const Variable& splits, SplitAttentionPlan<Read> plan,
                          const SplitGate& gate, const SplitsBackward<B, Read>& to_splits) {
  Context<B>& context = tape.context();
  const Shape shape = plan.shape;
  const Tensor mean = context.empty(shape.with_size({1, 1}));
  const Tensor y = context.empty(shape, splits.type());
  plan.weights = context.empty(plan.all_splits().with_size({1, 1}));
  tape.backend().sum_rows(shape, shape.batch,
                          SplitMean<Read>{plan.splits(splits.value()), plan.inverse_area()},
                          mean.mutable_data());
  tape.report(mean, onnx::SplitMeanRecord{plan.options.radix}, splits);

  // The splits' gradient waits for the gate's, so that one kernel writes both of its parts. It is
  // therefore a step of its own, before the gate's, to which the mix hands on its gradient.
  GradientSlot after_gate;
  Variable pooled = mean;
  if (to_splits) {
    const auto d_mean = std::make_shared<Tensor>();
    after_gate =
        tape.record(y,
                    [=, means = mean.shape()](Tape<B>& pass, const Tensor& dy) {
                      to_splits(pass, plan, dy, *d_mean ? *d_mean : pass.context().zeros(means));
                    })
            .slot();
    pooled = tape.record(mean, [d_mean](Tape<B>&, const Tensor& gradient) { *d_mean = gradient; });
  }
  const Variable scores = gate(pooled, {nullptr, plan.weights.mutable_data(), plan.layout()});

  const auto mix = [plan, &context](const Tensor& input, const Tensor& output) {
    context.backend().map(plan.shape,
                          SplitMix<Read>{plan.splits(input), plan.split_weights(), output.sink()});
    return output;
  };
  mix(splits.value(), y);
  tape.report(y, onnx::SplitMixRecord{plan.options.radix, plan.options.groups}, splits, scores);
  if (!after_gate && !tape.tracks(scores)) return y;

  const Saved saved = splits.save();
  return tape.record(
      y,
      [=, to_scores = tape.slot(scores)](Tape<B>& pass, const Tensor& dy) {
        if (to_scores) {
          pass.give(to_scores, split_scores_gradient(pass.context(), plan, saved.get(), dy));
        }
        pass.give(after_gate, dy);
      },
      Saved([mix, saved, shape, type = y.type(), &context] {
        const Tensor input = saved.get();
        return mix(input, context.empty(shape, type));
      }));
}

/// `split_attention` of `activation(norm(x))`, which is never stored, and nor is its gradient.
/// `x` lies in one plane, or in one for each split. It has at least two splits, whose channels are
/// a multiple of `Planes::granule`.
template <Backend B>
Variable normalized_split_attention(Tape<B>& tape, const Variable& x, Index planes,
                                    const NormInPass& norm, Activation activation,
                                    const SplitAttentionOptions& options, const SplitGate& gate) {
  using Plan = SplitAttentionPlan<Normalized>;
  const Shape all = Planes::whole(x.shape(), planes);
  const Tensor rows = norm_of(tape, x.value(), norm, planes);
  SplitsBackward<B, Normalized> backward;
  if (tape.tracks(x, norm.state.weight, norm.state.bias)) {
    backward = [all, saved = x.save(), world = norm.world(tape), input = tape.slot(x),
                weight = tape.slot(norm.state.weight), bias = tape.slot(norm.state.bias)](
                   Tape<B>& pass, const Plan& plan, const Tensor& dy, const Tensor& d_mean) {
      const Normalized& read = plan.read;
      const auto behind_splits = [&]<class K>(const K& kernel) {
        return NormBehindSplits<K>{kernel, Planes::of(all, plan.planes), plan.split_weights(),
                                   d_mean.source(), plan.inverse_area()};
      };
      const Source values = saved.get().source();
      const Tensor sums = pass.context().empty({.width = 2, .channels = all.channels});
      sum_rows_then(pass.backend(), all, 1,
                    behind_splits(NormGradientSums<Activation>{
                        values, dy.source(), {}, {}, read.norm, read.activation}),
                    sums.mutable_data(),
                    NormParameterGradients{sums.data(), read.norm, pass.gradient(weight),
                                           pass.gradient(bias)});
      if (!input) return;
      world.all_reduce({sums.mutable_data(), static_cast<std::size_t>(sums.shape().count())});
      pass.backend().map(all,
                         behind_splits(NormInputGradient{values, dy.source(), pass.gradient(input),
                                                         sums.data(), read.norm, read.activation}));
    };
  }
  const Plan plan{shape_of_mix(all, options), options, planes, {norm_rows(rows), activation}, rows};
  return attend_to_splits(tape, x, plan, gate, backward);
}

template <Backend B>
Variable stored_split_attention(Tape<B>& tape, const Variable& splits,
                                const SplitAttentionOptions& options, const SplitGate& gate) {
  using Plan = SplitAttentionPlan<AsStored>;
  SplitsBackward<B, AsStored> backward;
  if (tape.tracks(splits)) {
    backward = [input = tape.slot(splits)](Tape<B>& pass, const Plan& plan, const Tensor& dy,
                                           const Tensor& d_mean) {
      pass.backend().map(plan.shape,
                         SplitGradient{dy.source(), plan.split_weights(), d_mean.source(),
                                       pass.gradient(input), plan.inverse_area()});
    };
  }
  const Plan plan{shape_of_mix(splits.shape(), options), options, 1, {}, {}};
  return attend_to_splits(tape, splits, plan, gate, backward);
}

}  // namespace detail

/// ResNeSt's mix of `radix` splits of channels. `gate` maps the mean of their sum, {N, 1, 1, C},
/// to scores {N, 1, 1, radix * C}; a softmax over the splits makes these the weights of the mix.
/// Neither the sum nor the weighted splits are ever stored.
template <Backend B, std::invocable<const Variable&> Gate>
Variable split_attention(Tape<B>& tape, const Variable& splits,
                         const SplitAttentionOptions& options, Gate&& gate) {
  return detail::stored_split_attention(
      tape, splits, options, [&](const Variable& mean, const detail::RadixSoftmax& softmax) {
        return detail::with_softmax(tape.context(), mean, gate(mean), softmax);
      });
}

}  // namespace encoding
