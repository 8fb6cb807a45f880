#pragma once

#include <algorithm>
#include <cstddef>
#include <map>
#include <utility>
#include <vector>

#include "encoding/io/outlines/outline.hpp"

namespace encoding::detail {

/// The position of a ring in an outline, and that of a corner, or of the edge after it, in the
/// ring.
using RingPlace = std::pair<std::size_t, std::size_t>;

/// For each edge, the holes whose first corner has only the object between it and that edge above.
inline std::map<RingPlace, std::vector<std::size_t>> holes_under_edges(const Outline& outline) {
  const std::vector<Ring>& rings = outline.rings;
  const auto row_of = [&](RingPlace edge) { return rings[edge.first][edge.second].y; };
  // An edge that runs to the right has the object below it.
  std::vector<RingPlace> top_edges;
  for (std::size_t r = 0; r < rings.size(); ++r) {
    for (std::size_t i = 0; i + 1 < rings[r].size(); ++i) {
      if (rings[r][i].x < rings[r][i + 1].x) top_edges.emplace_back(r, i);
    }
  }
  std::ranges::sort(top_edges, {}, row_of);

  std::map<RingPlace, std::vector<std::size_t>> holes;
  std::vector<RingPlace> last_edge_in_column(outline.box.size.width);
  const auto column = [&](PixelCorner corner) {
    return last_edge_in_column.begin() + (corner.x - outline.box.left);
  };
  auto edge = top_edges.begin();
  for (std::size_t hole = 1; hole < rings.size(); ++hole) {
    for (; edge != top_edges.end() && row_of(*edge) < rings[hole][0].y; ++edge) {
      const PixelCorner* const ends = &rings[edge->first][edge->second];
      std::fill(column(ends[0]), column(ends[1]), *edge);
    }
    holes[*column(rings[hole][0])].push_back(hole);
  }
  // The path will take them from the back.
  for (auto& [place, under] : holes) {
    std::ranges::sort(under, {}, [&](std::size_t hole) { return -rings[hole][0].x; });
  }
  return holes;
}

/// An outline as one closed path, for formats whose polygons have no holes. The path goes down to
/// each hole and back by the same vertical cut, which lies between pixels and so takes none away.
inline Ring join_holes(const Outline& outline) {
  if (outline.rings.size() == 1) return outline.rings[0];
  std::map<RingPlace, std::vector<std::size_t>> holes = holes_under_edges(outline);
  Ring path;
  const auto go_to = [&](PixelCorner corner) {
    if (path.empty() || path.back() != corner) path.push_back(corner);
  };
  go_to(outline.rings[0][0]);
  // Holes can hang under each other too deep for recursion.
  for (std::vector<RingPlace> open{{0, 0}}; !open.empty();) {
    const auto [r, i] = open.back();
    const Ring& ring = outline.rings[r];
    const auto under = holes.find(open.back());
    if (i == ring.size()) {
      open.pop_back();
      if (!open.empty()) go_to({ring[0].x, outline.rings[open.back().first][open.back().second].y});
    } else if (under != holes.end() && !under->second.empty()) {
      const PixelCorner start = outline.rings[under->second.back()][0];
      go_to({start.x, ring[i].y});
      go_to(start);
      open.emplace_back(under->second.back(), 0);
      under->second.pop_back();
    } else {
      go_to(ring[++open.back().second % ring.size()]);
    }
  }
  path.pop_back();  // It is the first corner again.
  return path;
}

}  // namespace encoding::detail
