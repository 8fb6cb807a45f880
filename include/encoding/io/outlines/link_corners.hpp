#pragma once

#include <algorithm>
#include <compare>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <vector>

#include "encoding/io/outlines/outline.hpp"

namespace encoding::detail {

/// A corner of an object's outline, and the ways in which its two edges leave it. A scene's largest
/// object may have tens of millions, so each is one word, whose order is that of the rows.
class OutlineCorner {
 public:
  OutlineCorner(PixelCorner at, bool goes_right, bool goes_down)
      : bits_(static_cast<std::uint64_t>(at.y) << 33 | static_cast<std::uint64_t>(at.x) << 2 |
              (goes_right ? 2U : 0U) | (goes_down ? 1U : 0U)) {}

  [[nodiscard]] PixelCorner at() const {
    return {static_cast<std::int32_t>(bits_ >> 2 & 0x7FFFFFFF),
            static_cast<std::int32_t>(bits_ >> 33)};
  }
  [[nodiscard]] bool goes_down() const { return (bits_ & 1) != 0; }

  friend auto operator<=>(const OutlineCorner&, const OutlineCorner&) = default;

 private:
  std::uint64_t bits_;
};

/// For each of an object's sorted corners, the one at the other end of its vertical edge.
inline std::vector<std::uint32_t> vertical_partners(const std::vector<OutlineCorner>& corners) {
  require(corners.size() < std::numeric_limits<std::uint32_t>::max(), "an object has ",
          corners.size(), " corners, too many for one outline; cut the mask into tiles");
  const auto column = [](OutlineCorner corner) { return corner.at().x; };
  const auto [left, right] = std::ranges::minmax(corners, {}, column);
  std::vector<std::uint32_t> open_edges(column(right) - column(left) + Index{1});
  std::vector<std::uint32_t> partners(corners.size());
  for (std::uint32_t i = 0; i < corners.size(); ++i) {
    std::uint32_t& open_edge = open_edges[column(corners[i]) - column(left)];
    const auto end_edge_at = [&](std::uint32_t end) {
      partners[end] = open_edge;
      partners[open_edge] = end;
    };
    if (i + 1 < corners.size() && corners[i + 1].at() == corners[i].at()) {
      // Two of the object's pixels meet diagonally, and a ring that turned around each would touch
      // itself. With their vertical edges swapped, the rings turn around the other two pixels.
      const bool first_goes_down = corners[i].goes_down();
      end_edge_at(first_goes_down ? i : i + 1);
      open_edge = first_goes_down ? i + 1 : i;
      ++i;
    } else if (corners[i].goes_down()) {
      open_edge = i;
    } else {
      end_edge_at(i);
    }
  }
  return partners;
}

/// Links all corners of one object, in any order, into its rings. Once they are sorted, corners 2n
/// and 2n + 1 are the ends of a horizontal edge.
inline std::vector<Ring> link_corners(std::vector<OutlineCorner> corners) {
  std::ranges::sort(corners);
  const std::vector<std::uint32_t> partners = vertical_partners(corners);
  std::vector<Ring> rings;
  std::vector<bool> edge_is_taken(corners.size() / 2);
  for (std::size_t first = 0; first < corners.size(); first += 2) {
    std::size_t edges = 0;
    for (std::size_t i = first; !edge_is_taken[i / 2]; i = partners[i ^ 1], ++edges) {
      edge_is_taken[i / 2] = true;
    }
    if (edges == 0) continue;
    Ring& ring = rings.emplace_back(2 * edges);
    for (std::size_t edge = 0, i = first; edge < edges; i = partners[i ^ 1], ++edge) {
      ring[2 * edge] = corners[i].at();
      ring[2 * edge + 1] = corners[i ^ 1].at();
    }
    if (rings.size() > 1) std::reverse(ring.begin() + 1, ring.end());
  }
  return rings;
}

}  // namespace encoding::detail
