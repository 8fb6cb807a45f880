#pragma once

// What a network trains on: an object, and clicks such as a user might make on it.

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <iterator>
#include <utility>
#include <vector>

#include "encoding/data/sample.hpp"
#include "encoding/interactive/click.hpp"
#include "encoding/interactive/morphology.hpp"
#include "encoding/interactive/object_masks.hpp"

namespace encoding {

/// What a network is to cut out, and the clicks that tell it so.
struct ClickTarget {
  Mask mask{};  ///< 1 on the target, 0 elsewhere, or `ignored`
  Clicks clicks{};
};

/// Picks a target among a mask's objects, and clicks on it and off it.
struct ClickSampler {
  Index max_clicks = 10;       ///< of each sign
  double decay = 0.7;          ///< each further click is less likely by this factor
  Index min_area = 80;         ///< of an object that may be the target
  double merge_chance = 0.15;  ///< that the target is two objects

  ClickTarget operator()(const Mask& objects, Random& random) const {
    detail::require(max_clicks > 0 && decay > 0, "ClickSampler: max_clicks is ", max_clicks,
                    " and decay ", decay, ", but both must be positive");
    std::vector<std::uint16_t> others = object_ids(objects, min_area);
    const bool merges = others.size() > 1 && random.chance(merge_chance);
    ClickTarget target{objects, {}};
    for (std::uint16_t& value : target.mask.values) value = value == ignored ? ignored : 0;
    Clicks spare;
    for (int chosen = 0; chosen < (merges ? 2 : 1) && !others.empty(); ++chosen) {
      const std::uint16_t id = take_one(others, random);
      std::ranges::transform(
          objects.values, target.mask.values, target.mask.values.begin(),
          [id](std::uint16_t own, std::uint16_t old) { return own == id ? 1 : old; });
      const Clicks own = scatter(core_of(objects, id, random), draw_count(1, random), true, random);
      target.clicks.push_back(own.front());
      spare.insert(spare.end(), own.begin() + 1, own.end());
    }
    while (!spare.empty() && std::ssize(target.clicks) < max_clicks) {
      target.clicks.push_back(take_one(spare, random));
    }
    const Image outside = negative_region(objects, target, !others.empty(), random);
    std::ranges::copy(scatter(outside, draw_count(0, random), false, random),
                      std::back_inserter(target.clicks));
    return target;
  }

 private:
  template <class T>
  static T take_one(std::vector<T>& pool, Random& random) {
    std::swap(pool[random.integer(0, std::ssize(pool) - 1)], pool.back());
    const T taken = pool.back();
    pool.pop_back();
    return taken;
  }

  Index draw_count(Index least, Random& random) const {
    double total = 0;
    for (Index count = least; count <= max_clicks; ++count) total += std::pow(decay, count);
    double left = random.uniform(0, total);
    for (Index count = least; count < max_clicks; ++count) {
      left -= std::pow(decay, count);
      if (left < 0) return count;
    }
    return max_clicks;
  }

  /// The inner part of an object, where positive clicks are drawn: people seldom click on an edge.
  static Image core_of(const Mask& objects, std::uint16_t id, Random& random) {
    Image whole =
        detail::pixels_where(objects.size, [&](Index i) { return objects.values[i] == id; });
    if (!random.chance(0.9)) return whole;
    Image core = detail::eroded(whole, 3);
    return detail::pixel_count(core) > 10 ? core : whole;
  }

  static Image negative_region(const Mask& objects, const ClickTarget& target, bool has_others,
                               Random& random) {
    const auto off_target = [&](const auto& holds) {
      return detail::pixels_where(objects.size,
                                  [&](Index i) { return target.mask.values[i] == 0 && holds(i); });
    };
    if (target.clicks.empty()) return off_target([&](Index i) { return objects.values[i] == 0; });
    const double kind = random.uniform();
    if (kind < 0.5) {
      const bool anywhere = kind < 0.1 || !has_others;
      return off_target([&](Index i) { return anywhere || objects.values[i] != 0; });
    }
    const Image set =
        detail::pixels_where(objects.size, [&](Index i) { return target.mask.values[i] == 1; });
    const double reach = std::ceil(0.1 * std::sqrt(static_cast<double>(detail::pixel_count(set))));
    const Image near = detail::dilated(set, static_cast<Index>(reach));
    return off_target([&](Index i) { return near.values[i] != 0; });
  }

  static Clicks scatter(const Image& region, Index count, bool positive, Random& random) {
    std::vector<Index> pixels;
    for (Index i = 0; i < region.size.area() && count > 0; ++i) {
      if (region.values[i] != 0) pixels.push_back(i);
    }
    Clicks clicks;
    while (std::ssize(clicks) < count && !pixels.empty()) {
      const Index pixel = pixels[random.integer(0, std::ssize(pixels) - 1)];
      const Index row = pixel / region.size.width;
      clicks.push_back(
          {static_cast<double>(pixel % region.size.width), static_cast<double>(row), positive});
    }
    return clicks;
  }
};

}  // namespace encoding
