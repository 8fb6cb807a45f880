#pragma once

// A stable radix sort of equally long segments. An index of a launch owns a chunk of one segment
// and that chunk's counters, so nothing is atomic and the result is always the same.

#include <cstdint>

#include "encoding/core/lanes.hpp"
#include "encoding/core/portable.hpp"

namespace encoding::detail {

struct SortItem {
  std::uint32_t key;
  std::uint32_t payload;
};

/// The bits of a float without its sign, which are ordered as its magnitude is.
ENCODING_KERNEL std::uint32_t magnitude_bits(float value) {
  return same_bits<std::uint32_t>(value) & 0x7FFFFFFFU;
}

/// A key that sorts after every real one.
inline constexpr std::uint32_t last_key = 0xFFFFFFFF;

struct SortLayout {
  static constexpr Index chunk_items = 1024;
  static constexpr Index digits = 256;

  Index length;        // of a segment
  const float* sizes;  // optional; a segment whose entry is 0 is passed over

  [[nodiscard]] ENCODING_KERNEL Index chunks() const { return ceil_div(length, chunk_items); }
  [[nodiscard]] ENCODING_KERNEL bool skips(Index segment) const {
    return sizes != nullptr && sizes[segment] == 0;
  }
  /// `chunk` counts the chunks of all segments, and the result their items.
  [[nodiscard]] ENCODING_KERNEL Index begin(Index chunk) const {
    return chunk / chunks() * length + chunk % chunks() * chunk_items;
  }
  [[nodiscard]] ENCODING_KERNEL Index end(Index chunk) const {
    return min_of(begin(chunk) + chunk_items, (chunk / chunks() + 1) * length);
  }
};

struct CountDigits {
  const SortItem* items;
  SortLayout layout;
  unsigned shift;
  std::int32_t* counts;

  ENCODING_KERNEL void operator()(Index chunk) const {
    if (layout.skips(chunk / layout.chunks())) return;
    std::int32_t* const own = counts + chunk * SortLayout::digits;
    for (Index digit = 0; digit < SortLayout::digits; ++digit) own[digit] = 0;
    const Index end = layout.end(chunk);
    for (Index i = layout.begin(chunk); i < end; ++i) ++own[(items[i].key >> shift) & 0xFFU];
  }
};

/// Replaces each count by the sum of those above it in its column of a segment's table.
struct SumEarlierCounts {
  std::int32_t* counts;
  SortLayout layout;
  Index rows;
  Index columns;
  std::int32_t* totals;  // optional

  ENCODING_KERNEL void operator()(Index index) const {
    const Index segment = index / columns;
    if (layout.skips(segment)) return;
    std::int32_t* const column = counts + segment * rows * columns + index % columns;
    std::int32_t sum = 0;
    for (Index row = 0; row < rows; ++row) {
      const std::int32_t own = column[row * columns];
      column[row * columns] = sum;
      sum += own;
    }
    if (totals != nullptr) totals[index] = sum;
  }
};

struct PlaceByDigit {
  const SortItem* from;
  SortItem* to;
  SortLayout layout;
  unsigned shift;
  std::int32_t* earlier;  // items with each digit, in the segment's chunks before this one
  const std::int32_t* digit_starts;

  ENCODING_KERNEL void operator()(Index chunk) const {
    const Index segment = chunk / layout.chunks();
    if (layout.skips(segment)) return;
    std::int32_t* const next = earlier + chunk * SortLayout::digits;
    for (Index digit = 0; digit < SortLayout::digits; ++digit) {
      next[digit] += digit_starts[segment * SortLayout::digits + digit];
    }
    SortItem* const sorted = to + segment * layout.length;
    const Index end = layout.end(chunk);
    for (Index i = layout.begin(chunk); i < end; ++i) {
      const SortItem item = from[i];
      sorted[next[(item.key >> shift) & 0xFFU]++] = item;
    }
  }
};

}  // namespace encoding::detail
