#pragma once

#include "encoding/kernels/elementwise.hpp"

namespace encoding::detail {

/// Weight decay, momentum and the update in one pass. The rate and the loss are read from the back
/// end's memory, so the host need not wait for the loss to skip a non-finite step.
struct SgdUpdate {
  Source gradient;
  WeightSinks weight;
  Sink velocity;
  const float* rate;
  const float* loss;
  float rate_factor;
  float momentum;
  float weight_decay;

  [[nodiscard]] static int streams() { return 5; }
  template <int W>
  ENCODING_KERNEL void operator()(Site<W> at) const {
    if (!is_finite(*loss)) return;
    const Pack<W> value = weight.source().load(at);
    const Pack<W> speed =
        velocity.source().load(at) * momentum + gradient.load(at) + value * weight_decay;
    velocity.store(at, speed);
    weight.store(at, value - speed * (*rate * rate_factor));
  }
};

}  // namespace encoding::detail
