#pragma once

// Filled shapes and wide lines, with the pixels that Pillow's ImageDraw gives them. LabelMe makes
// its masks with that. Unlike in the COCO API, a shape includes its outline.

#include <algorithm>
#include <cmath>
#include <concepts>
#include <cstdint>
#include <span>
#include <vector>

#include "encoding/data/labels/regions.hpp"

namespace encoding::detail {

/// The nearest whole number, with halves away from zero. Pillow adds in the argument's own
/// precision only where that is positive.
template <std::floating_point Real>
Index round_half_out(Real x) {
  return static_cast<Index>(x >= 0 ? std::floor(x + Real{0.5}) : -std::floor(0.5 - double{x}));
}
/// The same, with halves towards zero.
template <std::floating_point Real>
Index round_half_in(Real x) {
  return static_cast<Index>(x >= 0 ? std::ceil(x - Real{0.5}) : -std::ceil(-double{x} - 0.5));
}

/// A side of a polygon that is not level.
class SlopedEdge {
 public:
  SlopedEdge(Vertex from, Vertex to)
      : top(min_of(from.y, to.y)),
        bottom(max_of(from.y, to.y)),
        start_(from),
        run_(static_cast<float>(to.x - from.x) / static_cast<float>(to.y - from.y)) {}

  [[nodiscard]] bool spans(Index y) const { return y >= top && y <= bottom; }
  /// Whether the edge ends in the row, and is not upright.
  [[nodiscard]] bool slants_from(Index y) const { return (y == top || y == bottom) && run_ != 0; }
  /// In single precision and without a fused multiply-add, or some crossings would round otherwise.
  [[nodiscard]] float x_at(Index y) const {
    const volatile float shift = static_cast<float>(y - start_.y) * run_;
    return shift + static_cast<float>(start_.x);
  }

  Index top;
  Index bottom;

 private:
  Vertex start_;
  float run_;
};

/// Paints shapes in one label on a mask. What lies outside the mask is dropped.
class Canvas {
 public:
  Canvas(Mask& mask, std::uint16_t label) : mask_(&mask), label_(label) {}

  /// Both corners belong to it.
  void rectangle(Vertex a, Vertex b) {
    const Index end = min_of(max_of(a.y, b.y) + 1, mask_->size.height);
    for (Index y = max_of<Index>(min_of(a.y, b.y), 0); y < end; ++y)
      fill_row(y, min_of(a.x, b.x), max_of(a.x, b.x));
  }

  /// Filled by the even-odd rule.
  void polygon(std::span<const Vertex> corners) {
    std::vector<SlopedEdge> edges;
    Index top = mask_->size.height;
    Index bottom = 0;
    for (std::size_t i = 0; i < corners.size(); ++i) {
      const Vertex from = corners[i];
      const bool closes = i + 1 == corners.size();
      const Vertex to = corners[closes ? 0 : i + 1];
      top = min_of(top, from.y);
      bottom = max_of(bottom, from.y);
      if (from.y != to.y) {
        edges.emplace_back(from, to);
      } else if (!closes || from.x != to.x) {
        fill_row(from.y, min_of(from.x, to.x), max_of(from.x, to.x));
      }
    }
    std::vector<float> crossings;
    for (Index y = max_of<Index>(top, 0); y <= min_of(bottom, mask_->size.height - 1); ++y) {
      crossings.clear();
      for (std::size_t i = 0; i < edges.size(); ++i) {
        if (!edges[i].spans(y)) continue;
        if (y == edges[i].bottom && y < bottom) {  // Counted twice, it leaves the parity as it is.
          crossings.insert(crossings.end(), 2, edges[i].x_at(y));
        } else {
          crossings.push_back(crossing(edges[i], std::span(edges).first(i), y));
        }
      }
      std::ranges::sort(crossings);
      for (std::size_t i = 0; i + 1 < crossings.size(); i += 2)
        fill_row(y, round_half_out(crossings[i]), round_half_in(crossings[i + 1]));
    }
  }

  /// The ellipse in a box. Its outline is walked through one quarter, in half pixels from the
  /// centre, always to the neighbour that misses the ellipse's equation by the least.
  void ellipse(Vertex top_left, Vertex bottom_right) {
    const Index a = bottom_right.x - top_left.x;
    const Index b = bottom_right.y - top_left.y;
    if (a + b == 0) return;
    const auto miss = [&](Vertex at) {
      const auto square = [](Index n) { return static_cast<long double>(n) * n; };
      return std::abs(square(a * at.y) + square(b * at.x) - square(a * b));
    };
    for (Vertex at{a, b % 2}; at.y <= b;) {
      for (const Index y : {b - at.y, b + at.y})
        fill_row(top_left.y + y / 2, top_left.x + (a - at.x) / 2, top_left.x + (a + at.x) / 2);
      for (const Index row = at.y; at.y == row;) {
        const Vertex down{at.x, at.y + 2};
        at = at.x < 2 ? down
                      : std::ranges::min({down, {at.x - 2, down.y}, {at.x - 2, at.y}}, {}, miss);
      }
    }
  }

  /// A bar with square ends. The odd half pixel of an even width goes to one side.
  void line(Vertex from, Vertex to, Index width) {
    const auto dx = static_cast<double>(to.x - from.x);
    const auto dy = static_cast<double>(to.y - from.y);
    if (dx == 0 && dy == 0) return fill_row(from.y, from.x, from.x);
    const auto reach = [&](Index pixels, double along) {
      return round_half_in(unfused(static_cast<double>(pixels) / std::hypot(dx, dy), along));
    };
    const Index more = width / 2;
    const Index less = (width - 1) / 2;
    const Vertex left{-reach(less, dy), reach(more, dx)};
    const Vertex right{reach(more, dy), -reach(less, dx)};
    const auto moved = [](Vertex end, Vertex by) { return Vertex{end.x + by.x, end.y + by.y}; };
    polygon(std::vector{moved(from, left), moved(to, left), moved(to, right), moved(from, right)});
  }

 private:
  void fill_row(Index y, Index first, Index last) {
    first = max_of<Index>(first, 0);
    last = min_of(last, mask_->size.width - 1);
    if (y >= 0 && y < mask_->size.height && first <= last)
      std::fill_n(mask_->at(y, first), last - first + 1, label_);
  }

  /// Where an edge crosses a row. At a sharp corner with an earlier edge, the crossing is drawn out
  /// to the next row's pixels, so that the tip is not left on its own.
  static float crossing(const SlopedEdge& edge, std::span<const SlopedEdge> earlier, Index y) {
    const float x = edge.x_at(y);
    if (!edge.slants_from(y)) return x;
    const Index next = y == edge.bottom ? y - 1 : y + 1;
    const auto partner = std::ranges::find_if(earlier, [&](const SlopedEdge& other) {
      return other.slants_from(y) && other.spans(next) &&
             std::round(other.x_at(y)) == std::round(x);
    });
    if (partner == earlier.end()) return x;
    const float least = std::min(edge.x_at(next), partner->x_at(next));
    const float most = std::max(edge.x_at(next), partner->x_at(next));
    if (x > most + 1) return std::round(most) + 1;
    return x < least - 1 ? std::round(least) - 1 : x;
  }

  Mask* mask_;
  std::uint16_t label_;
};

}  // namespace encoding::detail
