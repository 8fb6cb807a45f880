#pragma once

// Winograd's transforms for a tile that is a whole grid. At ASPP's dilations a grid has only a few
// pixels to a side and zeros around it, so an axis of 1, 2 or 3 needs just 1, 3 or 5 products where
// the taps that touch it make 1, 4 or 7. Grids come in 25 sizes, so their matrices are data.

#include <algorithm>
#include <array>
#include <utility>

#include "encoding/backend/cpu/convolution/winograd_transforms.hpp"
#include "encoding/core/shape.hpp"

namespace encoding::detail::winograd {

inline constexpr Index longest_grid = 5;

constexpr Index grid_points(Index length) { return std::min(2 * length - 1, length + 2); }
constexpr Index grid_points(Size grid) {
  return grid_points(grid.height) * grid_points(grid.width);
}

/// The entry of B', G or A for a point and a pixel or tap.
inline float grid_factor(Index length, Operand operand, int point, int place) {
  // For each point: its factors of the inputs, of the taps and of the outputs.
  using Point = std::array<std::array<float, 3>, 3>;
  constexpr std::array<Point, 9> short_grids{{
      {{{1}, {0, 1, 0}, {1}}},
      // Two pixels share the centre tap's product, as in Karatsuba's method.
      {{{1, 1}, {0, 1, 0}, {1, 1}}},
      {{{0, 1}, {0, -1, 1}, {1, 0}}},
      {{{1, 0}, {1, -1, 0}, {0, 1}}},
      // Three pixels and one zero make a cyclic convolution: a Fourier transform of length four.
      {{{1, 1, 1}, {0.25, 0.25, 0.25}, {1, 1, 1}}},
      {{{1, -1, 1}, {-0.25, 0.25, -0.25}, {1, -1, 1}}},
      {{{1, 1, -1}, {0, 0.5, 0}, {1, 1, -1}}},
      {{{0, 1, 0}, {-0.5, -0.5, 0.5}, {1, 0, -1}}},
      {{{1, 0, -1}, {0.5, -0.5, -0.5}, {0, 1, 0}}},
  }};
  if (length <= 3) {
    return short_grids[(length - 1) * (length - 1) + point][static_cast<int>(operand)][place];
  }
  const int column = operand == Operand::input ? place + 1 : place;  // after the padding
  return static_cast<float>(length == 4 ? matrix_row<4>(operand, point)[column]
                                        : matrix_row<5>(operand, point)[column]);
}

/// One axis of a transform, without the zeros of its matrix.
class GridAxis {
 public:
  GridAxis(Index length, Operand operand, bool to_points)
      : ins_(static_cast<int>(operand == Operand::filter ? 3 : length)),
        outs_(static_cast<int>(grid_points(length))) {
    if (!to_points) std::swap(ins_, outs_);
    for (int i = 0; i < outs_; ++i) {
      for (int j = 0; j < ins_; ++j) {
        const float factor = grid_factor(length, operand, to_points ? i : j, to_points ? j : i);
        if (factor != 0) sums_[i].terms[sums_[i].count++] = {j, factor};
      }
    }
  }

  [[nodiscard]] int ins() const { return ins_; }
  [[nodiscard]] int outs() const { return outs_; }

  /// Calls `store(position, value)` for the packs of output i. `row(j)` is where input j lies.
  template <class Row, class Store>
  ENCODING_INLINE void apply(int i, Index count, const Row& row, const Store& store) const {
    constexpr int packs = 4;
    Index at = 0;
    for (; at + packs * simd_width <= count; at += packs * simd_width) {
      add<packs>(sums_[i], at, row, store);
    }
    for (; at < count; at += simd_width) add<1>(sums_[i], at, row, store);
  }

 private:
  struct Term {
    int input;
    float factor;
  };
  struct Sum {
    std::array<Term, longest_grid + 2> terms;
    int count;
  };

  template <int Packs, class Row, class Store>
  ENCODING_INLINE static void add(const Sum& sum, Index at, const Row& row, const Store& store) {
    std::array<Vector, Packs> values;  // NOLINT(cppcoreguidelines-pro-type-member-init)
    values.fill(0);
    for (int term = 0; term < sum.count; ++term) {
      const float* const from = row(sum.terms[term].input) + at;
      ENCODING_UNROLL
      for (Index k = 0; k < Packs; ++k) {
        values[k] += Vector::load(from + k * simd_width) * sum.terms[term].factor;
      }
    }
    ENCODING_UNROLL
    for (Index k = 0; k < Packs; ++k) store(at + k * simd_width, values[k]);
  }

  int ins_;
  int outs_;
  std::array<Sum, longest_grid + 2> sums_{};
};

/// What `transform_square` does, for a grid of any size.
class GridTransform {
 public:
  GridTransform(Size grid, Operand operand, bool to_points)
      : down_(grid.height, operand, to_points), across_(grid.width, operand, to_points) {}

  template <class Store>
  __attribute__((flatten, noinline)) void operator()(const Inputs& in, const Outputs& out,
                                                     Index count, const Store& shared_store) const {
    constexpr Index chunk = 256;
    constexpr Index pitch = chunk + line_floats;
    const Store store = shared_store;
    const int columns = across_.ins();
    alignas(64) std::array<float, pitch*(longest_grid + 2)> between;  // NOLINT: written before read
    for (Index first = 0; first < count; first += chunk) {
      const Index length = std::min(chunk, count - first);
      const Index next = first + length < count ? first + length : first;
      for (int i = 0; i < down_.outs(); ++i) {
        for (int j = 0; j < columns; ++j) {
          const float* const ahead = in[std::min(i, down_.ins() - 1) * columns + j] + next;
          down_.apply(
              i, length, [&](int row) { return in[row * columns + j] + first; },
              [&](Index at, Vector value) {
                __builtin_prefetch(ahead + at, 0, 2);
                value.store(&between[j * pitch + at]);
              });
        }
        for (int j = 0; j < across_.outs(); ++j) {
          const int place = i * across_.outs() + j;
          float* const to = out[place] + first;
          const float* const ahead =
              i + 1 < down_.outs() ? out[place + across_.outs()] + first : out[j] + next;
          across_.apply(
              j, length, [&](int column) { return &between[column * pitch]; },
              [&](Index at, Vector value) {
                __builtin_prefetch(ahead + at, 1);
                store(to + at, value, place, first + at);
              });
        }
      }
    }
  }

 private:
  GridAxis down_;
  GridAxis across_;
};

}  // namespace encoding::detail::winograd
