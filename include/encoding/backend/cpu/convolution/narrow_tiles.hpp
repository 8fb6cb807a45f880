#pragma once

// Winograd's transforms for narrow filters: one pack of channels at a time, read and written by
// strides. A tile at the map's border, or a pack that is cut short, passes through a buffer.

#include <algorithm>
#include <array>

#include "encoding/backend/cpu/convolution/narrow_product.hpp"
#include "encoding/backend/cpu/convolution/winograd_tiles.hpp"
#include "encoding/backend/cpu/partial_packs.hpp"

namespace encoding::detail::winograd {

/// A square of packs, with the floats from each to the one below it and to the one on its right.
template <class T>
struct PackSquare {
  T* data;
  Index down;
  Index across;

  [[nodiscard]] ENCODING_INLINE T* at(Index i, Index j) const {
    return data + i * down + j * across;
  }
};

/// What `transform_square` does, for one pack.
template <class T>
__attribute__((flatten, noinline)) void transform_pack(const float* from, Index from_down,
                                                       Index from_across, float* to, Index to_down,
                                                       Index to_across) {
  std::array<std::array<Vector, T::ins>, T::outs> between;  // NOLINT: written before read
  ENCODING_UNROLL
  for (int j = 0; j < T::ins; ++j, from += from_across) {
    std::array<Vector, T::ins> column;  // NOLINT(cppcoreguidelines-pro-type-member-init)
    ENCODING_UNROLL
    for (int i = 0; i < T::ins; ++i) column[i] = Vector::load(from + i * from_down).in_register();
    const auto result = T::apply(column);
    ENCODING_UNROLL
    for (int i = 0; i < T::outs; ++i) between[i][j] = result[i];
  }
  ENCODING_UNROLL
  for (int i = 0; i < T::outs; ++i, to += to_down) {
    const auto result = T::apply(between[i]);
    ENCODING_UNROLL
    for (int j = 0; j < T::outs; ++j) result[j].store(to + j * to_across);
  }
}

/// A transform whose six numbers stay in registers across the call.
struct PackTransform {
  void (*run)(const float*, Index, Index, float*, Index, Index);

  template <class T>
  void operator()(const PackSquare<T>& from, const PackSquare<float>& to) const {
    run(from.data, from.down, from.across, to.data, to.down, to.across);
  }
};

/// The transforms for one size of tile.
struct NarrowMethod {
  Index side;
  PackTransform from_input;
  PackTransform from_filter;
  PackTransform from_output;
  PackTransform to_output;
  PackTransform to_filter;

  template <int M>
  static NarrowMethod of() {
    return {M,
            {transform_pack<Transform<M, Operand::input, true>>},
            {transform_pack<Transform<M, Operand::filter, true>>},
            {transform_pack<Transform<M, Operand::output, true>>},
            {transform_pack<Transform<M, Operand::output, false>>},
            {transform_pack<Transform<M, Operand::filter, false>>}};
  }

  [[nodiscard]] Index points() const { return (side + 2) * (side + 2); }
  /// One row of one strip, in the matrices of all points.
  template <Index RowPitch>
  [[nodiscard]] PackSquare<float> at_points(const StripMatrices<RowPitch>& matrices, Index row,
                                            Index strip) const {
    return {matrices.at(0).at(row, strip), (side + 2) * matrices.point_pitch(),
            matrices.point_pitch()};
  }
};

/// Room for one pack at each place of a tile.
struct alignas(64) TileBuffer {
  std::array<float, most_points * simd_width> values;

  PackSquare<float> square(Index side) { return {values.data(), side * simd_width, simd_width}; }
};

/// A tile's pixels in a map. `ys` and `xs` are the places that lie inside the map.
struct Patch {
  Index side;
  Index corner;  // the row of place (0, 0), were the map to reach that far
  Index down;
  Index across;
  Span ys;
  Span xs;

  Patch(const Tiling& tiling, Index tile, const Patches& patches)
      : side(patches.size.height),
        down(tiling.dilation() * patches.map.width),
        across(tiling.dilation()) {
    const auto [image, top, left] = tiling.corner(tile, patches);
    const auto inside = [&](Index start, Index length) -> Span {
      if (start >= 0 && start + (side - 1) * across < length) return {0, side};
      const Index first = ceil_div(std::max<Index>(-start, 0), across);
      const Index end = std::min(side, ceil_div(std::max<Index>(length - start, 0), across));
      return {first, std::max<Index>(end - first, 0)};
    };
    corner = patches.map.row(image, top, left);
    ys = inside(top, patches.map.height);
    xs = inside(left, patches.map.width);
  }

  [[nodiscard]] bool is_whole() const { return ys.count == side && xs.count == side; }
  /// Only for a patch that is whole.
  template <class T>
  [[nodiscard]] PackSquare<T> in(Rows<T> map, Index channel) const {
    return {map.at(corner, channel), down * map.stride, across * map.stride};
  }
  /// Calls `visit(row of the map, that place in the buffer)` for the pixels inside the map.
  template <class Visit>
  ENCODING_INLINE void for_pixels(TileBuffer& buffer, const Visit& visit) const {
    const Patch own = *this;
    for (Index i = own.ys.first; i < own.ys.first + own.ys.count; ++i) {
      for (Index j = own.xs.first; j < own.xs.first + own.xs.count; ++j) {
        keep_loop_plain();
        visit(own.corner + i * own.down + j * own.across, buffer.square(own.side).at(i, j));
      }
    }
  }
};

/// Calls `visit(block, next block)` for blocks of at most so many tiles. The next one is for
/// prefetching, and is empty at the end.
template <class Visit>
void for_tile_blocks(Span tiles, Index most, const Visit& visit) {
  for_spans(tiles.count, most, [&](Span block) {
    const Index end = block.first + block.count;
    visit(Span{tiles.first + block.first, block.count},
          Span{tiles.first + end, std::min(most, tiles.count - end)});
  });
}

/// Some channels of a map, as tiles.
struct TiledMap {
  const Tiling* tiling;
  Patches patches;
  Rows<const float> values;
  Span channels;

  /// Transforms the tiles into the first rows of `to`.
  void transform(const NarrowMethod& method, PackTransform to_points, Span tiles,
                 const TileStrips& to) const {
    TileBuffer buffer;  // NOLINT(cppcoreguidelines-pro-type-member-init)
    for (Index tile = 0; tile < tiles.count; ++tile) {
      const Patch patch(*tiling, tiles.first + tile, patches);
      if (!patch.is_whole()) buffer.values.fill(0);
      for_spans(channels.count, simd_width, [&](Span pack) {
        const Index channel = channels.first + pack.first;
        const PackSquare<float> points = method.at_points(to, tile, pack.first / simd_width);
        if (patch.is_whole() && pack.count == simd_width) {
          return to_points(patch.in(values, channel), points);
        }
        patch.for_pixels(buffer, [map = values, channel, pack](Index row, float* place) {
          load_lanes(map.at(row, channel), pack.count).store(place);
        });
        to_points(buffer.square(patch.side), points);
      });
    }
  }

  /// Asks for one of `pieces` equal parts of the tiles' pixels ahead of their use.
  void prefetch(Span tiles, Index piece, Index pieces) const {
    const Index end = tiles.count * (piece + 1) / pieces;
    for (Index tile = tiles.count * piece / pieces; tile < end; ++tile) {
      const Patch patch(*tiling, tiles.first + tile, patches);
      if (!patch.is_whole()) continue;
      const PackSquare<const float> pixels = patch.in(values, channels.first);
      // The tile on the left has fetched the columns that the two share.
      const Index shared = patch.side - tiling->outputs().size.width;
      // Pixels that lie side by side are one run of cache lines.
      const Index joined = pixels.across == channels.count ? patch.side - shared : 1;
      const Index run = joined * channels.count;
      for (Index j = shared; j < patch.side; j += joined) {
        for (Index i = 0; i < patch.side; ++i) {
          const float* const first = pixels.at(i, j);
          for (Index at = 0; at < run; at += line_floats) {
            keep_loop_plain();
            __builtin_prefetch(first + at, 0, 2);
          }
        }
      }
    }
  }
};

}  // namespace encoding::detail::winograd
