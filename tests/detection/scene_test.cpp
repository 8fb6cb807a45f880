#include <doctest/doctest.h>

#include <algorithm>
#include <cstdint>
#include <vector>

#include "encoding/detection/kitti_loader.hpp"
#include "support/kitti.hpp"
#include "support/scratch.hpp"

namespace encoding::testing {
namespace {

Box3d car_at(double x, double y, double angle = 0) { return {x, y, -1, 1.6, 4, 1.5, angle}; }

TEST_CASE("pasted objects replace the points in their places, and collide with nothing") {
  Random random{RandomKey(1)};
  std::vector<CutObject> stock;
  for (const Box3d& box :
       {car_at(10, 1), car_at(20, 1), car_at(30, 0), car_at(31, 0), car_at(40, 0)}) {
    stock.push_back({box, points_in(box, 10, random)});
  }
  const LidarScene plain{{{40, 0, -1, 1}, {50, 0, -1, 1}}, {car_at(10, 0)}, {car_at(20, 0)}};
  LidarScene scene = plain;
  paste_objects(scene, stock, 15, random);
  CHECK(scene.objects.size() == 3);  // Its own, the one at 40, and the later of the two that meet.
  CHECK(std::ranges::count(scene.objects, car_at(40, 0)) == 1);
  CHECK(scene.points.size() == 21);
  CHECK(scene.points.back() == plain.points.back());
  scene = plain;
  paste_objects(scene, stock, 1, random);
  CHECK(scene.points == plain.points);
  CHECK(cut_objects({points_in(car_at(9, 9), 4, random), {car_at(9, 9)}}).empty());
}

TEST_CASE("augmented objects keep their points and their fronts, and stay apart") {
  for (std::uint64_t seed = 0; seed < 20; ++seed) {
    Random random{RandomKey(seed)};
    LidarScene scene{
        {}, {car_at(10, 0, 0.3), car_at(12.5, 0, 0.2), car_at(10, 5, -2)}, {car_at(7, 0)}};
    for (const Box3d& box : scene.objects) {
      const auto [x, y] = detail::PlaneTurn(box.angle)(0, -1.5);
      const PointCloud front =
          points_in({box.x + x, box.y + y, -1, 1.6, 1, 1.5, box.angle}, 30, random);
      scene.points.insert(scene.points.end(), front.begin(), front.end());
    }
    augment_scene(scene, {}, random);
    CHECK(scene.objects[0] != car_at(10, 0, 0.3));
    const std::vector<CutObject> cut = cut_objects(scene);
    REQUIRE(cut.size() == 3);
    for (const auto& [box, points] : cut) {
      CHECK(points.size() == 30);
      const detail::PlaneTurn back(-box.angle);
      for (const LidarPoint& point : points) CHECK(back(point.x - box.x, point.y - box.y).y < -0.9);
      CHECK(box_iou(box.footprint(), scene.obstacles[0].footprint()) == 0);
    }
    CHECK(box_iou(cut[0].box.footprint(), cut[1].box.footprint()) == 0);
  }
}

TEST_CASE("an object needs a corner inside the range") {
  LidarScene scene{{}, {car_at(-0.5, 0), car_at(-0.8, 0), car_at(5, 41.9), car_at(5, 42.1)}};
  drop_objects_outside(scene, {});
  CHECK(scene.objects == std::vector{car_at(-0.5, 0), car_at(5, 41.9)});
}

TEST_CASE("a global batch of scans is the same for any ranks, workers and first step") {
  const Scratch root;
  write_kitti_frame(root.path(), "000000", {car_at(8, 3)});
  write_kitti_frame(root.path(), "000001", {car_at(14, -2), car_at(8, -3)});
  const KittiTrainingSet set(open_kitti(root.path(), "trainval"), 2);
  CHECK(set.stock.size() == 3);
  const Anchors anchors({0, -10, -3, 20, 10, 1}, {50, 50});
  auto batches = kitti_batches(set, anchors, Sampler(2, {2, 0, 1}, 1), {0, 2, 0});
  const ScanBatch first = batches.next().value();
  const ScanBatch whole = batches.next().value();
  CHECK(std::ranges::count(first.scans, whole.scans[0]) == 0);
  for (const Index rank : {0, 1}) {
    const ScanBatch own =
        kitti_batches(set, anchors, Sampler(2, {1, rank, 2}, 1), {1, 2, 2}).next().value();
    CHECK(own.scans[0].size() == 600);
    CHECK(own.scans[0] == whole.scans[rank]);
    CHECK(own.targets[0].roles == whole.targets[rank].roles);
  }
}

}  // namespace
}  // namespace encoding::testing
