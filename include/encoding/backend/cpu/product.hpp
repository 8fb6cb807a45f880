#pragma once

// The matrix product inside our own convolutions: C (+)= A B on one thread.
//
// B is packed into panels of `tile_columns`, and a block of it stays in the L2 cache while A passes
// by, `tile_rows` at a time. A's rows are given by pointer, so a convolution gathers pixels and
// skips padding without a copy, which a library's sgemm cannot do. Column counts are whole packs.

#include <algorithm>
#include <array>

#include "encoding/backend/cpu/parallel.hpp"
#include "encoding/core/pack.hpp"

namespace encoding::detail {

using Vector = Pack<simd_width>;

// A tile of C fills the vector registers, less those for one row of B and one element of A.
inline constexpr int tile_rows = 6;
inline constexpr int tile_packs = simd_width == 16 ? 4 : 2;
inline constexpr int tile_columns = tile_packs * simd_width;
// A block of B takes about half of the smallest L2 cache in use, 512 KiB.
inline constexpr int block_depth = 288;
inline constexpr int block_columns = 256;
inline constexpr int line_floats = 16;

/// A block of packed B: element (k, j) is at panel j / tile_columns, row k, place j % tile_columns.
struct Panels {
  const float* data;
  Index panel_pitch;
  Index depth;
  Index columns;
  Index row_pitch = tile_columns;
};

/// Rows of C, of which the first `rows` exist.
struct Target {
  float* data;
  Index stride;
  Index rows;
  bool accumulate;
};

/// A tile's rows of A, anywhere in memory.
struct RowPointers {
  std::array<const float*, tile_rows> rows;

  [[nodiscard]] ENCODING_KERNEL float at(int row, Index k) const { return rows[row][k]; }
};

/// A's rows as the columns of a matrix. Its rows are padded to whole tiles.
struct Transposed {
  const float* data;
  Index pitch;

  [[nodiscard]] ENCODING_KERNEL float at(int row, Index k) const { return data[k * pitch + row]; }
};

/// The arithmetic of fp32 operands.
struct FloatProducts {
  ENCODING_KERNEL static Vector add(Vector sum, float a, Vector b) { return sum + a * b; }
};

template <class Products, int Packs, class A>
__attribute__((flatten, noinline)) void multiply_tile(const A& shared_a, const Panels& panels,
                                                      const Target& c, Index column) {
  const A a = shared_a;
  const float* b = panels.data + column / tile_columns * panels.panel_pitch;
  const Index depth = panels.depth;
  const Index row_pitch = panels.row_pitch;
  float* const corner = c.data + column;
  Vector sums[tile_rows][Packs];  // NOLINT(modernize-avoid-c-arrays): must dissolve into registers
  ENCODING_UNROLL
  for (int i = 0; i < tile_rows; ++i) {  // NOLINT(modernize-loop-convert): indexed as below
    ENCODING_UNROLL
    for (int j = 0; j < Packs; ++j) sums[i][j] = 0;
  }
  for (Index i = 0; i < c.rows; ++i) {
    for (int j = 0; j < Packs * simd_width; j += line_floats) {
      __builtin_prefetch(corner + i * c.stride + j, 1);
    }
  }
#pragma GCC unroll 2
  for (Index k = 0; k < depth; ++k, b += row_pitch) {
    Vector row[Packs];  // NOLINT(modernize-avoid-c-arrays)
    ENCODING_UNROLL
    for (Index j = 0; j < Packs; ++j) row[j] = Vector::load(b + j * simd_width);
    ENCODING_UNROLL
    for (int i = 0; i < tile_rows; ++i) {
      const float factor = a.at(i, k);
      ENCODING_UNROLL
      for (int j = 0; j < Packs; ++j) sums[i][j] = Products::add(sums[i][j], factor, row[j]);
    }
  }
  ENCODING_UNROLL
  for (int i = 0; i < tile_rows; ++i) {
    if (i >= c.rows) break;
    ENCODING_UNROLL
    for (Index j = 0; j < Packs; ++j) {
      float* const to = corner + i * c.stride + j * simd_width;
      (c.accumulate ? sums[i][j] + Vector::load(to) : sums[i][j]).store(to);
    }
  }
}

/// The tile at `column`, with as many packs as B has left.
template <class Products, class A, int Packs = tile_packs>
void multiply_at(const A& a, const Panels& b, const Target& c, Index column) {
  if constexpr (Packs > 1) {
    if (b.columns - column < Index{Packs} * simd_width) {
      multiply_at<Products, A, Packs - 1>(a, b, c, column);
      return;
    }
  }
  multiply_tile<Products, Packs>(a, b, c, column);
}

/// One tile's rows of A times a block of B. Meanwhile the `next` rows are fetched into the cache.
inline void multiply_rows(const RowPointers& a, const RowPointers& next, const Panels& b,
                          const Target& c) {
  const Index share = round_up(ceil_div(b.depth, ceil_div(b.columns, tile_columns)), line_floats);
  Index fetched = 0;
  for (Index column = 0; column < b.columns; column += tile_columns) {
    for (const Index end = std::min(fetched + share, b.depth); fetched < end;
         fetched += line_floats) {
      for (const float* row : next.rows) __builtin_prefetch(row + fetched, 0, 2);
    }
    multiply_at<FloatProducts>(a, b, c, column);
  }
}

/// A dense A, whose rows are `stride` apart, times a block of B.
inline void multiply(const float* a, Index stride, const Panels& b, const Target& c) {
  const auto rows_from = [&](Index first) {
    RowPointers pointers{};
    for (int i = 0; i < tile_rows; ++i)
      pointers.rows[i] = a + std::min(first + i, c.rows - 1) * stride;
    return pointers;
  };
  for (Index first = 0; first < c.rows; first += tile_rows) {
    multiply_rows(rows_from(first), rows_from(first + tile_rows), b,
                  {c.data + first * c.stride, c.stride, std::min<Index>(tile_rows, c.rows - first),
                   c.accumulate});
  }
}

/// A transposed A times a block of B, one panel at a time. `between()` runs before each tile.
template <class Products, class Between>
void multiply_transposed(Transposed a, const Panels& b, const Target& c, const Between& between) {
  for (Index column = 0; column < b.columns; column += tile_columns) {
    for (Index row = 0; row < c.rows; row += tile_rows) {
      between();
      multiply_at<Products>(Transposed{a.data + row, a.pitch}, b,
                            {c.data + row * c.stride, c.stride,
                             std::min<Index>(tile_rows, c.rows - row), c.accumulate},
                            column);
    }
  }
}

/// A pitch with room for `floats` and a line more. Rows that are an odd number of cache lines apart
/// do not compete for cache sets.
constexpr Index odd_lines(Index floats) {
  return round_up(floats, Index{2} * line_floats) + line_floats;
}

/// The size of each of the fewest equal pieces, at most `limit` and a multiple of `unit`, that
/// cover `total`.
inline Index even_piece(Index total, Index limit, Index unit) {
  return round_up(ceil_div(total, ceil_div(total, limit)), unit);
}

}  // namespace encoding::detail
