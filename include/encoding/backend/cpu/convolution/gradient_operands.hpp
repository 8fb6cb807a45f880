#pragma once

// How a weight gradient reads pixels into the 32-bit words of a matrix product: one fp32 pixel to a
// row of words, or two bf16 pixels where the processor multiplies pairs.

#include <bit>
#include <cstdint>

#include "encoding/backend/cpu/convolution/product.hpp"

#if defined(__AVX512BF16__) && !defined(__CUDACC__) && !defined(ENCODING_EMULATED_DEVICE)
#include <immintrin.h>
#define ENCODING_BF16_PAIRS 1
#endif

namespace encoding::detail {

struct FloatOperands {
  using Products = FloatProducts;
  using Element = float;
  static constexpr Index pixels = 1;

  ENCODING_INLINE static Vector load(const float* const* rows, Index channel) {
    return Vector::load(rows[0] + channel);
  }
};

#ifdef ENCODING_BF16_PAIRS

inline constexpr bool has_pair_products = true;

// NOLINTBEGIN(portability-simd-intrinsics): the instruction has no portable form
struct PairOperands {
  using Products = PairOperands;
  using Element = std::uint16_t;
  static constexpr Index pixels = 2;

  ENCODING_INLINE static Vector load(const std::uint16_t* const* rows, Index channel) {
    using Words = SimdLanes<simd_width>::Words;
    const auto bits = [&](int pixel) {
      return same_bits<Words>(Vector::load_bfloat16(rows[pixel] + channel));
    };
    return std::bit_cast<Vector>(bits(0) | bits(1) >> 16U);
  }
  ENCODING_INLINE static Vector add(Vector sum, float a, Vector b) {
    return std::bit_cast<Vector>(_mm512_dpbf16_ps(
        same_bits<__m512>(sum), same_bits<__m512bh>(_mm512_set1_ps(a)), same_bits<__m512bh>(b)));
  }
};
// NOLINTEND(portability-simd-intrinsics)

#else

inline constexpr bool has_pair_products = false;

#endif

}  // namespace encoding::detail
