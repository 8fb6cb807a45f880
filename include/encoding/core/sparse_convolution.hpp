#pragma once

#include <compare>
#include <cstdint>
#include <ostream>

#include "encoding/core/portable.hpp"

namespace encoding {

/// A number for each axis of a grid of voxels: z, y and x.
struct Extent3d {
  Index depth = 1;
  Index height = 1;
  Index width = 1;

  [[nodiscard]] ENCODING_KERNEL constexpr Index volume() const { return depth * height * width; }
  friend constexpr bool operator==(const Extent3d&, const Extent3d&) = default;
};

inline std::ostream& operator<<(std::ostream& stream, const Extent3d& extent) {
  return stream << "[D " << extent.depth << ", H " << extent.height << ", W " << extent.width
                << ']';
}

/// A site in a batch of grids.
struct VoxelIndex {
  std::int32_t frame = 0;
  std::int32_t z = 0;
  std::int32_t y = 0;
  std::int32_t x = 0;

  // nvcc declares the implied ==, but does not define it.
  friend constexpr bool operator==(const VoxelIndex&, const VoxelIndex&) = default;
  friend constexpr auto operator<=>(const VoxelIndex&, const VoxelIndex&) = default;
};

/// Along each axis, tap k of output o reads input o * stride - padding + k.
struct Window3d {
  Extent3d kernel{3, 3, 3};
  Extent3d stride{2, 2, 2};
  Extent3d padding{1, 1, 1};

  [[nodiscard]] constexpr Extent3d output(Extent3d input) const {
    return {(input.depth + 2 * padding.depth - kernel.depth) / stride.depth + 1,
            (input.height + 2 * padding.height - kernel.height) / stride.height + 1,
            (input.width + 2 * padding.width - kernel.width) / stride.width + 1};
  }
};

/// A sparse convolution, as a back end may offer it: y[row] is the sum over the taps of
/// x[source(tap, row)] times that tap's weights, an `in` x `out` matrix. All is dense fp32.
struct SparseConvolution {
  const std::int32_t* sources{};
  Index tap_stride{};  ///< negative to read a table's taps backwards
  Index taps{};
  Index rows{};
  Index in{};
  Index out{};

  /// The input site that a filter tap reads for an output row; -1 if no site is active there.
  [[nodiscard]] ENCODING_KERNEL Index source(Index tap, Index row) const {
    return sources[tap * tap_stride + row];
  }
};

}  // namespace encoding
