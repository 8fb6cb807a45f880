#pragma once

// Launches cover the C channels of the output. Split r of the input is channels [r C, (r + 1) C).

#include <cmath>

#include "encoding/core/view.hpp"

namespace encoding::detail {

struct SplitMean {
  Source splits;
  Index radix;
  Index channels;
  float inverse_area;

  [[nodiscard]] int streams() const { return static_cast<int>(radix); }
  template <int W>
  ENCODING_KERNEL Terms<W, 1> operator()(Site<W> at) const {
    Pack<W> sum = 0;
    for (Index r = 0; r < radix; ++r) sum += splits.load<W>(at.row, r * channels + at.channel);
    return {{sum * inverse_area}};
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
    for (Index r = 1; r < layout.radix; ++r) top = greater(top, scores[layout.score(i, r)]);
    float total = 0;
    for (Index r = 0; r < layout.radix; ++r) total += expf(scores[layout.score(i, r)] - top);
    for (Index r = 0; r < layout.radix; ++r) {
      weights[layout.weight(i, r)] = expf(scores[layout.score(i, r)] - top) / total;
    }
  }
};

struct RadixSoftmaxBackward {
  const float* weights;
  const float* d_weights;  // ordered by radix, image and channel
  float* d_scores;
  RadixLayout layout;
  Index count;  // of the launch

  ENCODING_KERNEL void operator()(Index i) const {
    float expected = 0;  // with one split this gives the sigmoid's derivative too
    for (Index r = 0; r < layout.radix; ++r) {
      expected += weights[layout.weight(i, r)] * d_weights[r * count + i];
    }
    for (Index r = 0; r < layout.radix; ++r) {
      d_scores[layout.score(i, r)] =
          weights[layout.weight(i, r)] * (d_weights[r * count + i] - expected);
    }
  }
};

struct SplitMix {
  Source splits;
  const float* weights;
  Sink y;
  Index radix;
  Index channels;

  [[nodiscard]] int streams() const { return static_cast<int>(radix) + 1; }
  template <int W>
  ENCODING_KERNEL void operator()(Site<W> at) const {
    Pack<W> sum = 0;
    for (Index r = 0; r < radix; ++r) {
      sum += splits.load<W>(at.row, r * channels + at.channel) *
             at.load(weights + (at.image * radix + r) * channels);
    }
    y.store(at, sum);
  }
};

/// Launched once for each split. Its sums are that split's weight gradients, by image.
struct SplitWeightGradient {
  Source split;
  Source dy;

  [[nodiscard]] static int streams() { return 2; }
  template <int W>
  ENCODING_KERNEL Terms<W, 1> operator()(Site<W> at) const {
    return {{split.load(at) * dy.load(at)}};
  }
};

/// Both paths to the splits, through the mix and through the mean, in one write.
struct SplitGradient {
  Source dy;
  const float* weights;
  Source d_mean;
  Sink d_splits;
  Index radix;
  Index channels;
  float inverse_area;

  [[nodiscard]] int streams() const { return static_cast<int>(radix) + 1; }
  template <int W>
  ENCODING_KERNEL void operator()(Site<W> at) const {
    const Pack<W> gradient = dy.load(at);
    const Pack<W> through_mean = d_mean.load(at, at.image) * inverse_area;
    for (Index r = 0; r < radix; ++r) {
      const Pack<W> weight = at.load(weights + (at.image * radix + r) * channels);
      d_splits.store(at.row, r * channels + at.channel, gradient * weight + through_mean);
    }
  }
};

}  // namespace encoding::detail
