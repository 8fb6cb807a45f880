#pragma once

#include <algorithm>
#include <array>

#include "encoding/detection/anchors.hpp"
#include "encoding/detection/ops/voxelize.hpp"

namespace encoding {

namespace detail {

/// The strided convolution that ends each stage of the sparse encoder.
inline constexpr std::array<Window3d, 4> second_windows{
    {{}, {}, {.padding = {0, 1, 1}}, {{3, 1, 1}, {2, 1, 1}, {0, 0, 0}}}};

}  // namespace detail

/// The sizes of a SECOND network. The defaults are Det3D's for KITTI's cars.
struct SecondOptions {
  VoxelOptions voxels{};
  AnchorOptions anchor{};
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

  /// For a trained network. Its voxels are counted from the floor of the range, so the anchors and
  /// the features' origin rise with that: a scene that rises as far gives the same boxes, raised.
  void move_range(const PointRange& range) { set_range(range, rise_of(range)[0]); }
  /// For a network that has yet to learn. The anchors move as far as both the floor and the top of
  /// the range do, so a range that only grows or shrinks leaves them on the ground.
  void choose_range(const PointRange& range) {
    const auto [floor, top] = rise_of(range);
    set_range(range, std::clamp(0.0, std::min(floor, top), std::max(floor, top)));
  }

 private:
  [[nodiscard]] std::array<double, 2> rise_of(const PointRange& range) const {
    return {double{range.z_min} - voxels.range.z_min, double{range.z_max} - voxels.range.z_max};
  }
  void set_range(const PointRange& range, double rise) {
    voxels.range = range;
    voxels.z_origin += static_cast<float>(rise);
    anchor.z += rise;
  }
};

}  // namespace encoding
