#pragma once

#include <cmath>

#include "encoding/core/activation.hpp"
#include "encoding/core/stages.hpp"

namespace encoding::detail {

/// One rank's moments, as `rows` vectors of `channels`. Sums are of distances from a pivot, a
/// value of the data itself, so a large mean does not cancel the variance.
template <class T>
struct MomentRows {
  static constexpr Index rows = 4;
  T* data;
  Index channels;

  [[nodiscard]] ENCODING_KERNEL T* sum() const { return data; }
  [[nodiscard]] ENCODING_KERNEL T* sum_of_squares() const { return data + channels; }
  [[nodiscard]] ENCODING_KERNEL T* pivot() const { return data + 2 * channels; }
  [[nodiscard]] ENCODING_KERNEL T* count() const { return data + 3 * channels; }
};

/// What both passes need of each channel: y = (x - mean) * scale + bias.
template <class T>
struct NormRows {
  static constexpr Index rows = 5;
  T* data;
  Index channels;

  [[nodiscard]] ENCODING_KERNEL T* mean() const { return data; }
  [[nodiscard]] ENCODING_KERNEL T* scale() const { return data + channels; }
  [[nodiscard]] ENCODING_KERNEL T* bias() const { return data + 2 * channels; }
  [[nodiscard]] ENCODING_KERNEL T* inverse_deviation() const { return data + 3 * channels; }
  /// One over the number of values in each channel's statistics. It is 0 for running statistics,
  /// which do not depend on the input.
  [[nodiscard]] ENCODING_KERNEL T* inverse_count() const { return data + 4 * channels; }

  ENCODING_KERNEL void set(Index channel, double mean_value, double variance, double epsilon,
                           float weight, float bias_value, double inverse_count_value) const {
    const double inverse = 1 / ::sqrt(variance + epsilon);
    mean()[channel] = static_cast<float>(mean_value);
    scale()[channel] = static_cast<float>(weight * inverse);
    bias()[channel] = bias_value;
    inverse_deviation()[channel] = static_cast<float>(inverse);
    inverse_count()[channel] = static_cast<float>(inverse_count_value);
  }
};

/// The norm of a site's channels.
template <int W>
struct ChannelNorm {
  Pack<W> mean;
  Pack<W> scale;
  Pack<W> bias;

  ENCODING_KERNEL ChannelNorm(const NormRows<const float>& norm, Site<W> at)
      : mean(at.load(norm.mean())), scale(at.load(norm.scale())), bias(at.load(norm.bias())) {}

  ENCODING_KERNEL Pack<W> operator()(Pack<W> x) const { return (x - mean) * scale + bias; }
};

/// Sums each channel's values and their squares, about a shift. The launch must write the two sums
/// to `moments.data`.
struct NormMoments {
  Source x;
  MomentRows<float> moments;
  Index pivot_row;
  float count;

  [[nodiscard]] static int streams() { return 1; }
  ENCODING_KERNEL Source& planar_view() { return x; }
  [[nodiscard]] ENCODING_KERNEL Inputs<1> inputs() const { return {{x}}; }
  template <int W>
  [[nodiscard]] ENCODING_KERNEL Pack<W> constants(Site<W> at) const {
    return x.load(at, pivot_row);
  }
  template <int W>
  [[nodiscard]] ENCODING_KERNEL Terms<W, 2> apply(Site<W> at, Pack<W> pivot,
                                                  const Terms<W, 1>& in) const {
    if (at.row == pivot_row) {
      at.store(moments.pivot(), pivot);
      at.store(moments.count(), count);
    }
    const Pack<W> distance = in.values[0] - pivot;
    return {{distance, distance * distance}};
  }
  template <int W>
  ENCODING_KERNEL Terms<W, 2> operator()(Site<W> at) const {
    return run_stages(*this, at);
  }
};

/// Joins the ranks' moments by Chan's formula, each with the weight of its count.
struct NormFromMoments {
  const float* gathered;
  int ranks;
  const float* weight;
  const float* bias;
  float* running_mean;
  float* running_variance;
  NormRows<float> norm;
  float epsilon;
  float momentum;

  ENCODING_KERNEL void operator()(Index channel) const {
    double count = 0;
    double mean = 0;
    double squares = 0;
    for (int rank = 0; rank < ranks; ++rank) {
      const MomentRows<const float> own{gathered + rank * MomentRows<float>::rows * norm.channels,
                                        norm.channels};
      const double own_count = own.count()[channel];
      if (own_count == 0) continue;
      const double offset = own.sum()[channel] / own_count;
      const double own_squares = own.sum_of_squares()[channel] - offset * offset * own_count;
      const double gap = own.pivot()[channel] + offset - mean;
      const double share = own_count / (count + own_count);
      squares += max_of(own_squares, 0.0) + gap * gap * count * share;
      mean += gap * share;
      count += own_count;
    }
    const double inverse_count = 1 / max_of(count, 1.0);
    norm.set(channel, mean, squares * inverse_count, epsilon, weight[channel], bias[channel],
             inverse_count);
    // A step that is skipped for its NaN must not spoil the running statistics of every rank.
    const auto moments = static_cast<float>(mean + squares / max_of(count - 1, 1.0));
    if (count < 2 || !is_finite(moments)) return;
    running_mean[channel] += momentum * static_cast<float>(mean - running_mean[channel]);
    running_variance[channel] +=
        momentum * static_cast<float>(squares / (count - 1) - running_variance[channel]);
  }
};

struct NormFromRunning {
  const float* weight;
  const float* bias;
  const float* running_mean;
  const float* running_variance;
  NormRows<float> norm;
  float epsilon;

  ENCODING_KERNEL void operator()(Index channel) const {
    norm.set(channel, running_mean[channel], running_variance[channel], epsilon, weight[channel],
             bias[channel], 0);
  }
};

template <ActivationFunction A>
struct NormAddActivate {
  Source x;
  Source residual;  // optional
  Sink y;
  NormRows<const float> norm;
  A activation;

  [[nodiscard]] int streams() const { return residual ? 3 : 2; }
  ENCODING_KERNEL Sink& planar_view() { return y; }
  [[nodiscard]] ENCODING_KERNEL Inputs<2> inputs() const { return {{x, residual}}; }
  template <int W>
  [[nodiscard]] ENCODING_KERNEL ChannelNorm<W> constants(Site<W> at) const {
    return {norm, at};
  }
  template <int W>
  ENCODING_KERNEL void apply(Site<W> at, const ChannelNorm<W>& normalize,
                             const Terms<W, 2>& in) const {
    const auto& [value, added] = in.values;
    y.store(at, activation(normalize(value) + added));
  }
  template <int W>
  ENCODING_KERNEL void operator()(Site<W> at) const {
    run_stages(*this, at);
  }
};

/// Sums the gradient before the activation, and its product with the centred input. That gradient
/// is kept in `masked` where a residual needs it, or where a curve would be costly in the second
/// pass.
template <ActivationFunction A>
struct NormGradientSums {
  static constexpr bool many_constants = Curve<A>;  // A curve needs the registers too.

  Source x;
  Source dy;
  Source y;  // only after a residual: the output, whose sign a slope needs, or for a curve the
             // residual
  Sink masked;
  NormRows<const float> norm;
  A activation;

  [[nodiscard]] int streams() const { return y ? 4 : 2; }
  ENCODING_KERNEL Source& planar_view() { return dy; }
  [[nodiscard]] ENCODING_KERNEL Inputs<3> inputs() const { return {{x, dy, y}}; }
  template <int W>
  [[nodiscard]] ENCODING_KERNEL ChannelNorm<W> constants(Site<W> at) const {
    return {norm, at};
  }
  template <int W>
  [[nodiscard]] ENCODING_KERNEL Terms<W, 2> apply(Site<W> at, const ChannelNorm<W>& normalize,
                                                  const Terms<W, 3>& in) const {
    const auto& [value, d_output, output] = in.values;
    const Pack<W> input = Curve<A> ? normalize(value) + output : (y ? output : normalize(value));
    const Pack<W> gradient = activation.backward(input, d_output);
    if (Curve<A> || y) masked.store(at, gradient);
    return {{gradient, gradient * (value - normalize.mean)}};
  }
  template <int W>
  ENCODING_KERNEL Terms<W, 2> operator()(Site<W> at) const {
    return run_stages(*this, at);
  }
};

struct NormParameterGradients {
  const float* sums;
  NormRows<const float> norm;
  Sink weight;  // optional
  Sink bias;    // optional

  ENCODING_KERNEL void operator()(Index channel) const {
    const Site<1> at{.channel = channel};
    if (bias) bias.store(at, at.load(sums));
    if (weight) weight.store(at, at.load(sums + norm.channels) * at.load(norm.inverse_deviation()));
  }
};

struct NormInputGradient {
  template <int W>
  struct Constants {
    ChannelNorm<W> normalize;
    Pack<W> through_mean;
    Pack<W> through_variance;
  };

  Source x;
  Source dy;
  Sink dx;
  const float* sums;  // over all ranks
  NormRows<const float> norm;
  Activation activation;

  [[nodiscard]] static int streams() { return 3; }
  ENCODING_KERNEL Source& planar_view() { return dy; }
  [[nodiscard]] ENCODING_KERNEL Inputs<2> inputs() const { return {{x, dy}}; }
  template <int W>
  [[nodiscard]] ENCODING_KERNEL Constants<W> constants(Site<W> at) const {
    const Pack<W> inverse = at.load(norm.inverse_deviation());
    const Pack<W> share = at.load(norm.inverse_count());
    return {{norm, at},
            at.load(sums) * share,
            inverse * inverse * at.load(sums + norm.channels) * share};
  }
  template <int W>
  [[nodiscard]] ENCODING_KERNEL Pack<W> of(const Constants<W>& channel, Pack<W> value,
                                           Pack<W> d_output) const {
    const Pack<W> gradient = activation.backward(channel.normalize(value), d_output);
    const Pack<W> through_statistics =
        channel.through_mean + (value - channel.normalize.mean) * channel.through_variance;
    return channel.normalize.scale * (gradient - through_statistics);
  }
  template <int W>
  ENCODING_KERNEL void apply(Site<W> at, const Constants<W>& channel, const Terms<W, 2>& in) const {
    dx.store(at, of(channel, in.values[0], in.values[1]));
  }
  template <int W>
  ENCODING_KERNEL void operator()(Site<W> at) const {
    run_stages(*this, at);
  }
};

/// Gives a convolution the weights and bias that include the norm after it. An image of the launch
/// is an output channel.
struct FoldNorm {
  Source weight;
  const float* bias;  // optional
  NormRows<const float> norm;
  Sink folded_weight;
  float* folded_bias;

  template <int W>
  ENCODING_KERNEL void operator()(Site<W> at) const {
    const Index out = at.image;
    const float scale = norm.scale()[out];
    folded_weight.store(at, weight.load(at) * scale);
    if (at.y == 0 && at.x == 0 && at.channel == 0) {
      const float own_bias = bias != nullptr ? bias[out] : 0;
      folded_bias[out] = (own_bias - norm.mean()[out]) * scale + norm.bias()[out];
    }
  }
};

}  // namespace encoding::detail
