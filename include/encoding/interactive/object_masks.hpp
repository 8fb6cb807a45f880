#pragma once

// Masks that number their objects from 1, on a background of 0, and how each kind of label becomes
// one.

#include <algorithm>
#include <cstdint>
#include <functional>
#include <numeric>
#include <optional>
#include <vector>

#include "encoding/data/labels/regions.hpp"
#include "encoding/data/sample.hpp"
#include "encoding/interactive/morphology.hpp"

namespace encoding {
namespace detail {

/// The pixels of each id, up to the largest.
inline std::vector<Index> object_areas(const Mask& objects) {
  std::vector<Index> areas(1);
  for (const std::uint16_t id : objects.values) {
    if (id == 0 || id == ignored) continue;
    if (id >= areas.size()) areas.resize(id + 1);
    ++areas[id];
  }
  return areas;
}

/// Objects that fill less than a share of their bounding box become background.
inline void drop_sparse_objects(Mask& objects, double least_share) {
  const std::vector<Index> areas = object_areas(objects);
  std::vector<std::optional<PixelBox>> boxes(areas.size());
  for (Index y = 0; y < objects.size.height; ++y) {
    for (Index x = 0; x < objects.size.width; ++x) {
      const std::uint16_t id = *objects.at(y, x);
      if (id == 0 || id == ignored) continue;
      boxes[id] = box_with_pixel(boxes[id], y, x);
    }
  }
  for (std::uint16_t& id : objects.values) {
    if (id == 0 || id == ignored) continue;
    if (static_cast<double>(areas[id]) < least_share * static_cast<double>(boxes[id]->size.area()))
      id = 0;
  }
}

/// The masks of GrabCut and Berkeley, which have an ignored band, and of DAVIS.
inline Mask single_object_mask(const Image& colors, bool has_ignored_band) {
  Mask mask(colors.size);
  for (Index i = 0; i < colors.size.area(); ++i) {
    const std::uint8_t* const pixel = colors.at(0, i);
    const int blue = pixel[2];
    const bool is_object =
        has_ignored_band ? blue > 128 || blue == 1 : (pixel[0] | pixel[1] | blue) != 0;
    mask.values[i] =
        has_ignored_band && blue == 128 ? ignored : static_cast<std::uint16_t>(is_object);
  }
  return mask;
}

/// COCO's annotations, the smaller over the larger. Crowds lie below all, and are ignored.
inline Mask paint_objects(const Drawing& annotations, Size image_size) {
  Drawing drawing = annotations;
  const Size size = drawing.size == Size{} ? image_size : drawing.size;
  std::vector<int> ids;
  std::vector<Index> areas;
  const std::vector<Index> area_by_region = object_area_by_region(drawing, size);
  for (std::size_t i = 0; Region & region : drawing.regions) {
    const Index area = area_by_region[i++];
    if (!region.continues || ids.empty()) {
      require(std::ssize(ids) + 1 < ignored, "an image has over ", ids.size(), " objects");
      ids.push_back(region.is_crowd ? ignored : static_cast<int>(ids.size()) + 1);
      areas.push_back(region.is_crowd ? size.area() + area : area);
    }
    region.category = static_cast<int>(ids.size()) - 1;
  }
  std::ranges::stable_sort(drawing.regions, {},
                           [&](const Region& region) { return areas[region.category]; });
  return paint(drawing, ids, Overlap::first_wins, size);
}

/// The same for CVAT's files, whose run lengths are brush masks of single objects, and no crowds.
inline Mask paint_brushed_objects(const Drawing& annotations, Size image_size) {
  Drawing drawing = annotations;
  for (Region& region : drawing.regions) region.is_crowd = region.is_crowd && region.is_polygon;
  return paint_objects(drawing, image_size);
}

}  // namespace detail

/// Whether any pixel is neither background nor ignored.
inline bool has_object(const Mask& objects) {
  return std::ranges::any_of(objects.values,
                             [](std::uint16_t id) { return id != 0 && id != ignored; });
}

/// The ids of the objects that have at least so many pixels.
inline std::vector<std::uint16_t> object_ids(const Mask& objects, Index min_area = 1) {
  const std::vector<Index> areas = detail::object_areas(objects);
  std::vector<std::uint16_t> ids;
  for (Index id = 1; id < std::ssize(areas); ++id) {
    if (areas[id] >= max_of<Index>(min_area, 1)) ids.push_back(static_cast<std::uint16_t>(id));
  }
  return ids;
}

/// One of the objects: 1 on it, 0 elsewhere, and `ignored` as before.
inline Mask single_object(Mask objects, std::uint16_t id) {
  for (std::uint16_t& value : objects.values) {
    if (value != ignored) value = value == id ? 1 : 0;
  }
  return objects;
}

/// A mask of classes as one of objects: each patch of one class, joined by edges or corners,
/// but for the background's. Patches past the 65,534th are ignored.
inline Mask connected_objects(const Mask& classes, Index background = 0) {
  const Size size = classes.size;
  Mask objects(size);
  std::uint16_t id = 0;
  std::vector<Index> open;
  for (Index seed = 0; seed < size.area(); ++seed) {
    const std::uint16_t label = classes.values[seed];
    if (label == ignored) objects.values[seed] = ignored;
    if (label == background || objects.values[seed] != 0) continue;
    if (id != ignored) ++id;
    objects.values[seed] = id;
    for (open.push_back(seed); !open.empty();) {
      const Index row = open.back() / size.width;
      const Index column = open.back() % size.width;
      open.pop_back();
      for (Index y = max_of<Index>(row - 1, 0); y < min_of(row + 2, size.height); ++y) {
        for (Index x = max_of<Index>(column - 1, 0); x < min_of(column + 2, size.width); ++x) {
          if (*classes.at(y, x) != label || *objects.at(y, x) != 0) continue;
          *objects.at(y, x) = id;
          open.push_back(y * size.width + x);
        }
      }
    }
  }
  return objects;
}

}  // namespace encoding
