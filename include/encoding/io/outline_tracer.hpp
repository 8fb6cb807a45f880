#pragma once

#include <algorithm>
#include <array>
#include <concepts>
#include <cstdint>
#include <functional>
#include <limits>
#include <span>
#include <utility>
#include <vector>

#include "encoding/io/image.hpp"
#include "encoding/io/outlines/link_corners.hpp"
#include "encoding/io/outlines/outline.hpp"

namespace encoding {

/// Finds the objects of a mask that comes in rows from the top, and hands each one's outline on as
/// soon as it has ended. It keeps only one row and the corners of the objects that reach that row.
///
///     OutlineTracer tracer(width, [&](const Outline& outline) { writer.add(outline); });
///     for (const Mask& band : bands) tracer.add_rows(std::span(band.values));
///     tracer.finish();
class OutlineTracer {
 public:
  /// Pixels with a negative label or a `skipped` one, such as the background's, are in no object.
  OutlineTracer(Index width, std::function<void(Outline)> take, std::vector<Index> skipped = {0})
      : width_(width), take_(std::move(take)), skipped_(std::move(skipped)), above_(empty_row()) {
    detail::require(width > 0 && width <= longest_side, "cannot trace a mask that is ", width,
                    " pixels wide; it must be 1 to ", longest_side);
  }

  /// Takes the next rows, any number of whole ones.
  template <std::integral Label>
  void add_rows(std::span<Label> labels) {
    detail::require(std::ssize(labels) % width_ == 0, "cannot trace ", labels.size(),
                    " labels, which are no whole rows of ", width_);
    detail::require(std::ssize(labels) / width_ <= longest_side - y_,
                    "cannot trace a mask of over ", longest_side, " rows");
    for (; !labels.empty(); labels = labels.subspan(width_)) {
      below_.assign(1, {-1});
      for (Index x = 0; x < width_;) {
        const Index begin = x;
        const Label label = labels[x];
        while (x < width_ && labels[x] == label) ++x;
        add_run(begin, x, static_cast<Index>(label));
      }
      below_.push_back({width_});
      advance();
    }
  }

  /// Ends the objects that reach the last row. Further rows begin a new mask.
  void finish() {
    below_ = empty_row();
    advance();
    y_ = 0;
  }

 private:
  static constexpr Index longest_side = std::numeric_limits<std::int32_t>::max();
  static constexpr Index none = -1;

  /// Pixels of one label in a row, up to the next run. A row has one beyond each of its ends too.
  struct Run {
    Index begin = 0;
    Index label = none;
    Index object = none;
  };

  struct OpenObject {
    Index label = 0;
    Index area = 0;
    Index joined_to = none;   ///< The object that has taken this one's corners over.
    Index next_place = none;  ///< Its position once the ended objects are dropped.
    std::vector<detail::OutlineCorner> corners{};
  };

  [[nodiscard]] std::vector<Run> empty_row() const { return {{-1}, {width_}}; }

  void add_run(Index begin, Index end, Index label) {
    if (label < 0 || std::ranges::find(skipped_, label) != skipped_.end()) {
      below_.push_back({begin});
      return;
    }
    below_.push_back({begin, label, std::ssize(objects_)});
    objects_.push_back({.label = label, .area = end - begin});
  }

  Index object_of(const Run& run) {
    Index root = run.object;
    while (objects_[root].joined_to != none) root = objects_[root].joined_to;
    for (Index on = run.object; on != root;) on = std::exchange(objects_[on].joined_to, root);
    return root;
  }

  void join(Index kept, Index other) {
    if (kept == other) return;
    if (objects_[kept].corners.size() < objects_[other].corners.size()) std::swap(kept, other);
    const auto corners = std::move(objects_[other].corners);
    objects_[kept].corners.insert(objects_[kept].corners.end(), corners.begin(), corners.end());
    objects_[kept].area += objects_[other].area;
    objects_[other].joined_to = kept;
  }

  /// `around` has the four pixels at a point: above left, above right, below left and below right.
  void add_corners(PixelCorner at, const std::array<const Run*, 4>& around) {
    for (int place = 0; place < 4; ++place) {
      const Run& own = *around[place];
      if (own.label == none) continue;
      const bool same_beside = around[place ^ 1]->label == own.label;
      const bool same_over_or_under = around[place ^ 2]->label == own.label;
      const bool is_convex = !same_beside && !same_over_or_under;
      const bool is_concave =
          same_beside && same_over_or_under && around[place ^ 3]->label != own.label;
      if (!is_convex && !is_concave) continue;
      const int enclosed = is_convex ? place : place ^ 3;  // The pixel between the two edges.
      objects_[object_of(own)].corners.emplace_back(at, enclosed % 2 == 1, enclosed >= 2);
    }
  }

  /// Walks the line between the rows above and below, stopping wherever either changes its label.
  void advance() {
    const Run* above = above_.data();
    const Run* below = below_.data();
    for (Index x = 0; x < width_;) {
      x = min_of(above[1].begin, below[1].begin);
      const std::array around{above, above[1].begin == x ? above + 1 : above, below,
                              below[1].begin == x ? below + 1 : below};
      above = around[1];
      below = around[3];
      if (above->label == below->label && above->label != none) {
        join(object_of(*above), object_of(*below));
      }
      add_corners({static_cast<std::int32_t>(x), static_cast<std::int32_t>(y_)}, around);
    }
    hand_on_ended_objects();
    std::swap(above_, below_);
    ++y_;
  }

  void hand_on_ended_objects() {
    for (Run& run : below_) {
      if (run.label == none) continue;
      OpenObject& object = objects_[object_of(run)];
      if (object.next_place == none) {
        object.next_place = std::ssize(continued_);
        continued_.push_back(
            {.label = object.label, .area = object.area, .corners = std::move(object.corners)});
      }
      run.object = object.next_place;
    }
    for (OpenObject& object : objects_) {
      if (object.joined_to == none && object.next_place == none) take_(outline_of(object));
    }
    objects_.clear();
    std::swap(objects_, continued_);
  }

  [[nodiscard]] Outline outline_of(OpenObject& object) const {
    std::vector<Ring> rings = detail::link_corners(std::move(object.corners));
    const auto [left, right] = std::ranges::minmax(rings[0], {}, &PixelCorner::x);
    const Index top = rings[0][0].y;
    return {
        object.label, object.area, {top, left.x, {y_ - top, right.x - left.x}}, std::move(rings)};
  }

  Index width_;
  std::function<void(Outline)> take_;
  std::vector<Index> skipped_;
  Index y_ = 0;  // The line between `above_` and `below_`.
  std::vector<Run> above_;
  std::vector<Run> below_;
  std::vector<OpenObject> objects_;
  std::vector<OpenObject> continued_;  // Kept only to reuse its memory.
};

/// The outlines of all objects in a mask, in the order of their last rows. See `OutlineTracer`.
inline std::vector<Outline> trace_outlines(const Mask& mask, std::vector<Index> skipped = {0}) {
  detail::require_mask(mask);
  std::vector<Outline> outlines;
  OutlineTracer tracer(
      mask.size.width, [&](Outline outline) { outlines.push_back(std::move(outline)); },
      std::move(skipped));
  tracer.add_rows(std::span(mask.values));
  tracer.finish();
  return outlines;
}

}  // namespace encoding
