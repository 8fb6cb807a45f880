#pragma once

#include <cmath>

#include "encoding/core/activation.hpp"
#include "encoding/core/shape.hpp"
#include "encoding/core/view.hpp"

namespace encoding::detail {

/// Two vectors of channels for each image, as `sum_rows` writes two terms.
template <class T>
struct ImagePairs {
  T* data;
  Index channels;

  [[nodiscard]] ENCODING_KERNEL T* first(Index image) const { return data + 2 * image * channels; }
  [[nodiscard]] ENCODING_KERNEL T* second(Index image) const { return first(image) + channels; }
};

struct GroupLayout {
  Shape shape;
  Index group_channels;

  /// `group` counts the groups of all images.
  [[nodiscard]] ENCODING_KERNEL Index image(Index group) const {
    return group * group_channels / shape.channels;
  }
  [[nodiscard]] ENCODING_KERNEL Index first_channel(Index group) const {
    return group * group_channels % shape.channels;
  }
  /// Moments are of distances from this pixel, so that a large mean does not cancel the variance.
  [[nodiscard]] ENCODING_KERNEL Index pivot_row(Index of_image) const {
    return shape.row(of_image, shape.height / 2, shape.width / 2);
  }
};

struct GroupMoments {
  Source x;
  GroupLayout layout;

  [[nodiscard]] static int streams() { return 1; }
  template <int W>
  ENCODING_KERNEL Terms<W, 2> operator()(Site<W> at) const {
    const Pack<W> distance = x.load(at) - x.load(at, layout.pivot_row(at.image));
    return {{distance, distance * distance}};
  }
};

/// Replaces the moments of a group's channels by the group's mean and inverse deviation.
struct GroupStatistics {
  Source x;
  ImagePairs<float> pairs;
  GroupLayout layout;
  float epsilon;

  ENCODING_KERNEL void operator()(Index group) const {
    const Index image = layout.image(group);
    const Index first = layout.first_channel(group);
    const auto area = static_cast<double>(layout.shape.size().area());
    double mean = 0;
    double squares = 0;
    for (Index i = 0; i < layout.group_channels; ++i) {
      const double offset = pairs.first(image)[first + i] / area;
      const double gap = x.load<1>(layout.pivot_row(image), first + i)[0] + offset - mean;
      const double share = 1 / static_cast<double>(i + 1);
      squares += max_of(pairs.second(image)[first + i] / area - offset * offset, 0.0) +
                 gap * gap * (1 - share);
      mean += gap * share;
    }
    const double variance = squares / static_cast<double>(layout.group_channels);
    for (Index c = first; c < first + layout.group_channels; ++c) {
      pairs.first(image)[c] = static_cast<float>(mean);
      pairs.second(image)[c] = static_cast<float>(1 / ::sqrt(variance + epsilon));
    }
  }
};

/// The input with mean 0 and variance 1 in each group.
struct Standardized {
  Source x;
  ImagePairs<const float> statistics;

  template <int W>
  [[nodiscard]] ENCODING_KERNEL Pack<W> load(Site<W> at) const {
    return (x.load(at) - at.load(statistics.first(at.image))) * inverse_deviation(at);
  }
  template <int W>
  [[nodiscard]] ENCODING_KERNEL Pack<W> inverse_deviation(Site<W> at) const {
    return at.load(statistics.second(at.image));
  }
};

template <ActivationFunction A>
struct GroupNormAddActivate {
  Standardized x;
  const float* weight;
  const float* bias;
  Source residual;  // optional
  Sink y;
  A activation;

  [[nodiscard]] int streams() const { return residual ? 3 : 2; }
  template <int W>
  ENCODING_KERNEL void operator()(Site<W> at) const {
    Pack<W> value = x.load(at) * at.load(weight) + at.load(bias);
    if (residual) value += residual.load(at);
    y.store(at, activation(value));
  }
};

/// Takes the gradient back through the activation, in place, and sums it and its product with x.
template <ActivationFunction A>
struct GroupGradientSums {
  Standardized x;
  const float* weight;
  const float* bias;
  Source residual;  // optional
  Sink gradient;
  A activation;

  [[nodiscard]] int streams() const {
    return (is_identity(activation) ? 2 : 3) + (residual ? 1 : 0);
  }
  template <int W>
  ENCODING_KERNEL Terms<W, 2> operator()(Site<W> at) const {
    Pack<W> value = gradient.source().load(at);
    if (!is_identity(activation)) {
      Pack<W> input = x.load(at) * at.load(weight) + at.load(bias);
      if (residual) input += residual.load(at);
      value = activation.backward(input, value);
      gradient.store(at, value);
    }
    return {{value, value * x.load(at)}};
  }
};

/// Replaces the sums of a group's channels by their weighted means over the group.
struct GroupGradientMeans {
  ImagePairs<float> sums;
  const float* weight;
  GroupLayout layout;

  ENCODING_KERNEL void operator()(Index group) const {
    const Index first = layout.first_channel(group);
    const Index end = first + layout.group_channels;
    const auto count = static_cast<float>(layout.shape.size().area() * layout.group_channels);
    for (Index term = 0; term < 2; ++term) {
      float* const own = sums.first(layout.image(group)) + term * sums.channels;
      float total = 0;
      for (Index c = first; c < end; ++c) total += weight[c] * own[c];
      for (Index c = first; c < end; ++c) own[c] = total / count;
    }
  }
};

struct GroupInputGradient {
  Standardized x;
  Source dy;
  const float* weight;
  ImagePairs<const float> means;
  Sink dx;

  [[nodiscard]] static int streams() { return 3; }
  template <int W>
  ENCODING_KERNEL void operator()(Site<W> at) const {
    const Pack<W> through_statistics =
        at.load(means.first(at.image)) + x.load(at) * at.load(means.second(at.image));
    dx.store(at, (dy.load(at) * at.load(weight) - through_statistics) * x.inverse_deviation(at));
  }
};

}  // namespace encoding::detail
