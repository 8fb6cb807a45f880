#pragma once

// The matrix products of Winograd's method for narrow filters. With 16 channels a product has so
// few terms that finding its rows would take longer than the arithmetic, so every matrix lies in
// strips one pack wide, and the distances inside a strip are constants.

#include <algorithm>

#include "encoding/backend/cpu/convolution/correlation.hpp"
#include "encoding/backend/cpu/convolution/winograd_transforms.hpp"

namespace encoding::detail::winograd {

/// Element (i, j) is in strip j / simd_width, at row i and lane j % simd_width.
template <Index RowPitch>
struct StripMatrix {
  float* data;
  Index strip_pitch;

  [[nodiscard]] ENCODING_INLINE float* at(Index row, Index strip) const {
    return data + strip * strip_pitch + row * RowPitch;
  }
  [[nodiscard]] StripMatrix from_strip(Index strip) const { return {at(0, strip), strip_pitch}; }
};

/// A `StripMatrix` for each of the points. Strips are an odd number of cache lines apart, so that
/// they do not compete for cache sets.
template <Index RowPitch>
class StripMatrices {
  static constexpr bool interleaves = RowPitch != simd_width;

 public:
  StripMatrices(const ThreadsAndScratch& resources, Index points, Index rows, Index columns)
      : strip_pitch_(odd_lines(rows * RowPitch)),
        point_pitch_(interleaves ? simd_width
                                 : odd_lines(ceil_div(columns, simd_width) * strip_pitch_)),
        values_(resources, interleaves ? ceil_div(columns, simd_width) * strip_pitch_
                                       : points * point_pitch_) {}

  [[nodiscard]] Index point_pitch() const { return point_pitch_; }
  [[nodiscard]] StripMatrix<RowPitch> at(Index point) const {
    return {values_.data() + point * point_pitch_, strip_pitch_};
  }

 private:
  Index strip_pitch_;
  Index point_pitch_;
  Scratch values_;
};

// Stores wait for the cache longer than loads do, so each kind lies in the order of its writing.
inline constexpr Index tile_pitch = most_points * simd_width;
/// Transformed tiles: the points of a row lie side by side.
using TileStrips = StripMatrices<tile_pitch>;
/// Products and filters: the rows of a point lie side by side.
using PointStrips = StripMatrices<simd_width>;

/// C (+)= A B, where A is tiles and B a filter; or the same with A transposed, where both are
/// tiles. A and C have rows up to a multiple of `narrow_tile_rows`.
template <bool Transposes>
struct NarrowProduct {
  StripMatrix<tile_pitch> a;
  StripMatrix<Transposes ? tile_pitch : simd_width> b;
  StripMatrix<simd_width> c;
  Index rows;
  Index depth;
  Index strips;  // of B and C
  bool accumulate;
  /// The next point's filter or sums, which may be too large for the L2 cache to keep.
  const float* ahead;
};

/// A multiple of the rows of every tile of a product whose A is not transposed.
inline constexpr Index narrow_rows = 24;

/// The rows of a tile that is so many strips wide, so that its sums about fill the registers. Those
/// of a transposed A are lanes of one strip.
constexpr int narrow_tile_rows(bool transposes, int strips) {
  constexpr int registers = simd_width == 16 ? 24 : 12;
  if (!transposes) return std::min(registers / strips, 12);
  return strips == 1 ? simd_width : registers / 3;
}

template <bool Transposes, int Strips>
__attribute__((flatten, noinline)) void multiply_strips(const NarrowProduct<Transposes>& shared,
                                                        Index first) {
  constexpr int rows = narrow_tile_rows(Transposes, Strips);
  const NarrowProduct<Transposes> product = shared;
  // A step fetches so much that the product's steps together fetch about one matrix.
  constexpr Index ahead_step = Transposes ? simd_width / 2 : simd_width;
  const float* ahead =
      product.ahead + first * (Transposes ? product.c.strip_pitch : product.b.strip_pitch);
  for (Index row = 0; row < product.rows; row += rows) {
    Vector sums[rows][Strips];  // NOLINT(modernize-avoid-c-arrays): must dissolve into registers
    ENCODING_UNROLL
    for (int i = 0; i < rows; ++i) {
      ENCODING_UNROLL
      for (int j = 0; j < Strips; ++j) {
        sums[i][j] = product.accumulate ? Vector::load(product.c.at(row + i, first + j)) : 0;
      }
    }
    const Index run = Transposes ? product.depth : simd_width;
    for (Index start = 0; start < product.depth; start += run) {
      const float* a = Transposes ? product.a.at(0, row / simd_width) + row % simd_width
                                  : product.a.at(row, start / simd_width);
      const Index end = std::min(start + run, product.depth);
      for (Index k = start; k < end; ++k, a += Transposes ? tile_pitch : 1) {
        keep_loop_plain();
        if constexpr (Strips > 1) __builtin_prefetch(ahead += ahead_step, 0, 2);
        Vector b[Strips];  // NOLINT(modernize-avoid-c-arrays)
        ENCODING_UNROLL
        for (int j = 0; j < Strips; ++j) {
          b[j] = Vector::load(product.b.at(k, first + j)).in_register();
        }
        ENCODING_UNROLL
        for (Index i = 0; i < rows; ++i) {
          const float factor = a[Transposes ? i : i * tile_pitch];
          ENCODING_UNROLL
          for (int j = 0; j < Strips; ++j) sums[i][j] += factor * b[j];
        }
      }
    }
    ENCODING_UNROLL
    for (int i = 0; i < rows; ++i) {
      ENCODING_UNROLL
      for (int j = 0; j < Strips; ++j) sums[i][j].store(product.c.at(row + i, first + j));
    }
  }
}

template <bool Transposes>
void multiply_narrow(const NarrowProduct<Transposes>& product) {
  if (product.strips == 1) return multiply_strips<Transposes, 1>(product, 0);
  for (Index first = 0; first < product.strips;) {
    const Index left = product.strips - first;
    if (left == 2 || left == 4) {
      multiply_strips<Transposes, 2>(product, first);
      first += 2;
    } else {
      multiply_strips<Transposes, 3>(product, first);
      first += 3;
    }
  }
}

}  // namespace encoding::detail::winograd
