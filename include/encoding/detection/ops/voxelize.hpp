#pragma once

#include <cmath>
#include <cstdint>
#include <span>
#include <vector>

#include "encoding/detection/kernels/voxelize.hpp"
#include "encoding/detection/ops/sparse_sites.hpp"

namespace encoding {

/// The grid into which a scan is cut. The defaults are SECOND's for cars.
struct VoxelOptions {
  PointRange range{};
  float side = 0.05F;          ///< of a voxel, along x and y
  float layer = 0.1F;          ///< along z
  Index points_per_voxel = 5;  ///< a voxel keeps its first ones
  Index max_voxels = 20000;    ///< in a frame; the point that would open another ends the scan
  Index empty_layers = 1;      ///< that the grid has above the range
  float z_origin = 0;          ///< the height from which the features' z is measured

  /// The voxels in the range.
  [[nodiscard]] Extent3d cells() const {
    const auto along = [](float low, float high, float size) -> Index {
      const double count = (double{high} - low) / size;
      detail::require(size > 0 && count >= 0.5 && count < 0x1p24, "a range from ", low, " to ",
                      high, " must hold 1 to 16 million voxels of size ", size);
      return std::llround(count);
    };
    return {along(range.z_min, range.z_max, layer), along(range.y_min, range.y_max, side),
            along(range.x_min, range.x_max, side)};
  }
  [[nodiscard]] Extent3d grid() const {
    Extent3d all = cells();
    all.depth += empty_layers;
    return all;
  }
};

/// A batch's occupied voxels, and the mean of the points in each.
struct Voxels {
  SparseSites sites{};
  Tensor features{};  ///< for each site, the mean x, y, z and reflectance of its points
};

/// The voxels of a batch of scans, on the back end. Points that are out of range or not finite are
/// passed over. It waits for the back end, to learn the number of voxels.
template <Backend B>
Voxels voxelize(Context<B>& context, std::span<const PointCloud> scans,
                const VoxelOptions& options = {}) {
  using namespace detail;
  require(options.points_per_voxel > 0 && options.max_voxels > 0 && options.empty_layers >= 0,
          "voxelize: points_per_voxel ", options.points_per_voxel, " and max_voxels ",
          options.max_voxels, " must be positive, and empty_layers ", options.empty_layers,
          " not negative");
  const Index frames = std::ssize(scans);
  const Extent3d grid = options.grid();
  check_sparse_grid(frames, grid);
  B& backend = context.backend();

  Index count = 0;
  for (const PointCloud& scan : scans) count += std::ssize(scan);
  const Tensor items = sort_items(context, 1, count);
  const Tensor all = context.empty({.width = count, .channels = 4});
  auto* const points = all.mutable_data<LidarPoint>();
  std::vector<std::int32_t> firsts{0};
  for (const PointCloud& scan : scans) {
    const Index first = firsts.back();
    backend.upload(points + first, scan.data(), scan.size() * sizeof(LidarPoint));
    backend.for_each(
        std::ssize(scan),
        FindPointCells{points, first, std::ssize(firsts) - 1, options.range, options.side,
                       options.layer, options.cells(), grid, items.mutable_data<SortItem>()});
    firsts.push_back(static_cast<std::int32_t>(first + std::ssize(scan)));
  }
  sort_segments(context, items, {count, nullptr});
  const auto* const sorted = items.data<SortItem>();

  // The extra last entry becomes the number of voxels that all points open.
  const Tensor opened = context.zeros({.width = count + 1}, ElementType::int32);
  backend.for_each(count, MarkOpeningPoints{sorted, opened.mutable_data<std::int32_t>()});
  exclusive_scan(context, opened);
  const Tensor frame_starts = upload_records(context, std::span<const std::int32_t>(firsts));
  const VoxelLimit limit{opened.data<std::int32_t>(), frame_starts.data<std::int32_t>(),
                         grid.volume(), options.max_voxels};

  const Tensor starts = select_indices(context, count, StartsVoxel{sorted, limit});
  Voxels voxels{sites_at(context, frames, grid, items, starts)};
  voxels.features = context.empty({.width = voxels.sites.count(), .channels = 4});
  backend.for_each(voxels.sites.count(),
                   AverageVoxelPoints{points, sorted, count, starts.data<std::int32_t>(), limit,
                                      options.points_per_voxel, options.z_origin,
                                      voxels.features.mutable_data<LidarPoint>()});
  return voxels;
}

}  // namespace encoding
