#pragma once

// From KITTI's frames to training batches.

#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "encoding/data/prefetcher.hpp"
#include "encoding/data/sampler.hpp"
#include "encoding/detection/kitti_split.hpp"
#include "encoding/detection/scan_batch.hpp"
#include "encoding/detection/scene.hpp"

namespace encoding {

/// The frame's labels around its points: those of that type are the objects.
inline LidarScene kitti_scene(const KittiFrame& frame, PointCloud points,
                              std::string_view type = "Car") {
  LidarScene scene{std::move(points), {}, {}};
  for (const KittiObject& label : frame.labels) {
    if (label.is("DontCare")) continue;
    (label.is(type) ? scene.objects : scene.obstacles).push_back(frame.camera.lidar_box(label));
  }
  return scene;
}

/// Frames to train on, and what a pass through all their scans found.
struct KittiTrainingSet {
  std::vector<KittiFrame> frames;
  std::vector<CutObject> stock;  ///< for ground-truth sampling
  Index cars = 0;
  Index not_finite = 0;  ///< points

  /// `workers` threads read the scans. `progress` is told how many are done, in the calling thread.
  KittiTrainingSet(std::vector<KittiFrame> all, Index workers,
                   const std::function<void(Index)>& progress = {})
      : frames(std::move(all)) {
    struct Found {
      std::vector<CutObject> stock;
      Index cars;
      Index not_finite;
    };
    const auto read = [this](Index i) {
      LidarScan scan = frames[i].scan();
      const LidarScene scene = kitti_scene(frames[i], std::move(scan.points));
      return Found{cut_objects(scene), std::ssize(scene.objects), scan.not_finite};
    };
    Index done = 0;
    for (Found& found : Prefetcher<Found>(read, {0, std::ssize(frames), workers})) {
      if (progress) progress(++done);
      for (CutObject& object : found.stock) stock.push_back(std::move(object));
      cars += found.cars;
      not_finite += found.not_finite;
    }
  }
};

/// This rank's batches for a range of steps, made ahead by threads. A global batch is the same for
/// any number of ranks and workers. The set must outlive the result.
inline Prefetcher<ScanBatch> kitti_batches(const KittiTrainingSet& set, const Anchors& anchors,
                                           const Sampler& sampler, const PrefetchOptions& steps,
                                           bool augment = true) {
  const auto make = [&set, anchors, sampler, augment](Index step) {
    ScanBatch batch{sampler.epoch(step)};
    for (const Index index : sampler.indices(step)) {
      const KittiFrame& frame = set.frames[index];
      LidarScene scene = kitti_scene(frame, frame.scan().points);
      Random random = sampler.random(step, index);
      if (augment) augment_scene(scene, set.stock, random, anchors.lift());
      drop_objects_outside(scene, anchors.range());
      batch.names.push_back(frame.files.id);
      batch.targets.push_back(anchors.targets(scene.objects));
      batch.scans.push_back(std::move(scene.points));
    }
    return batch;
  };
  return {make, steps};
}

}  // namespace encoding
