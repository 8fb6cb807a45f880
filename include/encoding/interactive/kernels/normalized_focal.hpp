#pragma once

#include <cmath>
#include <cstdint>

#include "encoding/core/view.hpp"

namespace encoding::detail {

inline constexpr float focal_epsilon = 1e-12F;

/// Sums, for each image, the focal weights, the weighted losses and the labelled pixels. It keeps
/// each weighted loss's slope. The launch has one channel.
struct NormalizedFocalTerms {
  Source logits;
  const std::int32_t* labels;
  float alpha;
  float* slopes;

  template <int W>
  ENCODING_KERNEL Terms<W, 3> operator()(Site<W> at) const {
    const std::int32_t label = labels[at.row];
    if (label < 0) {
      slopes[at.row] = 0;
      return {{0, 0, 0}};
    }
    const float sign = label > 0 ? 1 : -1;
    const float balance = label > 0 ? alpha : 1 - alpha;
    const float margin = sign * logits.load<1>(at.row, 0)[0];
    const float odds = expf(-fabsf(margin));
    const float right = (margin > 0 ? 1 : odds) / (1 + odds);
    const float wrong = (margin > 0 ? odds : 1) / (1 + odds);
    const float surprise = margin > 0 ? log1pf(odds) : -logf(right + focal_epsilon);
    const float weight = wrong * wrong;
    slopes[at.row] =
        -sign * balance * weight * right * (2 * surprise + wrong / (right + focal_epsilon));
    return {{weight, balance * weight * surprise, 1}};
  }
};

/// Each image's factor, which makes its weights average 1, and its row for a `GlobalMean`.
struct NormalizedFocalImages {
  const float* sums;
  float* factors;
  float* losses_and_weights;

  ENCODING_KERNEL void operator()(Index image) const {
    const float* const own = sums + 3 * image;
    factors[image] = own[2] > 0 ? 1 / (own[0] + focal_epsilon) : 0;
    losses_and_weights[2 * image] = own[1] * factors[image];
    losses_and_weights[2 * image + 1] = 1;
  }
};

struct NormalizedFocalGradient {
  const float* slopes;
  const float* factors;
  const float* totals;
  const float* d_loss;
  Sink gradient;

  ENCODING_KERNEL void operator()(Site<1> at) const {
    gradient.store(at, Pack<1>(slopes[at.row] * factors[at.image] * (*d_loss / totals[1])));
  }
};

}  // namespace encoding::detail
