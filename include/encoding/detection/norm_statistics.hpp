#pragma once

// With Det3D's momentum of 0.01, a batch norm's running statistics trail the weights by hundreds of
// steps. Early in a run they are therefore measured before they are used.

#include <cmath>
#include <span>

#include "encoding/autograd/tape.hpp"
#include "encoding/detection/point_cloud.hpp"
#include "encoding/nn/initialize.hpp"

namespace encoding {

/// The steps until running statistics can be trusted: by then, their first values weigh under
/// 1 in 20,000. A momentum of 0 asks for statistics that never change, and gives 0.
inline Index norm_settling_steps(float momentum) {
  return momentum > 0 ? std::llround(std::fmin(10 / double{momentum}, 1e15)) : 0;
}

/// Makes a network's running statistics the means over some batches. They then depend only on the
/// weights and those batches, and not on what they were. Frozen norms keep theirs.
///
///     for (Index i = 0; i < n; ++i) measure_norm_statistics(context, world, net, scans[i], i);
///
/// `earlier` counts the batches before this one. All ranks call it together.
template <Backend B, Visitable Net>
void measure_norm_statistics(Context<B>& context, CommunicatorRef world, Net& net,
                             std::span<const PointCloud> scans, Index earlier) {
  if (earlier == 0) {
    // A share of 1 alone would leave the rounding error of the old values behind.
    Parameters statistics;
    bool learns = false;
    for (const NamedParameter& entry : parameters_of(net)) {
      // A norm visits its weight before its statistics, so the weight's flag is known by then.
      if (entry.parameter.role() == Role::norm) learns = entry.parameter.trainable();
      if (entry.parameter.role() == Role::statistic && learns) statistics.push_back(entry);
    }
    reset_parameters(context, statistics);
  }
  const float share = 1 / static_cast<float>(earlier + 1);
  Tape tape(context, world, {.dropout = false, .gradients = false, .norm_momentum = share});
  net(tape, scans);
}

}  // namespace encoding
