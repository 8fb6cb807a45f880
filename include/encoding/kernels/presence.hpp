#pragma once

#include <cmath>
#include <cstdint>

#include "encoding/kernels/cross_entropy.hpp"

namespace encoding::detail {

/// Counts the pixels of each class.
struct CountLabels {
  const std::int32_t* labels;

  template <int W>
  ENCODING_KERNEL Terms<W, 1> operator()(Site<W> at) const {
    return {{one_hot<W>(at.channel, labels[at.row])}};
  }
};

/// The binary cross-entropy of one image and class, from the logit so that it never saturates.
struct PresenceCrossEntropy {
  Source logits;
  Source counts;
  const float* class_weights;  // optional
  Index classes;
  float* losses_and_weights;
  float* slopes;

  ENCODING_KERNEL void operator()(Site<1> at) const {
    const Index i = at.row * classes + at.channel;
    const float logit = logits.load(at)[0];
    const float truth = counts.load(at)[0] > 0 ? 1 : 0;
    const float weight = class_weights != nullptr ? class_weights[at.channel] : 1;
    losses_and_weights[2 * i] =
        weight * (max_of(logit, 0.0F) - logit * truth + log1pf(expf(-fabsf(logit))));
    losses_and_weights[2 * i + 1] = 1;
    slopes[i] = weight * (1 / (1 + expf(-logit)) - truth);
  }
};

struct MeanLossGradient {
  Source slopes;
  const float* totals;
  const float* d_loss;
  Sink gradient;

  template <int W>
  ENCODING_KERNEL void operator()(Site<W> at) const {
    gradient.store(at, slopes.load(at) * (*d_loss / totals[1]));
  }
};

}  // namespace encoding::detail
