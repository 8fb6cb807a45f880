#pragma once

#include <cstdint>

/// Host code that belongs inside its caller's loop.
#define ENCODING_INLINE __attribute__((always_inline)) inline

/// Marks a function that kernels may call: it compiles for the host and for the device.
#ifdef __CUDACC__
#define ENCODING_KERNEL __host__ __device__ __forceinline__
#else
#define ENCODING_KERNEL ENCODING_INLINE
#endif

/// Host code that gains nothing from being copied into each caller, which costs compile time.
#if defined(__clang__) || defined(__CUDACC__)
#define ENCODING_OUT_OF_LINE __attribute__((noinline))
#else
#define ENCODING_OUT_OF_LINE __attribute__((noinline, noclone))
#endif
/// The default copies, moves and destructor of a class that is handled in very many places.
// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a type
#define ENCODING_COPIES_OUT_OF_LINE(Type)                          \
  ENCODING_OUT_OF_LINE Type(const Type&) = default;                \
  ENCODING_OUT_OF_LINE Type(Type&&) noexcept = default;            \
  ENCODING_OUT_OF_LINE Type& operator=(const Type&) = default;     \
  ENCODING_OUT_OF_LINE Type& operator=(Type&&) noexcept = default; \
  ENCODING_OUT_OF_LINE ~Type() = default
// NOLINTEND(bugprone-macro-parentheses)
/// Host code that runs only on failure. All that leads to it is optimised for size.
#define ENCODING_COLD __attribute__((noinline, cold))

/// Asks for the next loop, whose count is a constant, to be unrolled.
#if defined(__CUDA_ARCH__)
#define ENCODING_UNROLL _Pragma("unroll")
#elif defined(__CUDACC__)
#define ENCODING_UNROLL
#else
#define ENCODING_UNROLL _Pragma("GCC unroll 16")
#endif

/// Keeps the next loop as it is, where unrolling would only make the code longer.
#if defined(__CUDA_ARCH__)
#define ENCODING_ROLLED _Pragma("unroll 1")
#elif defined(__CUDACC__)
#define ENCODING_ROLLED
#else
#define ENCODING_ROLLED _Pragma("GCC unroll 1")
#endif

namespace encoding {

/// The signed 64-bit type of every size, count and position.
using Index = std::int64_t;

// The standard library's min, max and clamp are host functions, which device code must not call.
/// The lesser of two values, in a kernel or on the host.
template <class T>
ENCODING_KERNEL constexpr T min_of(T a, T b) {
  return b < a ? b : a;
}
/// The greater of two values, in a kernel or on the host.
template <class T>
ENCODING_KERNEL constexpr T max_of(T a, T b) {
  return a < b ? b : a;
}

namespace detail {
/// x - x is 0 only for a finite x.
ENCODING_KERNEL bool is_finite(float value) { return value - value == 0; }  // NOLINT
}  // namespace detail

/// The quotient rounded up, for a positive divisor and a dividend that is not negative.
ENCODING_KERNEL constexpr Index ceil_div(Index dividend, Index divisor) {
  return (dividend + divisor - 1) / divisor;
}
/// The least multiple of `multiple` that is not below `value`.
ENCODING_KERNEL constexpr Index round_up(Index value, Index multiple) {
  return ceil_div(value, multiple) * multiple;
}

}  // namespace encoding
