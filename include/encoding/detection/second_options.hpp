#pragma once

#include <array>

#include "encoding/detection/anchors.hpp"
#include "encoding/ops/voxelize.hpp"

namespace encoding {

namespace detail {

/// The strided convolution that ends each stage of the sparse encoder.
inline constexpr std::array<Window3d, 4> second_windows{
    {{}, {}, {.padding = {0, 1, 1}}, {{3, 1, 1}, {2, 1, 1}, {0, 0, 0}}}};

}  // namespace detail

/// The defaults are Det3D's for KITTI's cars.
struct SecondOptions {
  VoxelOptions voxels;
  AnchorOptions anchor;
  float norm_epsilon = 1e-3F;
  float norm_momentum = 0.01F;

  /// The grid after the sparse encoder.
  [[nodiscard]] Extent3d encoded_grid() const {
    constexpr Index least_depth = 25;
    Extent3d grid = voxels.grid();
    detail::require(grid.height % 8 == 0 && grid.width % 8 == 0 && grid.depth >= least_depth,
                    "the range must span a multiple of ", 8 * voxels.side,
                    " along x and y, and at least ",
                    voxels.layer * static_cast<float>(least_depth - voxels.empty_layers),
                    " along z; its grid is ", grid);
    for (const Window3d& window : detail::second_windows) grid = window.output(grid);
    return grid;
  }
  [[nodiscard]] Anchors anchors() const {
    const Extent3d grid = encoded_grid();
    return {voxels.range, {grid.height, grid.width}, anchor};
  }
};

}  // namespace encoding
