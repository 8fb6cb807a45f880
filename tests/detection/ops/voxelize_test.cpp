#include <doctest/doctest.h>

#include <cmath>
#include <cstdint>
#include <map>
#include <vector>

#include "encoding/detection/ops/voxelize.hpp"
#include "support/operation.hpp"

namespace encoding::testing {
namespace {

/// A walk through each scan in order.
std::map<VoxelIndex, PointCloud> walked_voxels(const std::vector<PointCloud>& scans,
                                               const VoxelOptions& options) {
  const PointRange& range = options.range;
  const Extent3d cells = options.cells();
  std::map<VoxelIndex, PointCloud> voxels;
  for (std::int32_t frame = 0; frame < std::ssize(scans); ++frame) {
    Index opened = 0;
    for (const LidarPoint& point : scans[frame]) {
      if (!std::isfinite(point.x + point.y + point.z + point.reflectance)) continue;
      const auto cell = [](float offset, float size) {
        return static_cast<std::int32_t>(std::floor(offset / size));
      };
      const VoxelIndex site{frame, cell(point.z - range.z_min, options.layer),
                            cell(point.y - range.y_min, options.side),
                            cell(point.x - range.x_min, options.side)};
      if (site.z < 0 || site.y < 0 || site.x < 0) continue;
      if (site.z >= cells.depth || site.y >= cells.height || site.x >= cells.width) continue;
      if (!voxels.contains(site) && ++opened > options.max_voxels) break;
      if (std::ssize(voxels[site]) < options.points_per_voxel) voxels[site].push_back(point);
    }
  }
  return voxels;
}

TEST_CASE("voxelize gives what a walk through the points does") {
  Random random{RandomKey(1)};
  const auto near = [&] { return static_cast<float>(random.uniform(-0.05, 0.35)); };
  std::vector<PointCloud> scans(4);
  for (const Index frame : {0, 2, 3}) {
    for (Index i = 0; i < (frame == 2 ? 20 : 1500); ++i) {
      scans[frame].push_back({near(), near(), near(), near()});
    }
  }
  scans[0][0] = {NAN, 0.1F, 0.1F, 0};
  scans[0][1] = {0.1F, 0.1F, 0.1F, HUGE_VALF};
  scans[0][2] = {0, 0, 0, 0};
  TestContext context;
  for (const Index max_voxels : {1, 60, 20000}) {
    INFO("most voxels ", max_voxels);
    const VoxelOptions options{.range = {0, 0, 0, 0.3F, 0.25F, 0.3F}, .max_voxels = max_voxels};
    std::vector<VoxelIndex> sites;
    Array means{{.width = 0, .channels = 4}};
    for (const auto& [site, points] : walked_voxels(scans, options)) {
      sites.push_back(site);
      ++means.shape.width;
      for (const auto field :
           {&LidarPoint::x, &LidarPoint::y, &LidarPoint::z, &LidarPoint::reflectance}) {
        double sum = 0;
        for (const LidarPoint& point : points) sum += point.*field;
        means.values.push_back(sum / static_cast<double>(points.size()));
      }
    }
    const Voxels voxels = voxelize(context, scans, options);
    CHECK(voxels.sites.grid == Extent3d{4, 5, 6});
    CHECK(download_sites(context, voxels.sites) == sites);
    CHECK(largest_error(download(context, voxels.features), means) < 1e-6);
  }
}

TEST_CASE("scans with no point in range have no voxels") {
  TestContext context;
  for (const PointCloud& scan : {PointCloud{}, PointCloud{{-1, 0, 0, 0}, {1, 0, 1, 0}}}) {
    const Voxels voxels = voxelize(context, std::vector<PointCloud>{scan});
    CHECK(voxels.sites.grid == Extent3d{41, 1600, 1408});
    CHECK(voxels.sites.count() == 0);
    CHECK(strided_pairs(context, voxels.sites, {}).outputs.count() == 0);
  }
}

}  // namespace
}  // namespace encoding::testing
