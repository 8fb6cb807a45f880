#pragma once

// Launches cover the C channels of the output. Split r of the input is channels [r C, (r + 1) C).
// The usual two splits are staged; any further ones are read in a loop.

#include <cmath>
#include <utility>

#include "encoding/core/stages.hpp"
#include "encoding/kernels/batch_norm.hpp"
#include "encoding/kernels/planes.hpp"

namespace encoding::detail {

/// Reads the splits as they are stored.
struct AsStored {
  static constexpr bool many_constants = false;
  template <int W>
  struct Reader {
    ENCODING_KERNEL Pack<W> operator()(Pack<W> x) const { return x; }
  };

  template <int W>
  [[nodiscard]] ENCODING_KERNEL Reader<W> reader(Site<W> /*at*/) const {
    return {};
  }
};

/// Reads the splits through a batch norm and an activation, whose result is then never stored.
struct Normalized {
  static constexpr bool many_constants = true;
  template <int W>
  struct Reader {
    ChannelNorm<W> normalize;
    Activation activation;

    ENCODING_KERNEL Pack<W> operator()(Pack<W> x) const { return activation(normalize(x)); }
  };

  NormRows<const float> norm;
  Activation activation;

  template <int W>
  [[nodiscard]] ENCODING_KERNEL Reader<W> reader(Site<W> at) const {
    return {{norm, at}, activation};
  }
};

/// The splits from `start` on. With `Normalized` there are at least two in all.
template <class Read>
struct Splits {
  template <int W>
  using Reader = typename Read::template Reader<W>;
  template <int W>
  struct Readers {
    Reader<W> first;
    Reader<W> second;
  };

  Source first;
  Source second;  // absent if `first` is the last
  Index start;
  Index radix;
  Index channels;
  Index gap;  // elements from one split to the next
  Read read;

  template <int W>
  [[nodiscard]] ENCODING_KERNEL Reader<W> reader(Site<W> at, Index r) const {
    at.channel += min_of(start + r, radix - 1) * channels;
    return read.reader(at);
  }
  template <int W>
  [[nodiscard]] ENCODING_KERNEL Readers<W> readers(Site<W> at) const {
    return {reader(at, 0), reader(at, 1)};
  }
  template <int W>
  [[nodiscard]] ENCODING_KERNEL Pack<W> load(Site<W> at, Index r) const {
    return reader(at, r)(first.load<W>(at.row, r * gap + at.channel));
  }
};

/// The weight of each split, for each image and channel.
struct SplitWeights {
  const float* data;
  Index radix;
  Index channels;

  /// The weight of split `r`; 0 if there is no such split.
  template <int W>
  [[nodiscard]] ENCODING_KERNEL Pack<W> load(Site<W> at, Index r) const {
    return r < radix ? at.load(data + (at.image * radix + r) * channels) : 0;
  }
};

template <class Read>
struct SplitMean {
  static constexpr bool many_constants = Read::many_constants;
  template <int W>
  using Readers = typename Splits<Read>::template Readers<W>;

  Splits<Read> splits;
  float inverse_area;

  [[nodiscard]] int streams() const { return static_cast<int>(splits.radix); }
  [[nodiscard]] ENCODING_KERNEL Inputs<2> inputs() const { return {{splits.first, splits.second}}; }
  template <int W>
  [[nodiscard]] ENCODING_KERNEL Readers<W> constants(Site<W> at) const {
    return splits.readers(at);
  }
  template <int W>
  [[nodiscard]] ENCODING_KERNEL Terms<W, 1> apply(Site<W> at, const Readers<W>& read,
                                                  const Terms<W, 2>& in) const {
    Pack<W> sum = read.first(in.values[0]) + read.second(in.values[1]);
    for (Index r = 2; r < splits.radix; ++r) sum += splits.load(at, r);
    return {{sum * inverse_area}};
  }
  template <int W>
  ENCODING_KERNEL Terms<W, 1> operator()(Site<W> at) const {
    return run_stages(*this, at);
  }
};

/// Scores come ordered by group, radix and channel; weights are ordered as the splits are.
struct RadixLayout {
  Index radix;
  Index channels;
  Index group_channels;

  /// `i` counts the images' channels.
  [[nodiscard]] ENCODING_KERNEL Index score(Index i, Index r) const {
    return (i / group_channels * radix + r) * group_channels + i % group_channels;
  }
  [[nodiscard]] ENCODING_KERNEL Index weight(Index i, Index r) const {
    return (i / channels * radix + r) * channels + i % channels;
  }
};

/// A softmax over the splits, or a sigmoid for one split.
struct RadixSoftmax {
  const float* scores;
  float* weights;
  RadixLayout layout;

  ENCODING_KERNEL void operator()(Index i) const {
    if (layout.radix == 1) {
      weights[i] = 1 / (1 + expf(-scores[i]));
      return;
    }
    float top = scores[layout.score(i, 0)];
    for (Index r = 1; r < layout.radix; ++r) top = max_of(top, scores[layout.score(i, r)]);
    float total = 0;
    for (Index r = 0; r < layout.radix; ++r) total += expf(scores[layout.score(i, r)] - top);
    for (Index r = 0; r < layout.radix; ++r) {
      weights[layout.weight(i, r)] = expf(scores[layout.score(i, r)] - top) / total;
    }
  }
};

struct RadixSoftmaxBackward {
  const float* weights;
  const float* d_weights;  // ordered by pair of splits, image, split and channel
  float* d_scores;
  RadixLayout layout;
  Index count;  // of the launch

  [[nodiscard]] ENCODING_KERNEL float d_weight(Index i, Index r) const {
    const Index channels = layout.channels;
    return d_weights[r / 2 * 2 * count + (i / channels * 2 + r % 2) * channels + i % channels];
  }
  ENCODING_KERNEL void operator()(Index i) const {
    float expected = 0;  // with one split this gives the sigmoid's derivative too
    for (Index r = 0; r < layout.radix; ++r) {
      expected += weights[layout.weight(i, r)] * d_weight(i, r);
    }
    for (Index r = 0; r < layout.radix; ++r) {
      d_scores[layout.score(i, r)] = weights[layout.weight(i, r)] * (d_weight(i, r) - expected);
    }
  }
};

template <class Read>
struct SplitMix {
  static constexpr bool many_constants = Read::many_constants;
  template <int W>
  struct Constants {
    typename Splits<Read>::template Readers<W> read;
    Pack<W> first_weight;
    Pack<W> second_weight;
  };

  Splits<Read> splits;
  SplitWeights weights;
  Sink y;

  [[nodiscard]] int streams() const { return static_cast<int>(splits.radix) + 1; }
  [[nodiscard]] ENCODING_KERNEL Inputs<2> inputs() const { return {{splits.first, splits.second}}; }
  template <int W>
  [[nodiscard]] ENCODING_KERNEL Constants<W> constants(Site<W> at) const {
    return {splits.readers(at), weights.load(at, 0), weights.load(at, 1)};
  }
  template <int W>
  ENCODING_KERNEL void apply(Site<W> at, const Constants<W>& channel, const Terms<W, 2>& in) const {
    Pack<W> sum = channel.read.first(in.values[0]) * channel.first_weight +
                  channel.read.second(in.values[1]) * channel.second_weight;
    for (Index r = 2; r < splits.radix; ++r) sum += splits.load(at, r) * weights.load(at, r);
    y.store(at, sum);
  }
  template <int W>
  ENCODING_KERNEL void operator()(Site<W> at) const {
    run_stages(*this, at);
  }
};

/// Launched for each pair of splits. Its sums are their weights' gradients, by image.
template <class Read>
struct SplitWeightGradient {
  static constexpr bool many_constants = Read::many_constants;
  template <int W>
  using Readers = typename Splits<Read>::template Readers<W>;

  Splits<Read> pair;
  Source dy;

  [[nodiscard]] int streams() const { return pair.second ? 3 : 2; }
  [[nodiscard]] ENCODING_KERNEL Inputs<3> inputs() const { return {{pair.first, pair.second, dy}}; }
  template <int W>
  [[nodiscard]] ENCODING_KERNEL Readers<W> constants(Site<W> at) const {
    return pair.readers(at);
  }
  template <int W>
  [[nodiscard]] ENCODING_KERNEL static Terms<W, 2> apply(Site<W> /*at*/, const Readers<W>& read,
                                                         const Terms<W, 3>& in) {
    return {{read.first(in.values[0]) * in.values[2], read.second(in.values[1]) * in.values[2]}};
  }
  template <int W>
  ENCODING_KERNEL Terms<W, 2> operator()(Site<W> at) const {
    return run_stages(*this, at);
  }
};

/// The gradient of the splits. They reach the output through the weighted mix and through the mean,
/// and both paths are summed in one write.
struct SplitGradient {
  Source dy;
  SplitWeights weights;
  Source d_mean;
  Sink d_splits;
  float inverse_area;

  [[nodiscard]] int streams() const { return static_cast<int>(weights.radix) + 1; }
  [[nodiscard]] ENCODING_KERNEL Inputs<1> inputs() const { return {{dy}}; }
  template <int W>
  [[nodiscard]] ENCODING_KERNEL Terms<W, 3> constants(Site<W> at) const {
    return {{weights.load(at, 0), weights.load(at, 1), d_mean.load(at, at.image) * inverse_area}};
  }
  template <int W>
  ENCODING_KERNEL void apply(Site<W> at, const Terms<W, 3>& channel, const Terms<W, 1>& in) const {
    const auto store = [&](Index r, Pack<W> weight) {
      d_splits.store(at.row, r * weights.channels + at.channel,
                     in.values[0] * weight + channel.values[2]);
    };
    store(0, channel.values[0]);
    if (weights.radix > 1) store(1, channel.values[1]);
    for (Index r = 2; r < weights.radix; ++r) store(r, weights.load(at, r));
  }
  template <int W>
  ENCODING_KERNEL void operator()(Site<W> at) const {
    run_stages(*this, at);
  }
};

/// A backward kernel of the norm before split attention, launched over all splits' channels. Its
/// `dy` is the gradient of the mix, from which this makes the splits' own as `SplitGradient` would.
template <StagedKernel K>
struct NormBehindSplits {
  static constexpr bool constants_by_image = true;
  static constexpr bool many_constants = true;
  template <int W>
  struct Constants {
    decltype(std::declval<const K>().constants(Site<W>{})) of_norm;
    Pack<W> weight;
    Pack<W> through_mean;
  };

  K kernel;
  Planes stored;  // how the splits and their gradient lie
  SplitWeights weights;
  Source d_mean;
  float inverse_area;

  [[nodiscard]] int streams() const { return kernel.streams(); }
  [[nodiscard]] ENCODING_KERNEL NormBehindSplits at_channel(Index channel) const {
    const Planes repeated{weights.channels, 0};
    NormBehindSplits own = *this;
    own.d_mean = repeated.moved(d_mean, channel);
    own.kernel.dy = repeated.moved(kernel.dy, channel);
    own.kernel.x = stored.moved(kernel.x, channel);
    if constexpr (requires { kernel.dx; }) own.kernel.dx = stored.moved(kernel.dx, channel);
    return own;
  }
  [[nodiscard]] ENCODING_KERNEL auto inputs() const { return kernel.inputs(); }
  template <int W>
  [[nodiscard]] ENCODING_KERNEL Constants<W> constants(Site<W> at) const {
    return {kernel.constants(at), weights.load(at, 0), d_mean.load(at, at.image) * inverse_area};
  }
  template <int W, int Count>
  [[nodiscard]] ENCODING_KERNEL auto apply(Site<W> at, const Constants<W>& channel,
                                           Terms<W, Count> in) const {
    in.values[1] = in.values[1] * channel.weight + channel.through_mean;
    return kernel.apply(at, channel.of_norm, in);
  }
  template <int W>
  ENCODING_KERNEL auto operator()(Site<W> at) const {
    return run_stages(*this, at);
  }
};

}  // namespace encoding::detail
