#pragma once

// Moves blocks of a matrix between a tensor of any element type and a thread's fp32 scratch memory.

#include <algorithm>
#include <cstddef>

#include "encoding/backend/cpu/convolution/product.hpp"
#include "encoding/core/matrix_product.hpp"

namespace encoding::detail {

/// The processor does not foresee short rows that lie far apart, as those of one head do.
inline constexpr Index rows_ahead = 8;
ENCODING_INLINE void fetch_row(const Source& from, Index row, Index columns) {
  const char* const first = static_cast<const char*>(advanced(from, row * from.stride).data);
  const auto bytes = std::min<std::size_t>(columns * size_of(from.type), 512);
  for (std::size_t at = 0; at < bytes; at += line_floats * sizeof(float)) {
    __builtin_prefetch(first + at);
  }
}

/// Stores `factor` times the first rows and columns of `from`.
ENCODING_OUT_OF_LINE inline void copy_block(const Source from, Index rows, Index columns,
                                            const Sink to, float factor = 1) {
  for (Index row = 0; row < rows; ++row) {
    if (row + rows_ahead < rows) fetch_row(from, row + rows_ahead, columns);
    Index column = 0;
    for (; column + simd_width <= columns; column += simd_width) {
      to.store(row, column, from.load<simd_width>(row, column) * factor);
    }
    for (; column < columns; ++column) {
      keep_loop_plain();
      to.store(row, column, from.load<1>(row, column) * factor);
    }
  }
}

/// Transposes 4 x 4 elements.
ENCODING_INLINE void transpose_square(const Source& from, Index row, Index column, const Sink& to,
                                      float factor) {
  // NOLINTNEXTLINE(modernize-avoid-c-arrays): must dissolve into registers
  const Pack<4> lines[4] = {from.load<4>(row, column), from.load<4>(row + 1, column),
                            from.load<4>(row + 2, column), from.load<4>(row + 3, column)};
#if defined(__CUDACC__) || defined(ENCODING_EMULATED_DEVICE)
  for (int i = 0; i < 4; ++i) {
    for (int j = 0; j < 4; ++j) to.store<1>(column + j, row + i, lines[i][j] * factor);
  }
#else
  using Four = SimdLanes<4>::Floats;
  const auto line = [&](int i) { return same_bits<Four>(lines[i]); };
  const Four upper_left = __builtin_shufflevector(line(0), line(1), 0, 4, 1, 5);
  const Four upper_right = __builtin_shufflevector(line(0), line(1), 2, 6, 3, 7);
  const Four lower_left = __builtin_shufflevector(line(2), line(3), 0, 4, 1, 5);
  const Four lower_right = __builtin_shufflevector(line(2), line(3), 2, 6, 3, 7);
  const auto store = [&](Index i, Four values) {
    to.store(column + i, row, __builtin_bit_cast(Pack<4>, values) * factor);
  };
  store(0, __builtin_shufflevector(upper_left, lower_left, 0, 1, 4, 5));
  store(1, __builtin_shufflevector(upper_left, lower_left, 2, 3, 6, 7));
  store(2, __builtin_shufflevector(upper_right, lower_right, 0, 1, 4, 5));
  store(3, __builtin_shufflevector(upper_right, lower_right, 2, 3, 6, 7));
#endif
}

/// As `copy_block`, but the rows of `from` become the columns of `to`.
__attribute__((flatten, noinline)) inline void copy_transposed(const Source from, Index rows,
                                                               Index columns, const Sink to,
                                                               float factor = 1) {
  const Index whole_rows = rows / 4 * 4;
  const Index whole_columns = columns / 4 * 4;
  for (Index row = 0; row < whole_rows; row += 4) {
    for (Index i = row + rows_ahead; i < std::min(row + rows_ahead + 4, rows); ++i) {
      fetch_row(from, i, columns);
    }
    for (Index column = 0; column < whole_columns; column += 4) {
      transpose_square(from, row, column, to, factor);
    }
  }
  for (Index row = 0; row < rows; ++row) {
    for (Index column = row < whole_rows ? whole_columns : 0; column < columns; ++column) {
      keep_loop_plain();
      to.store(column, row, from.load<1>(row, column) * factor);
    }
  }
}

/// The rows from one element of a matrix on.
template <class Rows>
Rows from_element(const Rows& matrix, Index row, Index column) {
  return advanced(matrix, row * matrix.stride + column);
}

}  // namespace encoding::detail
