#pragma once

// An exclusive prefix sum of integers. An index of a launch owns one chunk.

#include <cstdint>

#include "encoding/core/portable.hpp"

namespace encoding::detail {

inline constexpr Index scan_chunk = 32;

struct SumScanChunks {
  const std::int32_t* values;
  Index count;
  std::int32_t* sums;

  ENCODING_KERNEL void operator()(Index chunk) const {
    const Index end = min_of((chunk + 1) * scan_chunk, count);
    std::int32_t sum = 0;
    for (Index i = chunk * scan_chunk; i < end; ++i) sum += values[i];
    sums[chunk] = sum;
  }
};

struct ScanChunks {
  std::int32_t* values;
  Index count;
  const std::int32_t* earlier;  // the sum before each chunk; null for a single one

  ENCODING_KERNEL void operator()(Index chunk) const {
    const Index end = min_of((chunk + 1) * scan_chunk, count);
    std::int32_t sum = earlier != nullptr ? earlier[chunk] : 0;
    for (Index i = chunk * scan_chunk; i < end; ++i) {
      const std::int32_t own = values[i];
      values[i] = sum;
      sum += own;
    }
  }
};

}  // namespace encoding::detail
