#pragma once

// The order in which unlabelled pictures are offered.

#include <algorithm>
#include <bit>
#include <cstddef>
#include <map>
#include <string>
#include <tuple>
#include <vector>

namespace encoding::detail::program::interact {

/// The numbers below `count`, so that any start of them is spread evenly: the first, the middle,
/// the quarters, and so on. Neighbours in a folder are often near copies, which teach little.
inline std::vector<std::size_t> spread_order(std::size_t count) {
  std::vector<std::size_t> order;
  std::vector<bool> is_taken(count);
  for (std::size_t parts = 1; order.size() < count; parts *= 2) {
    for (std::size_t part = 0; part < parts; ++part) {
      const std::size_t place = part * count / parts;
      if (!is_taken[place]) order.push_back(place);
      is_taken[place] = true;
    }
  }
  return order;
}

/// Sorts ids: first those never opened, by falling doubt, and then the others, by the time of their
/// last visit. Those with no known doubt keep their order, behind the rest.
inline void sort_for_offering(std::vector<std::string>& ids,
                              const std::map<std::string, double>& doubts,
                              const std::map<std::string, std::size_t>& visits) {
  std::ranges::stable_sort(ids, {}, [&](const std::string& id) {
    return std::tuple(visits.contains(id) ? visits.at(id) : 0,
                      doubts.contains(id) ? -doubts.at(id) : 1);
  });
}

}  // namespace encoding::detail::program::interact
