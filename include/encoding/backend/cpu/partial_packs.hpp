#pragma once

// Reads and writes the last pack of a row whose channels are no multiple of the vector's width,
// without touching the memory after it.

#include <array>
#include <bit>

#include "encoding/backend/cpu/convolution/product.hpp"

#if defined(__AVX512F__) && !defined(__CUDACC__) && !defined(ENCODING_EMULATED_DEVICE)
#include <immintrin.h>
#define ENCODING_MASKED_LANES 1
#endif

namespace encoding::detail {

// NOLINTBEGIN(portability-simd-intrinsics): masks have no portable form

/// The first `count` lanes from memory, and zeros in the others.
ENCODING_INLINE Vector load_lanes(const float* from, Index count) {
  if (count == simd_width) return Vector::load(from);
#ifdef ENCODING_MASKED_LANES
  return std::bit_cast<Vector>(_mm512_maskz_loadu_ps((1U << count) - 1, from));
#else
  std::array<float, simd_width> lanes{};
  ENCODING_UNROLL
  for (int lane = 0; lane < simd_width; ++lane) {
    if (lane < count) lanes[lane] = from[lane];
  }
  return Vector::load(lanes.data());
#endif
}

ENCODING_INLINE void store_lanes(Vector values, float* to, Index count) {
  if (count == simd_width) return values.store(to);
#ifdef ENCODING_MASKED_LANES
  _mm512_mask_storeu_ps(to, (1U << count) - 1, same_bits<__m512>(values));
#else
  ENCODING_UNROLL
  for (int lane = 0; lane < simd_width; ++lane) {
    if (lane < count) to[lane] = values[lane];
  }
#endif
}

// NOLINTEND(portability-simd-intrinsics)

}  // namespace encoding::detail
