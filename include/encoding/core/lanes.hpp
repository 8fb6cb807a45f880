#pragma once

// The storage behind Pack: a SIMD register on the host, an array under nvcc and for one lane.

#include <array>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <type_traits>

#include "encoding/core/portable.hpp"

// The two layouts must not share a linker name in a program that mixes compilers.
#if defined(__CUDACC__) || defined(ENCODING_EMULATED_DEVICE)
#define ENCODING_LANES_ABI array_lanes
#else
#define ENCODING_LANES_ABI simd_lanes
#endif

namespace encoding::detail {

/// The floats in the widest vector register that the host's compiler may use.
#if defined(__AVX512F__)
inline constexpr int simd_width = 16;
#elif defined(__AVX__)
inline constexpr int simd_width = 8;
#else
inline constexpr int simd_width = 4;
#endif

template <class To, class From>
ENCODING_KERNEL To same_bits(From from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  memcpy(&to, &from, sizeof(To));
  return to;
}

/// The upper half of fp32 bits, rounded to nearest even. NaN stays NaN.
template <class Bits>
ENCODING_KERNEL Bits round_to_bfloat16(Bits bits) {
  const Bits upper = bits >> 16U;
  return (bits & 0x7FFFFFFFU) > 0x7F800000U ? upper | 0x40U
                                            : (bits + 0x7FFFU + (upper & 1U)) >> 16U;
}

// NOLINTBEGIN(modernize-avoid-c-arrays): std::array's members are host functions
/// W elements that a device moves with one instruction, where the address allows it.
template <class T, int W>
struct alignas(sizeof(T) * W < 16 ? sizeof(T) * W : 16) Chunk {
  T values[W];

  ENCODING_KERNEL static Chunk load(const T* from) {
    if (is_aligned(from)) return *reinterpret_cast<const Chunk*>(from);
    Chunk chunk;
    ENCODING_UNROLL
    for (int i = 0; i < W; ++i) chunk.values[i] = from[i];
    return chunk;
  }
  ENCODING_KERNEL void store(T* to) const {
    if (is_aligned(to)) {
      *reinterpret_cast<Chunk*>(to) = *this;
      return;
    }
    ENCODING_UNROLL
    for (int i = 0; i < W; ++i) to[i] = values[i];
  }

 private:
  ENCODING_KERNEL static bool is_aligned([[maybe_unused]] const T* address) {
#if defined(__CUDA_ARCH__) || defined(ENCODING_EMULATED_DEVICE)
    return W > 1 && reinterpret_cast<std::uintptr_t>(address) % alignof(Chunk) == 0;
#else
    return false;
#endif
  }
};
// NOLINTEND(modernize-avoid-c-arrays)

template <int W>
struct ArrayLanes {
  Chunk<float, W> chunk;

  template <class F>
  ENCODING_KERNEL static ArrayLanes generate(F lane) {
    ArrayLanes lanes;
    ENCODING_UNROLL
    for (int i = 0; i < W; ++i) lanes.set(i, lane(i));
    return lanes;
  }
  template <class F, class... Operands>
  ENCODING_KERNEL static ArrayLanes zip(F combine, Operands... operands) {
    ArrayLanes lanes;
    ENCODING_UNROLL
    for (int i = 0; i < W; ++i) lanes.set(i, combine(operands.get(i)...));
    return lanes;
  }
  ENCODING_KERNEL static ArrayLanes broadcast(float value) {
    return generate([value](int) { return value; });
  }
  ENCODING_KERNEL static ArrayLanes load(const float* from) {
    return {Chunk<float, W>::load(from)};
  }
  ENCODING_KERNEL static ArrayLanes load_bfloat16(const std::uint16_t* from) {
    const auto halves = Chunk<std::uint16_t, W>::load(from);
    return generate(
        [&](int i) { return same_bits<float>(std::uint32_t{halves.values[i]} << 16U); });
  }

  [[nodiscard]] ENCODING_KERNEL float get(int i) const { return chunk.values[i]; }
  ENCODING_KERNEL void set(int i, float value) { chunk.values[i] = value; }
  ENCODING_KERNEL static void keep_in_register() {}
  template <class F>
  [[nodiscard]] ENCODING_KERNEL float fold(F combine) const {
    float result = get(0);
    ENCODING_UNROLL
    for (int i = 1; i < W; ++i) result = combine(result, get(i));
    return result;
  }
  ENCODING_KERNEL void store(float* to) const { chunk.store(to); }
  ENCODING_KERNEL void store_bfloat16(std::uint16_t* to) const {
    Chunk<std::uint16_t, W> halves;
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
    ENCODING_UNROLL
    for (int i = 0; i < W; i += 2) {
      std::uint32_t pair = 0;
      asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(get((i + 1) % W)), "f"(get(i)));
      memcpy(&halves.values[i], &pair, i + 1 < W ? 4 : 2);
    }
#else
    ENCODING_UNROLL
    for (int i = 0; i < W; ++i) {
      halves.values[i] =
          static_cast<std::uint16_t>(round_to_bfloat16(same_bits<std::uint32_t>(get(i))));
    }
#endif
    halves.store(to);
  }
  [[nodiscard]] ENCODING_KERNEL ArrayLanes exp() const {
    return zip([](float x) { return expf(x); }, *this);
  }
  [[nodiscard]] ENCODING_KERNEL ArrayLanes exp2() const {
    return zip([](float x) { return exp2f(x); }, *this);
  }
  [[nodiscard]] ENCODING_KERNEL ArrayLanes log() const {
    return zip([](float x) { return logf(x); }, *this);
  }
};

#if defined(__CUDACC__) || defined(ENCODING_EMULATED_DEVICE)

template <int W>
using Lanes = ArrayLanes<W>;

#else

template <class T, int W>
struct Register {
  // NOLINTNEXTLINE(modernize-use-using): GCC drops the attribute from a dependent alias
  typedef T Type __attribute__((vector_size(sizeof(T) * W)));
};

template <int W>
struct SimdLanes {
  using Floats = typename Register<float, W>::Type;
  using Words = typename Register<std::uint32_t, W>::Type;
  using Halves = typename Register<std::uint16_t, W>::Type;

  Floats values;

  template <class F, class... Operands>
  ENCODING_KERNEL static SimdLanes zip(F combine, Operands... operands) {
    return {combine(operands.values...)};
  }
  // Subtracting zero fills all lanes, and the compiler removes it, which it may not do for adding
  // zero.
  ENCODING_KERNEL static SimdLanes broadcast(float value) { return {value - Floats{}}; }
  ENCODING_KERNEL static SimdLanes load(const float* from) {
    Floats floats;
    std::memcpy(&floats, from, sizeof(floats));
    return {floats};
  }
  ENCODING_KERNEL static SimdLanes load_bfloat16(const std::uint16_t* from) {
    Halves halves;
    std::memcpy(&halves, from, sizeof(halves));
    return {same_bits<Floats>(__builtin_convertvector(halves, Words) << 16U)};
  }

  [[nodiscard]] ENCODING_KERNEL float get(int i) const { return values[i]; }
  ENCODING_KERNEL void set(int i, float value) { values[i] = value; }
  ENCODING_KERNEL void keep_in_register() {
#ifdef __x86_64__  // Elsewhere, arithmetic takes no operand from memory.
    if constexpr (W >= 4 && W <= simd_width) asm("" : "+v"(values));
#endif
  }
  /// Combines all lanes, half with half, so that few steps wait for each other.
  template <class F>
  [[nodiscard]] ENCODING_KERNEL float fold(F combine) const {
    if constexpr (W == 2) {
      return combine(get(0), get(1));
    } else {
      using Half = SimdLanes<W / 2>;
      const auto [low, high] = __builtin_bit_cast(std::array<Half, 2>, values);
      return Half::zip(combine, low, high).fold(combine);
    }
  }
  ENCODING_KERNEL void store(float* to) const {
    // A typed store, unlike memcpy, tells the compiler that pointers and sizes did not change.
    // NOLINTNEXTLINE(modernize-use-using)
    typedef Floats Unaligned __attribute__((aligned(4)));
    *reinterpret_cast<Unaligned*>(to) = values;
  }
  ENCODING_KERNEL void store_bfloat16(std::uint16_t* to) const {
    const Halves halves =
        __builtin_convertvector(round_to_bfloat16(same_bits<Words>(values)), Halves);
    std::memcpy(to, &halves, sizeof(halves));
  }

  /// e^x = 2^n * e^r with |r| <= ln(2) / 2, and a Taylor series for e^r: within 2 ulp.
  /// Results below 1e-38 are 0; those above 1e38 are infinite.
  [[nodiscard]] ENCODING_KERNEL SimdLanes exp() const {
    constexpr float lowest = -87.0F;
    constexpr float highest = 88.0F;
    constexpr float rounder = 0x1.8p23F;  // adding it leaves the nearest integer in the low bits
    const Floats shifted = values * 1.44269504F + rounder;
    const Floats n = shifted - rounder;
    const Floats r = (values - n * 0.693359375F) + n * 2.12194440e-4F;
    Floats series = r * (1.0F / 5040) + 1.0F / 720;
    series = series * r + 1.0F / 120;
    series = series * r + 1.0F / 24;
    series = series * r + 1.0F / 6;
    series = series * r + 0.5F;
    series = series * r + 1.0F;
    series = series * r + 1.0F;
    const Floats result = series * same_bits<Floats>((same_bits<Words>(shifted) + 127U) << 23U);
    return {values < lowest ? Floats{} : (values > highest ? HUGE_VALF - Floats{} : result)};
  }

  /// A minimax fit of 2^r for |r| <= 1/2. Its halves do not wait for each other, since the
  /// processor overlaps only a few packs' work.
  [[nodiscard]] ENCODING_KERNEL SimdLanes exp2() const {
    // Adding this leaves the biased exponent of the nearest integer in the low bits.
    constexpr float rounder = 0x1.8p23F + 127;
    const Floats shifted = values + rounder;
    const Floats r = values - (shifted - rounder);
    const Floats square = r * r;
    const Floats high =
        (r * 1.3264727e-3F + 9.6715129e-3F) * square + (r * 5.5507336e-2F + 2.4022242e-1F);
    const Floats series = high * square + (r * 6.9314698e-1F + 1.0F);
    return {series * same_bits<Floats>(same_bits<Words>(shifted) << 23U)};
  }

  /// x = 2^n * m with m within a factor of sqrt(2) of 1, and a series for log m: within 3 ulp.
  [[nodiscard]] ENCODING_KERNEL SimdLanes log() const {
    using Integers = typename Register<std::int32_t, W>::Type;
    constexpr std::uint32_t root_of_half = 0x3F3504F3;
    const auto is_subnormal = values < 0x1p-126F;
    const Words bits = same_bits<Words>(is_subnormal ? values * 0x1p23F : values) - root_of_half;
    const Floats n = __builtin_convertvector(same_bits<Integers>(bits) >> 23, Floats) -
                     (is_subnormal ? 23.0F - Floats{} : Floats{});
    const Floats m = same_bits<Floats>((bits & 0x7FFFFFU) + root_of_half);
    const Floats s = (m - 1.0F) / (m + 1.0F);
    Floats series = s * s * (2.0F / 9) + 2.0F / 7;
    series = series * (s * s) + 2.0F / 5;
    series = series * (s * s) + 2.0F / 3;
    series = series * (s * s) + 2.0F;
    const Floats result = series * s + n * 0.693147181F;
    const Floats edge = values == 0.0F ? -HUGE_VALF - Floats{} : NAN - Floats{};
    return {values > 0.0F ? (values < HUGE_VALF ? result : values) : edge};
  }
};

template <int W>
using Lanes = std::conditional_t<W == 1, ArrayLanes<1>, SimdLanes<W>>;

#endif

}  // namespace encoding::detail
