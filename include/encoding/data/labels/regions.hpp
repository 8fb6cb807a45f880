#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <numeric>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "encoding/data/resample.hpp"
#include "encoding/io/image.hpp"

// Polygons and run lengths, drawn pixel for pixel as the COCO API draws them. Pixels are numbered
// down each column in turn.
namespace encoding::detail {

/// A polygon or a run-length code, and the category that it shows.
struct Region {
  /// x0, y0, x1, y1, ... in fifths of a pixel; or lengths of runs, outside and inside by turns.
  std::vector<std::int32_t> numbers{};
  bool is_polygon = true;
  bool continues = false;  ///< It is a further part of the object before it.
  bool is_crowd = false;   ///< It shows many objects at once.
  int category = 0;
};

/// What annotations say of one image, in their order.
struct Drawing {
  Size size;  ///< Empty if the annotations do not give it.
  std::vector<Region> regions{};
};

inline constexpr double max_coordinate = 1e8;

inline std::int32_t to_fifths(double coordinate) {
  return static_cast<std::int32_t>(unfused(5, coordinate) + 0.5);
}

/// The run lengths in a compressed code. Empty if it is damaged.
inline std::vector<std::int32_t> expand_run_lengths(std::string_view code) {
  std::vector<std::int32_t> lengths;
  Index number = 0;
  int shift = 0;
  for (const char letter : code) {
    const Index digit = letter - 48;
    if (digit < 0 || digit > 63 || shift > 35) return {};
    number |= (digit & 31) << shift;
    shift += 5;
    if ((digit & 32) != 0) continue;
    if ((digit & 16) != 0) number -= Index{1} << shift;
    if (lengths.size() > 2) number += lengths[lengths.size() - 2];
    if (number < 0 || number > max_pixels) return {};
    lengths.push_back(static_cast<std::int32_t>(number));
    number = shift = 0;
  }
  if (shift != 0) return {};
  return lengths;
}

struct Vertex {
  Index x = 0;
  Index y = 0;
};

/// Adds the pixels at which an edge crosses the middle of a column. The COCO API walks the edge
/// point by point; asking for each column gives the same, however far outside the image it ends.
inline void add_crossings(Vertex a, Vertex b, Size size, std::vector<Index>& toggles) {
  const Index first = ceil_div(max_of<Index>(min_of(a.x, b.x) - 2, 0), 5);
  const Index end = min_of(size.width, ceil_div(max_of<Index>(max_of(a.x, b.x) - 2, 0), 5));
  if (first >= end) return;
  const bool flat = std::abs(b.x - a.x) >= std::abs(b.y - a.y);
  if (!flat) {
    std::swap(a.x, a.y);
    std::swap(b.x, b.y);
  }
  if (b.x < a.x) std::swap(a, b);
  const double slope = static_cast<double>(b.y - a.y) / static_cast<double>(b.x - a.x);
  const auto minor = [&](Index t) {
    return static_cast<Index>(static_cast<double>(a.y) + unfused(slope, static_cast<double>(t)) +
                              0.5);
  };
  for (Index column = first; column < end; ++column) {
    const Index u = 5 * column + 2;
    Index v = 0;
    if (flat) {
      v = min_of(minor(u - a.x), minor(u + 1 - a.x));
    } else {
      const auto crossed = [&](Index t) { return (minor(t) > u) == (slope > 0); };
      auto t = static_cast<Index>((static_cast<double>(u - a.y) + 0.5) / slope);
      while (crossed(t)) --t;
      while (!crossed(t + 1)) ++t;
      v = a.x + t;
    }
    toggles.push_back(column * size.height +
                      min_of(ceil_div(max_of<Index>(v - 2, 0), 5), size.height));
  }
}

/// The pixels at which a region begins and ends, by turns and in order.
inline std::vector<Index> region_toggles(const Region& region, Size size) {
  const std::vector<std::int32_t>& numbers = region.numbers;
  std::vector<Index> toggles;
  if (region.is_polygon) {
    const std::size_t count = numbers.size() / 2;
    const auto vertex = [&](std::size_t i) { return Vertex{numbers[2 * i], numbers[2 * i + 1]}; };
    for (std::size_t i = 0; i < count; ++i) {
      add_crossings(vertex(i), vertex(i + 1 < count ? i + 1 : 0), size, toggles);
    }
    std::ranges::sort(toggles);
  } else {
    Index position = 0;
    for (const Index length : numbers) {
      position = min_of(position + length, size.area());
      toggles.push_back(position);
    }
  }
  toggles.resize(toggles.size() / 2 * 2);
  return toggles;
}

/// Which of two objects shows where they overlap.
enum class Overlap : std::uint8_t { first_wins, last_wins, smaller_wins };

/// For each region, the pixels of the whole object that it is a part of.
inline std::vector<Index> object_area_by_region(const Drawing& drawing, Size size) {
  const std::vector<Region>& regions = drawing.regions;
  std::vector<Index> areas;
  Index area = 0;
  for (std::size_t i = 0; i < regions.size(); ++i) {
    const std::vector<Index> toggles = region_toggles(regions[i], size);
    for (std::size_t run = 0; run < toggles.size(); run += 2)
      area += toggles[run + 1] - toggles[run];
    if (i + 1 == regions.size() || !regions[i + 1].continues)
      areas.resize(i + 1, std::exchange(area, 0));
  }
  return areas;
}

/// With `Overlap::first_wins`, only pixels that are 0 change.
inline void paint_region(Mask& mask, const Region& region, std::uint16_t label, Overlap overlap) {
  const Size size = mask.size;
  const std::vector<Index> toggles = region_toggles(region, size);
  for (std::size_t run = 0; run < toggles.size(); run += 2) {
    Index x = toggles[run] / size.height;
    Index y = toggles[run] % size.height;
    for (Index i = toggles[run]; i < toggles[run + 1]; ++i) {
      std::uint16_t& pixel = mask.values[y * size.width + x];
      if (pixel == 0 || overlap != Overlap::first_wins) pixel = label;
      if (++y == size.height) {
        y = 0;
        ++x;
      }
    }
  }
}

/// Paints each region with its category's label, on 0. A negative label leaves the region out.
inline Mask paint(const Drawing& drawing, std::span<const int> labels, Overlap overlap,
                  Size image_size = {}) {
  const Size size = drawing.size == Size{} ? image_size : drawing.size;
  std::vector<std::size_t> order(drawing.regions.size());
  std::iota(order.begin(), order.end(), 0);
  if (overlap == Overlap::smaller_wins) {
    const std::vector<Index> areas = object_area_by_region(drawing, size);
    std::ranges::stable_sort(order, {}, [&](std::size_t i) { return -areas[i]; });
  }
  Mask mask(size);
  for (const std::size_t position : order) {
    const Region& region = drawing.regions[position];
    const int label = labels[region.category];
    if (label >= 0) paint_region(mask, region, static_cast<std::uint16_t>(label), overlap);
  }
  return mask;
}

/// Whether regions with a positive label cover more than `pixels`, found without painting them.
inline bool covers_more_than(const Drawing& drawing, std::span<const int> labels, Index pixels) {
  std::vector<std::pair<Index, Index>> runs;
  for (const Region& region : drawing.regions) {
    if (labels[region.category] <= 0) continue;
    const std::vector<Index> toggles = region_toggles(region, drawing.size);
    Index own = 0;
    for (std::size_t run = 0; run < toggles.size(); run += 2) {
      runs.emplace_back(toggles[run], toggles[run + 1]);
      own += toggles[run + 1] - toggles[run];
    }
    if (own > pixels) return true;
  }
  std::ranges::sort(runs);
  Index covered = 0;
  Index reach = 0;
  for (const auto& [begin, end] : runs) {
    covered += max_of(end, reach) - max_of(begin, reach);
    reach = max_of(end, reach);
  }
  return covered > pixels;
}

}  // namespace encoding::detail
