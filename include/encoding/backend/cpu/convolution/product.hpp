#pragma once

// The matrix product inside our own convolutions: C (+)= A B on one thread.
//
// B is packed into panels of `tile_columns`, and a block of it stays in the L2 cache while A passes
// by, `tile_rows` at a time. A's rows are given by pointer, so a convolution gathers pixels and
// skips padding without a copy, which a library's sgemm cannot do. Column counts are whole packs.

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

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

/// Where a tile of the matrix product C = A B is written. Only the first `rows` rows exist.
struct Target {
  float* data;
  Index stride;
  Index rows;
  bool accumulate;
};

/// A tile's rows of A, anywhere in memory.
struct RowPointers {
  std::array<const float*, tile_rows> rows;

  [[nodiscard]] ENCODING_INLINE float at(int row, Index k) const { return rows[row][k]; }
  ENCODING_INLINE static void fetch(Index /*k*/) {}  // the processor follows rows by itself
};

/// A's rows as the columns of a matrix. Its rows are padded to whole tiles.
struct Transposed {
  const float* data;
  Index pitch;

  [[nodiscard]] ENCODING_INLINE float at(int row, Index k) const { return data[k * pitch + row]; }
  ENCODING_INLINE void fetch(Index k) const {
    __builtin_prefetch(data + k * pitch + tile_rows - 1);
  }
};

/// Cache lines that are needed soon. A tile's product fetches them one by one as it goes: asked for
/// all at once, they would stall it.
class Lookahead {
 public:
  using Lines = std::span<const std::uintptr_t>;

  /// Queues these values' cache lines for prefetching. Those beyond the queue's capacity are left
  /// out.
  template <class Element>
  void add(const Element* values, Index count) {
    auto line = reinterpret_cast<std::uintptr_t>(values);
    Index left = ceil_div(count * Index{sizeof(Element)}, line_bytes);
    // Whole runs compile to a few vector stores; what is written too much is not counted.
    for (; left > 0 && count_ < capacity; left -= run, line += run * line_bytes) {
      keep_loop_plain();
      std::uintptr_t* const to = lines_.data() + count_;
#pragma omp simd
      for (Index i = 0; i < run; ++i) to[i] = line + i * line_bytes;
      count_ += std::min(left, run);
    }
  }
  void add(const RowPointers& a, Index count) {
    for (const float* row : a.rows) add(row, count);
  }
  [[nodiscard]] Lines lines() const { return {lines_.data(), static_cast<std::size_t>(count_)}; }

  ENCODING_INLINE static void fetch(std::uintptr_t line) {
    __builtin_prefetch(reinterpret_cast<const void*>(line), 0, 2);  // NOLINT: only a hint
  }

 private:
  static constexpr Index line_bytes = line_floats * sizeof(float);
  static constexpr Index run = 16;
  static constexpr Index capacity = Index{3} * block_depth;
  std::array<std::uintptr_t, capacity + run> lines_;
  Index count_ = 0;
};

/// The arithmetic of fp32 operands.
struct FloatProducts {
  ENCODING_INLINE static Vector add(Vector sum, float a, Vector b) { return sum + a * b; }
};

template <class Products, int Packs, class A>
__attribute__((flatten, noinline)) void multiply_tile(const A& shared_a, const Panels& panels,
                                                      const Target& c, Index column,
                                                      Lookahead::Lines soon) {
  constexpr Index lead = 8;  // steps between the fetch of an operand from the L2 cache and its use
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
  const auto step = [&](Index k) {
    a.fetch(k + lead);
    ENCODING_UNROLL
    for (Index j = 0; j < Index{Packs} * simd_width; j += line_floats) {
      __builtin_prefetch(b + lead * row_pitch + j);
    }
    Vector row[Packs];  // NOLINT(modernize-avoid-c-arrays)
    ENCODING_UNROLL
    for (Index j = 0; j < Packs; ++j) row[j] = Vector::load(b + j * simd_width).in_register();
    ENCODING_UNROLL
    for (int i = 0; i < tile_rows; ++i) {
      const float factor = a.at(i, k);
      ENCODING_UNROLL
      for (int j = 0; j < Packs; ++j) sums[i][j] = Products::add(sums[i][j], factor, row[j]);
    }
    b += row_pitch;
  };
  auto line = soon.begin();
  for (Index k = 0; k + 1 < depth; k += 2) {
    if (line != soon.end()) Lookahead::fetch(*line++);
    step(k);
    step(k + 1);
  }
  if (depth % 2 != 0) step(depth - 1);
  while (line != soon.end()) Lookahead::fetch(*line++);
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
void multiply_at(const A& a, const Panels& b, const Target& c, Index column,
                 Lookahead::Lines soon) {
  if constexpr (Packs > 1) {
    if (b.columns - column < Index{Packs} * simd_width) {
      multiply_at<Products, A, Packs - 1>(a, b, c, column, soon);
      return;
    }
  }
  multiply_tile<Products, Packs>(a, b, c, column, soon);
}

/// One tile's rows of A times a block of B.
inline void multiply_rows(const RowPointers& a, const Panels& b, const Target& c,
                          const Lookahead& soon) {
  Lookahead::Lines lines = soon.lines();
  const auto share =
      static_cast<std::size_t>(ceil_div(std::ssize(lines), ceil_div(b.columns, tile_columns)));
  for (Index column = 0; column < b.columns; column += tile_columns) {
    const std::size_t count = std::min(share, lines.size());
    multiply_at<FloatProducts>(a, b, c, column, lines.first(count));
    lines = lines.subspan(count);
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
    Lookahead soon;
    soon.add(rows_from(first + tile_rows), b.depth);
    multiply_rows(rows_from(first), b,
                  {c.data + first * c.stride, c.stride, std::min<Index>(tile_rows, c.rows - first),
                   c.accumulate},
                  soon);
  }
}

struct NothingAhead {
  void operator()(Lookahead& /*soon*/) const {}
};

/// A transposed A times a block of B, one panel at a time. `plan(lookahead)` runs before each tile.
template <class Products, class Plan = NothingAhead>
void multiply_transposed(Transposed a, const Panels& b, const Target& c, Plan plan = {}) {
  for (Index column = 0; column < b.columns; column += tile_columns) {
    for (Index row = 0; row < c.rows; row += tile_rows) {
      Lookahead soon;
      plan(soon);
      multiply_at<Products>(Transposed{a.data + row, a.pitch}, b,
                            {c.data + row * c.stride, c.stride,
                             std::min<Index>(tile_rows, c.rows - row), c.accumulate},
                            column, soon.lines());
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
