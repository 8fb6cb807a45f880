#pragma once

#include <cmath>

#include "encoding/kernels/elementwise.hpp"

namespace encoding::detail {

/// Counts an update, and gives the two factors that undo the moments' start at zero.
struct AdamWAdvance {
  float* updates;
  float* corrections;
  const float* loss;
  float beta1;
  float beta2;

  ENCODING_KERNEL void operator()(Index /*index*/) const {
    if (!is_finite(*loss)) return;
    *updates += 1;
    corrections[0] = -1 / expm1f(*updates * logf(beta1));
    corrections[1] = -1 / expm1f(*updates * logf(beta2));
  }
};

struct AdamWUpdate {
  Source gradient;
  WeightSinks weight;
  Sink mean;
  Sink square;
  const float* rate;
  const float* loss;
  const float* corrections;
  float rate_factor;
  float beta1;
  float beta2;
  float epsilon;
  float weight_decay;

  [[nodiscard]] static int streams() { return 7; }
  template <int W>
  ENCODING_KERNEL void operator()(Site<W> at) const {
    if (!is_finite(*loss)) return;
    const Pack<W> slope = gradient.load(at);
    const Pack<W> first = mean.source().load(at) * beta1 + slope * (1 - beta1);
    const Pack<W> second = square.source().load(at) * beta2 + slope * slope * (1 - beta2);
    mean.store(at, first);
    square.store(at, second);
    const float own_rate = *rate * rate_factor;
    weight.store(
        at, weight.source().load(at) * (1 - own_rate * weight_decay) -
                first * (own_rate * corrections[0]) / (sqrt(second * corrections[1]) + epsilon));
  }
};

}  // namespace encoding::detail
