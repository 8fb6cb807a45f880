#pragma once

// A labelled scan, and SECOND's augmentation of it.

#include <algorithm>
#include <cstddef>
#include <numbers>
#include <span>
#include <utility>
#include <vector>

#include "encoding/core/random.hpp"
#include "encoding/detection/overlap.hpp"
#include "encoding/detection/point_cloud.hpp"

namespace encoding {

/// A scan and its boxes, in the lidar's coordinates.
struct LidarScene {
  PointCloud points{};
  std::vector<Box3d> objects{};    ///< to be found
  std::vector<Box3d> obstacles{};  ///< of other classes: background, but nothing is put on them
};

/// An object with its points, where it stood in its own scene.
struct CutObject {
  Box3d box{};
  PointCloud points{};
};

namespace detail {

inline bool collides(const Box3d& box, std::span<const Box3d> others) {
  return std::ranges::any_of(others, [&](const Box3d& other) {
    return intersection_area(box.footprint(), other.footprint()) > 0;
  });
}

inline void move_point(LidarPoint& point, double x, double y, double z) {
  point = {static_cast<float>(x), static_cast<float>(y), static_cast<float>(z), point.reflectance};
}

/// The first of 100 random poses near the object's own that is free, or else its own.
inline Box3d jittered_box(std::span<const Box3d> objects, std::size_t own,
                          std::span<const Box3d> obstacles, Random& random) {
  for (int attempt = 0; attempt < 100; ++attempt) {
    Box3d box = objects[own];
    box.x += random.normal();
    box.y += random.normal();
    box.z += random.normal() / 2;
    box.angle += random.uniform(-0.785, 0.785);
    if (!collides(box, objects.first(own)) && !collides(box, objects.subspan(own + 1)) &&
        !collides(box, obstacles)) {
      return box;
    }
  }
  return objects[own];
}

}  // namespace detail

/// The scene's objects that hold enough points, to be pasted into others.
inline std::vector<CutObject> cut_objects(const LidarScene& scene, Index min_points = 5) {
  std::vector<CutObject> cut;
  for (const Box3d& box : scene.objects) {
    const detail::BoxInterior interior(box);
    PointCloud inside;
    for (const LidarPoint& point : scene.points) {
      if (interior.contains(point.x, point.y, point.z)) inside.push_back(point);
    }
    if (std::ssize(inside) >= min_points) cut.push_back({box, std::move(inside)});
  }
  return cut;
}

/// Ground-truth sampling: draws as many objects as the scene lacks of `wanted`, and pastes those
/// that collide neither with the scene nor with a later draw. Their points replace the scene's.
inline void paste_objects(LidarScene& scene, std::span<const CutObject> stock, Index wanted,
                          Random& random) {
  std::vector<const CutObject*> drawn;
  std::vector<Box3d> boxes;
  while (std::ssize(drawn) < std::min(wanted - std::ssize(scene.objects), std::ssize(stock))) {
    const CutObject* const object = &stock[random.integer(0, std::ssize(stock) - 1)];
    if (std::ranges::find(drawn, object) != drawn.end()) continue;
    drawn.push_back(object);
    boxes.push_back(object->box);
  }
  PointCloud points;
  for (std::size_t i = 0; i < drawn.size(); ++i) {
    if (detail::collides(boxes[i], scene.objects) || detail::collides(boxes[i], scene.obstacles) ||
        detail::collides(boxes[i], std::span(boxes).subspan(i + 1))) {
      continue;
    }
    std::erase_if(scene.points,
                  [interior = detail::BoxInterior(boxes[i])](const LidarPoint& point) {
                    return interior.contains(point.x, point.y, point.z);
                  });
    scene.objects.push_back(boxes[i]);
    points.insert(points.end(), drawn[i]->points.begin(), drawn[i]->points.end());
  }
  scene.points.insert(scene.points.begin(), points.begin(), points.end());
}

/// Shifts and turns each object by itself, with its points, to where it collides with nothing.
inline void jitter_objects(LidarScene& scene, Random& random) {
  const std::vector<Box3d> before = scene.objects;
  std::vector<detail::BoxInterior> interiors;
  std::vector<detail::PlaneTurn> turns;
  for (std::size_t i = 0; i < before.size(); ++i) {
    scene.objects[i] = detail::jittered_box(scene.objects, i, scene.obstacles, random);
    interiors.emplace_back(before[i]);
    turns.emplace_back(scene.objects[i].angle - before[i].angle);
  }
  for (LidarPoint& point : scene.points) {
    for (std::size_t i = 0; i < before.size(); ++i) {
      if (!interiors[i].contains(point.x, point.y, point.z)) continue;
      const Box3d& after = scene.objects[i];
      const auto [x, y] = turns[i](point.x - before[i].x, point.y - before[i].y);
      detail::move_point(point, after.x + x, after.y + y, after.z + point.z - before[i].z);
      break;
    }
  }
}

/// A flip, a rotation and a scaling of a whole scene, done in the members' order about the origin.
struct SceneMotion {
  bool flip = false;  ///< of y
  double angle = 0;
  double scale = 1;
  double z_origin = 0;  ///< the height that scaling leaves in place
};

/// Moves the points and all boxes together.
inline void move_scene(LidarScene& scene, const SceneMotion& motion) {
  const detail::PlaneTurn turn(motion.angle);
  const double scale = motion.scale;
  const auto moved = [&](double x, double y) {
    return turn(scale * x, scale * (motion.flip ? -y : y));
  };
  const auto scaled = [&](double z) { return motion.z_origin + scale * (z - motion.z_origin); };
  for (LidarPoint& point : scene.points) {
    const auto [x, y] = moved(point.x, point.y);
    detail::move_point(point, x, y, scaled(point.z));
  }
  for (std::vector<Box3d>* const boxes : {&scene.objects, &scene.obstacles}) {
    for (Box3d& box : *boxes) {
      const auto [x, y] = moved(box.x, box.y);
      const double angle = motion.flip ? std::numbers::pi - box.angle : box.angle;
      box = {x,
             y,
             scaled(box.z),
             scale * box.width,
             scale * box.length,
             scale * box.height,
             angle + motion.angle};
    }
  }
}

/// All of SECOND's augmentation. The shuffle decides which points the voxels' limits leave out.
inline void augment_scene(LidarScene& scene, std::span<const CutObject> stock, Random& random,
                          double z_origin = 0) {
  paste_objects(scene, stock, 15, random);
  jitter_objects(scene, random);
  move_scene(scene, {random.chance(0.5), random.uniform(-0.785, 0.785), random.uniform(0.95, 1.05),
                     z_origin});
  detail::shuffle(scene.points, random);
}

/// Drops the objects that have no corner inside the range, seen from above.
inline void drop_objects_outside(LidarScene& scene, const PointRange& range) {
  std::erase_if(scene.objects, [&](const Box3d& box) {
    return std::ranges::none_of(detail::corners_of(box.footprint()), [&](detail::PlanePoint at) {
      return at.x > range.x_min && at.x < range.x_max && at.y > range.y_min && at.y < range.y_max;
    });
  });
}

}  // namespace encoding
