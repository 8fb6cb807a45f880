#pragma once

// Sets of pixels, as images of 0 and 1.

#include <algorithm>
#include <concepts>
#include <cstdint>
#include <optional>
#include <vector>

#include "encoding/io/image.hpp"

namespace encoding::detail {

/// The pixels whose position, counted along the rows, `holds` accepts.
template <std::predicate<Index> Holds>
Image pixels_where(Size size, const Holds& holds) {
  Image set(size);
  std::uint8_t* const values = set.values.data();
  for (Index i = 0; i < size.area(); ++i) values[i] = holds(i) ? 1 : 0;
  return set;
}

inline Index pixel_count(const Image& set) { return std::ranges::count(set.values, 1); }

/// The least box that holds the pixel, and the given box if there is one.
inline PixelBox box_with_pixel(const std::optional<PixelBox>& box, Index y, Index x) {
  if (!box) return {y, x, {1, 1}};
  const Index top = min_of(box->top, y);
  const Index left = min_of(box->left, x);
  return {top, left, {max_of(box->bottom(), y + 1) - top, max_of(box->right(), x + 1) - left}};
}

/// Spreads the pixels of `value` by `radius` along the rows, and swaps rows with columns.
inline Image spread_and_transpose(const Image& set, std::uint8_t value, Index radius) {
  const auto [height, width] = set.size;
  Image result({width, height}, 1, 1 - value);
  for (Index y = 0; y < height; ++y) {
    const std::uint8_t* const row = set.at(y);
    Index filled = 0;
    for (Index x = 0; x < width; ++x) {
      if (row[x] != value) continue;
      const Index end = min_of(x + radius + 1, width);
      for (filled = max_of(filled, x - radius); filled < end; ++filled)
        *result.at(filled, y) = value;
    }
  }
  return result;
}

/// The set dilated by a square of side 2 `radius` + 1.
inline Image dilated(const Image& set, Index radius) {
  return spread_and_transpose(spread_and_transpose(set, 1, radius), 1, radius);
}
/// The set eroded by that square. The image's edge takes nothing away.
inline Image eroded(const Image& set, Index radius) {
  return spread_and_transpose(spread_and_transpose(set, 0, radius), 0, radius);
}

/// The exact squared distance from each pixel to the nearest one outside the set or the image:
/// first along the columns, then as the lower envelope of each row's parabolas.
inline Raster<Index> squared_depths(const Image& set) {
  const auto [height, width] = set.size;
  Raster<Index> depths(set.size);
  for (Index i = 0; i < set.size.area(); ++i) {
    if (set.values[i] != 0) depths.values[i] = 1 + (i >= width ? depths.values[i - width] : 0);
  }
  for (Index i = set.size.area() - 1; i >= 0; --i) {
    const Index below = i + width < set.size.area() ? depths.values[i + width] : 0;
    depths.values[i] = min_of(depths.values[i], below + 1);
  }
  struct Parabola {
    Index centre;
    Index floor;
    Index first;  // the first column at which it is the lowest

    [[nodiscard]] Index at(Index x) const { return (x - centre) * (x - centre) + floor; }
  };
  std::vector<Parabola> envelope;
  for (Index y = 0; y < height; ++y) {
    Index* const row = depths.at(y);
    envelope.assign(1, {-1, 0, -1});
    for (Index x = 0; x <= width; ++x) {
      Parabola next{x, x < width ? row[x] * row[x] : 0, 0};
      while (next.at(envelope.back().first) < envelope.back().at(envelope.back().first)) {
        envelope.pop_back();
      }
      const Parabola& last = envelope.back();
      next.first = (next.at(-1) - last.at(-1)) / (2 * (x - last.centre));
      if (next.first < width) envelope.push_back(next);
    }
    for (Index x = width - 1; x >= 0; --x) {
      while (envelope.back().first > x) envelope.pop_back();
      row[x] = envelope.back().at(x);
    }
  }
  return depths;
}

}  // namespace encoding::detail
