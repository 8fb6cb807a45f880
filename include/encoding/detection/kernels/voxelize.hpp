#pragma once

// Voxelisation by a stable sort of the points by their cells. It gives what a walk through each
// scan in order would, with nothing atomic.

#include <cmath>
#include <cstdint>

#include "encoding/detection/kernels/sparse_sites.hpp"
#include "encoding/detection/point_cloud.hpp"

namespace encoding::detail {

/// Finds the grid cell of each point of one frame. The frame's points start at `first`.
struct FindPointCells {
  const LidarPoint* points;
  Index first;
  Index frame;
  PointRange range;
  float side;
  float layer;
  Extent3d cells;
  Extent3d grid;
  SortItem* items;

  ENCODING_KERNEL void operator()(Index index) const {
    const LidarPoint point = points[first + index];
    // The cell is computed in fp32, as in SECOND: fp64 would put some points into other cells.
    const float x = floorf((point.x - range.x_min) / side);
    const float y = floorf((point.y - range.y_min) / side);
    const float z = floorf((point.z - range.z_min) / layer);
    const bool counts = x >= 0 && x < static_cast<float>(cells.width) && y >= 0 &&
                        y < static_cast<float>(cells.height) && z >= 0 &&
                        z < static_cast<float>(cells.depth) && fabsf(point.reflectance) < HUGE_VALF;
    items[first + index] = {counts ? site_key(grid, frame, static_cast<Index>(z),
                                              static_cast<Index>(y), static_cast<Index>(x))
                                   : last_key,
                            static_cast<std::uint32_t>(first + index)};
  }
};

/// Marks, in the points' own order, each that is the first in its cell.
struct MarkOpeningPoints {
  const SortItem* items;
  std::int32_t* opens;

  ENCODING_KERNEL void operator()(Index i) const {
    if (starts_site(items, i)) opens[items[i].payload] = 1;
  }
};

/// Finds the point that would open one voxel too many. It and all later points of its scan are
/// dropped.
struct VoxelLimit {
  const std::int32_t* opened;  // before each point, in all frames
  const std::int32_t* firsts;  // point of each frame
  Index frame_sites;
  Index max_voxels;

  [[nodiscard]] ENCODING_KERNEL bool admits(SortItem point) const {
    return opened[point.payload + 1] - opened[firsts[point.key / frame_sites]] <= max_voxels;
  }
};

struct StartsVoxel {
  const SortItem* items;
  VoxelLimit limit;

  ENCODING_KERNEL bool operator()(Index i) const {
    return starts_site(items, i) && limit.admits(items[i]);
  }
};

struct AverageVoxelPoints {
  const LidarPoint* points;
  const SortItem* items;
  Index count;
  const std::int32_t* starts;  // the first item of each voxel
  VoxelLimit limit;
  Index points_per_voxel;
  float z_origin;
  LidarPoint* means;

  ENCODING_KERNEL void operator()(Index voxel) const {
    const Index first = starts[voxel];
    const Index end = first + min_of(points_per_voxel, count - first);
    LidarPoint sum;
    Index i = first;
    for (; i < end && items[i].key == items[first].key && limit.admits(items[i]); ++i) {
      const LidarPoint point = points[items[i].payload];
      sum = {sum.x + point.x, sum.y + point.y, sum.z + point.z,
             sum.reflectance + point.reflectance};
    }
    const auto taken = static_cast<float>(i - first);
    means[voxel] = {sum.x / taken, sum.y / taken, sum.z / taken - z_origin,
                    sum.reflectance / taken};
  }
};

}  // namespace encoding::detail
