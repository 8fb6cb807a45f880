#pragma once

#include "encoding/core/sparse_convolution.hpp"
#include "encoding/core/view.hpp"

namespace encoding::detail {

/// Lays the inputs of each output's taps side by side, with zeros for those that are inactive. The
/// launch is {1, outputs from `first`, taps, channels}, and may pass the last output.
struct GatherTaps {
  SparseConvolution convolution;
  Index first;
  Source x;
  Sink gathered;

  [[nodiscard]] static int streams() { return 1; }
  template <int W>
  ENCODING_KERNEL void operator()(Site<W> at) const {
    const Index row = first + at.y;
    const Index source = row < convolution.rows ? convolution.source(at.x, row) : -1;
    gathered.store(at, source >= 0 ? x.load(at, source) : Pack<W>(0));
  }
};

/// Where a channel of an active site lies in a map whose channels hold the z axis.
struct BirdsEyeLayout {
  const VoxelIndex* sites;
  Extent3d grid;

  [[nodiscard]] ENCODING_KERNEL Index row(Site<1> at) const {
    return (sites[at.row].frame * grid.height + sites[at.row].y) * grid.width + sites[at.row].x;
  }
  [[nodiscard]] ENCODING_KERNEL Index channel(Site<1> at) const {
    return at.channel * grid.depth + sites[at.row].z;
  }
};

struct ScatterSites {
  BirdsEyeLayout layout;
  Source sparse;
  Sink dense;

  ENCODING_KERNEL void operator()(Site<1> at) const {
    dense.store(layout.row(at), layout.channel(at), sparse.load(at));
  }
};

struct GatherSites {
  BirdsEyeLayout layout;
  Source dense;
  Sink sparse;

  ENCODING_KERNEL void operator()(Site<1> at) const {
    sparse.store(at, dense.load<1>(layout.row(at), layout.channel(at)));
  }
};

}  // namespace encoding::detail
