#pragma once

// How a 3x3 convolution of stride 1 is cut into Winograd tiles. With dilation d it is d x d dense
// convolutions on interleaved grids, so a tile's pixels are d apart.

#include <algorithm>
#include <array>
#include <vector>

#include "encoding/backend/cpu/convolution/correlation.hpp"
#include "encoding/backend/cpu/convolution/winograd_transforms.hpp"

namespace encoding::detail::winograd {

/// The tiles along one axis: `side` outputs each, in the grids that begin at `phases`.
struct AxisTiles {
  Index side;
  Span phases;

  [[nodiscard]] std::vector<Index> starts(Index outputs, Index dilation) const {
    std::vector<Index> all;
    for (Index phase = phases.first; phase < phases.first + phases.count; ++phase) {
      for (Index start = phase; start < outputs; start += side * dilation) all.push_back(start);
    }
    return all;
  }
};

/// The grids along one axis are of two lengths, and either kind may have no phases or no pixels.
inline std::array<AxisTiles, 2> whole_grids(Index outputs, Index dilation) {
  const Index longer = outputs % dilation;
  return {
      {{outputs / dilation + 1, {0, longer}}, {outputs / dilation, {longer, dilation - longer}}}};
}

/// Calls `visit(down, across)` for each size of grid that a convolution has.
template <class Visit>
void for_grid_sizes(const Convolution& convolution, const Visit& visit) {
  const Shape output = convolution.output();
  for (const AxisTiles& down : whole_grids(output.height, convolution.dilation)) {
    for (const AxisTiles& across : whole_grids(output.width, convolution.dilation)) {
      if (down.side * down.phases.count * across.side * across.phases.count > 0)
        visit(down, across);
    }
  }
}

/// How many square tiles a `Tiling` would have, without the cost of making one.
inline Index count_tiles(const Convolution& convolution, Index side) {
  const auto along = [&](Index outputs) {
    Index count = 0;
    for (const AxisTiles& grids : whole_grids(outputs, convolution.dilation)) {
      count += grids.phases.count * ceil_div(grids.side, side);
    }
    return count;
  };
  const Shape output = convolution.output();
  return output.batch * along(output.height) * along(output.width);
}

/// Each tile's pixels in a map, shifted up and left.
struct Patches {
  Shape map;
  Size size;
  Index shift;
};

class Tiling {
 public:
  /// Squares that cover all grids. Their inputs overlap.
  Tiling(const Convolution& convolution, Index side)
      : Tiling(convolution, {side, {0, convolution.dilation}}, {side, {0, convolution.dilation}}) {
    inputs_ = {convolution.input, {side + 2, side + 2}, convolution.padding};
  }
  /// Whole grids of one size, around which there is only padding.
  Tiling(const Convolution& convolution, AxisTiles down, AxisTiles across)
      : dilation_(convolution.dilation),
        inputs_{convolution.input, {down.side, across.side}, 0},
        outputs_{convolution.output(), inputs_.size, 0},
        ys_(down.starts(outputs_.map.height, dilation_)),
        xs_(across.starts(outputs_.map.width, dilation_)) {}

  [[nodiscard]] const Patches& inputs() const { return inputs_; }
  [[nodiscard]] const Patches& outputs() const { return outputs_; }
  [[nodiscard]] Index count() const {
    return inputs_.map.batch * std::ssize(ys_) * std::ssize(xs_);
  }

  [[nodiscard]] Index dilation() const { return dilation_; }

  /// A patch's first pixel, which may lie outside the map.
  struct Corner {
    Index image;
    Index top;
    Index left;
  };
  [[nodiscard]] Corner corner(Index tile, const Patches& patches) const {
    const Index line = tile / std::ssize(xs_);
    return {line / std::ssize(ys_), ys_[line % std::ssize(ys_)] - patches.shift,
            xs_[tile % std::ssize(xs_)] - patches.shift};
  }

  /// Calls `visit(place in the patch, row)` for a tile's pixels. The row is -1 outside the map.
  template <class Visit>
  void for_pixels(Index tile, Patches patches, const Visit& visit) const {
    const Shape map = patches.map;
    const Size size = patches.size;
    const Index dilation = dilation_;
    const auto [image, top, left] = corner(tile, patches);
    // Most tiles lie inside, and with few channels these tests would cost as much as the transform.
    if (top >= 0 && left >= 0 && top + (size.height - 1) * dilation < map.height &&
        left + (size.width - 1) * dilation < map.width) {
      for (Index i = 0; i < size.height; ++i) {
        const Index first = map.row(image, top + i * dilation, left);
        for (Index j = 0; j < size.width; ++j) {
          keep_loop_plain();
          const Index row = first + j * dilation;
          if (row < 0) __builtin_unreachable();
          visit(i * size.width + j, row);
        }
      }
      return;
    }
    for (Index i = 0; i < size.height; ++i) {
      const Index y = top + i * dilation;
      for (Index j = 0; j < size.width; ++j) {
        keep_loop_plain();
        const Index x = left + j * dilation;
        const bool inside = y >= 0 && y < map.height && x >= 0 && x < map.width;
        visit(i * size.width + j, inside ? map.row(image, y, x) : -1);
      }
    }
  }

 private:
  Index dilation_;
  Patches inputs_;
  Patches outputs_;
  std::vector<Index> ys_;
  std::vector<Index> xs_;
};

/// The most tiles, inputs and outputs that are in the transformed domain at one time. The blocks
/// bound the scratch memory and keep most of it in the last-level cache.
struct Blocking {
  Index inputs;
  Index outputs;
  Index tiles;

  Blocking(const Convolution& convolution, Index all_tiles, Index most_tiles, int threads)
      : inputs(even_piece(group_inputs(convolution), block_columns, tile_columns)),
        outputs(even_piece(group_outputs(convolution), block_columns, tile_columns)),
        // The transformed weights of a large filter are slow to stream through the caches, so each
        // pass over them serves many tiles.
        tiles(even_piece(
            all_tiles,
            std::max(Index{24} * threads, std::clamp<Index>(inputs * outputs / 64, 48, most_tiles)),
            tile_rows)) {}
};

/// Calls `visit(span)` for the pieces of [0, total).
template <class Visit>
void for_spans(Index total, Index piece, const Visit& visit) {
  for (Index first = 0; first < total; first += piece)
    visit(Span{first, std::min(piece, total - first)});
}

/// Transformed values: for each of the points, a matrix of rows x channels.
class PointMatrices {
 public:
  PointMatrices(const ThreadsAndScratch& resources, Index points, Index rows, Index channels)
      : points_(points),
        stride_(odd_lines(channels)),
        pitch_(odd_lines(rows * stride_)),
        values_(resources, points * pitch_) {}

  [[nodiscard]] Index stride() const { return stride_; }
  [[nodiscard]] float* at(Index point, Index row) const {
    return values_.data() + point * pitch_ + row * stride_;
  }
  /// One row of every matrix.
  template <class Pointers>
  [[nodiscard]] Pointers at_points(Index row) const {
    return spaced<Pointers>(at(0, row), pitch_, points_);
  }

 private:
  Index points_;
  Index stride_;
  Index pitch_;
  Scratch values_;
};

/// Transforms some channels of some tiles of a map: the input, or the output's gradient.
inline void transform_tiles(const ThreadsAndScratch& resources,
                            const TileTransform<Overwrite>& transform, const Tiling& tiling,
                            Span tiles, const Patches& patches, Rows<const float> values,
                            Span channels, const PointMatrices& to) {
  static constexpr std::array<float, block_columns> padding{};
  parallel_ranges(resources.threads, tiles.count, tile_rows, [&](Index begin, Index end) {
    Inputs in{};
    for (Index tile = begin; tile < end; ++tile) {
      tiling.for_pixels(tiles.first + tile, patches, [&](Index place, Index row) {
        in[place] = row < 0 ? padding.data() : values.at(row, channels.first);
      });
      transform(in, to.at_points<Outputs>(tile), channels.count, {});
    }
  });
}

}  // namespace encoding::detail::winograd
