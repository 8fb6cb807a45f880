#pragma once

// cuDNN copies each group's channels out and back. For two narrow groups, as in ResNeSt, tensor
// cores are done sooner with one dense convolution whose weights are half zeros.

#include "encoding/core/convolution.hpp"
#include "encoding/core/view.hpp"

namespace encoding::detail::gpu {

/// The convolution that cuDNN is given.
inline Convolution with_groups_joined(Convolution convolution, Precision precision) {
  constexpr Index most_channels = 256;
  const Index channels = convolution.input.channels;
  // No pack of channels may straddle the groups.
  if (precision != Precision::fp32 && convolution.groups == 2 && channels % 16 == 0 &&
      channels <= most_channels) {
    convolution.groups = 1;
  }
  return convolution;
}

/// An image of the weights is an output channel.
struct GroupColumns {
  Index inputs;   // of one group
  Index outputs;  // of one group

  explicit GroupColumns(const Convolution& grouped)
      : inputs(grouped.weights().channels), outputs(grouped.out_channels / grouped.groups) {}

  /// Where an output's own inputs start among the dense weights.
  [[nodiscard]] ENCODING_KERNEL Index first(Index output) const {
    return output / outputs * inputs;
  }
};

/// Launched over the dense weights.
struct JoinGroups {
  Source grouped;
  Sink dense;
  GroupColumns columns;

  template <int W>
  ENCODING_KERNEL void operator()(Site<W> at) const {
    const Index channel = at.channel - columns.first(at.image);
    const bool own = channel >= 0 && channel < columns.inputs;
    dense.store(at, own ? grouped.load<W>(at.row, channel) : 0);
  }
};

/// Launched over the grouped weights.
struct PartGroups {
  Source dense;
  Sink grouped;
  GroupColumns columns;

  template <int W>
  ENCODING_KERNEL void operator()(Site<W> at) const {
    grouped.store(at, dense.load<W>(at.row, columns.first(at.image) + at.channel));
  }
};

}  // namespace encoding::detail::gpu
