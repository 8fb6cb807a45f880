#pragma once

// The transforms of Winograd's F(M x M, 3 x 3), which makes M x M outputs from (M + 2)^2 products:
//
//   y = A' [(G g G') * (B' d B)] A
//
// The matrices follow from evaluating polynomials at M + 1 points and at infinity (Toom-Cook).

#include <algorithm>
#include <array>
#include <cstdint>
#include <functional>

#include "encoding/backend/cpu/convolution/product.hpp"

namespace encoding::detail::winograd {

/// Pairs +a and -a, then 0 where one is left over. Among such sets in eighths, these amplify
/// rounding errors least: 2.6, 4.8 and 11.5 times for M = 3, 4 and 5. The usual 0, 1, -1, 2, -2
/// give 10.8 for M = 4.
template <int M>
constexpr std::array<double, M + 1> points() {
  if constexpr (M == 3) {
    return {0.375, -0.375, 1.25, -1.25};
  } else if constexpr (M == 4) {
    return {0.625, -0.625, 1.5, -1.5, 0};
  } else {
    return {0.375, -0.375, 0.75, -0.75, 1.75, -1.75};
  }
}

enum class Operand : std::uint8_t { input, filter, output };

template <int M>
constexpr int side_of(Operand operand) {
  return operand == Operand::input ? M + 2 : operand == Operand::filter ? 3 : M;
}

/// The row of B', G or A for point p.
template <int M>
constexpr std::array<double, M + 2> matrix_row(Operand operand, int p) {
  constexpr auto at = points<M>();
  std::array<double, M + 2> row{1};
  double divisor = 1;
  for (int q = 0; q <= M; ++q) {
    if (q == p) continue;
    for (int j = M + 1; j >= 0; --j) row[j] = (j > 0 ? row[j - 1] : 0) - at[q] * row[j];
    if (p <= M) divisor *= at[p] - at[q];
  }
  if (operand == Operand::input) return row;
  row = {};
  if (p > M) {
    row[side_of<M>(operand) - 1] = 1;
    return row;
  }
  row[0] = operand == Operand::filter ? 1 / divisor : 1;
  for (int j = 1; j < side_of<M>(operand); ++j) row[j] = row[j - 1] * at[p];
  return row;
}

/// The rows that belong to pairs of points.
template <int M>
inline constexpr int paired_rows = (M + 1) / 2 * 2;

/// The matrix with each pair of rows replaced by their half sum and half difference, which have
/// zeros in every other place.
template <int M>
constexpr std::array<std::array<float, M + 2>, M + 2> folded_matrix(Operand operand) {
  std::array<std::array<float, M + 2>, M + 2> folded{};
  for (int p = 0; p < M + 2; ++p) {
    const bool paired = p < paired_rows<M>;
    const auto first = matrix_row<M>(operand, paired ? p / 2 * 2 : p);
    const auto second = matrix_row<M>(operand, paired ? p / 2 * 2 + 1 : p);
    const double sign = paired && p % 2 == 1 ? -1 : 1;
    for (int j = 0; j < M + 2; ++j)
      folded[p][j] = static_cast<float>((first[j] + sign * second[j]) / 2);
  }
  return folded;
}

/// One axis of a transform: to the M + 2 points or, by the transposed matrix, back from them.
template <int M, Operand Kind, bool ToPoints>
struct Transform {
  static constexpr int ins = ToPoints ? side_of<M>(Kind) : M + 2;
  static constexpr int outs = ToPoints ? M + 2 : side_of<M>(Kind);
  static constexpr auto matrix = folded_matrix<M>(Kind);

  ENCODING_INLINE static std::array<Vector, outs> apply(std::array<Vector, ins> in) {
    if constexpr (!ToPoints) unfold(in);
    std::array<Vector, outs> out;  // NOLINT(cppcoreguidelines-pro-type-member-init)
    ENCODING_UNROLL
    for (int i = 0; i < outs; ++i) {
      out[i] = -0.0F;  // the one value whose addition folds away
      ENCODING_UNROLL
      for (int j = 0; j < ins; ++j) {
        const float factor = ToPoints ? matrix[i][j] : matrix[j][i];
        if (factor != 0) out[i] += in[j] * factor;
      }
    }
    if constexpr (ToPoints) unfold(out);
    return out;
  }

 private:
  ENCODING_INLINE static void unfold(std::array<Vector, M + 2>& values) {
    ENCODING_UNROLL
    for (int p = 0; p < paired_rows<M>; p += 2) {
      const Vector sum = values[p] + values[p + 1];
      values[p + 1] = values[p] - values[p + 1];
      values[p] = sum;
    }
  }
};

inline constexpr Index most_points = 49;
/// A value for each position of a Winograd tile, row by row.
template <class T>
using Square = std::array<T, most_points>;
using Inputs = Square<const float*>;
/// Where each output of a tile goes; null for one that lies outside the map.
using Outputs = Square<float*>;

/// Transforms a square of rows of `count` floats, along both axes.
/// `store(to, value, place in the square, position in the row)` writes a result.
template <class T, class Store>
__attribute__((flatten, noinline)) void transform_square(const Inputs& in, const Outputs& out,
                                                         Index count, const Store& shared_store) {
  static_assert(T::ins * T::ins <= Inputs().size() && T::outs * T::outs <= Outputs().size());
  constexpr Index chunk = 128;  // so that `between` stays in the L1 cache
  constexpr Index pitch = chunk + line_floats;
  const Store store = shared_store;
  alignas(64) std::array<float, pitch * T::outs * T::ins> between;  // NOLINT: written before read
  for (Index first = 0; first < count; first += chunk) {
    const Index length = std::min(chunk, count - first);
    for (int j = 0; j < T::ins; ++j) {
      const int next_j = (j + 1) % T::ins;
      const Index next_first = next_j == 0 && first + chunk < count ? first + chunk : first;
      for (Index c = 0; c < length; c += simd_width) {
        std::array<Vector, T::ins> column;  // NOLINT(cppcoreguidelines-pro-type-member-init)
        ENCODING_UNROLL
        for (int i = 0; i < T::ins; ++i) {
          column[i] = Vector::load(in[i * T::ins + j] + first + c);
          __builtin_prefetch(in[i * T::ins + next_j] + next_first + c);
        }
        const auto result = T::apply(column);
        ENCODING_UNROLL
        for (int i = 0; i < T::outs; ++i) result[i].store(&between[(i * T::ins + j) * pitch + c]);
      }
    }
    for (int i = 0; i < T::outs; ++i) {
      if (out[i * T::outs] == nullptr) break;
      const int next_i = std::min(i + 1, T::outs - 1);
      for (Index c = 0; c < length; c += simd_width) {
        std::array<Vector, T::ins> row;  // NOLINT(cppcoreguidelines-pro-type-member-init)
        ENCODING_UNROLL
        for (int j = 0; j < T::ins; ++j)
          row[j] = Vector::load(&between[(i * T::ins + j) * pitch + c]);
        const auto result = T::apply(row);
        ENCODING_UNROLL
        for (int j = 0; j < T::outs; ++j) {
          if (float* const to = out[i * T::outs + j]) {
            store(to + first + c, result[j], i * T::outs + j, first + c);
          }
          if (const float* const ahead = out[next_i * T::outs + j]) {
            __builtin_prefetch(ahead + first + c, 1);
          }
        }
      }
    }
  }
}

template <class Store>
using TileTransform = std::function<void(const Inputs&, const Outputs&, Index, const Store&)>;

struct Overwrite {
  ENCODING_INLINE void operator()(float* to, Vector value, int /*place*/, Index /*at*/) const {
    value.store(to);
  }
};

struct Accumulate {
  ENCODING_INLINE void operator()(float* to, Vector value, int /*place*/, Index /*at*/) const {
    (Vector::load(to) + value).store(to);
  }
};

/// `count` pointers `pitch` apart. The rest are not set.
template <class Pointers, class T>
Pointers spaced(T* first, Index pitch, Index count) {
  Pointers pointers;
  for (Index i = 0; i < count; ++i) pointers[i] = first + i * pitch;
  return pointers;
}

}  // namespace encoding::detail::winograd
