#pragma once

// A 3x3 convolution of stride 1 by Winograd's method: transform, one matrix product for each point,
// transform back. It needs about a quarter of the multiplications, in all three passes.

#include <algorithm>
#include <utility>

#include "encoding/backend/cpu/convolution/winograd_grids.hpp"
#include "encoding/backend/cpu/convolution/winograd_tiles.hpp"

namespace encoding::detail::winograd {

/// Into how many tasks to cut each point's product, so that every thread gets several.
inline Index pieces_per_point(const ThreadsAndScratch& resources, Index points) {
  return ceil_div(Index{6} * resources.threads, points);
}

/// Stores an output of the forward pass.
struct StoreWithTail {
  ConvolutionTail tail;
  const Index* rows;  // of the places in the tile
  Index first_channel;
  bool accumulate;
  bool has_tail;

  ENCODING_INLINE void operator()(float* to, Vector value, int place, Index at) const {
    if (accumulate) value += Vector::load(to);
    if (has_tail) value = with_tail(tail, value, rows[place], first_channel + at);
    value.store(to);
  }
};

/// The transforms for one size of tile. Nothing else is compiled for each size.
struct Method {
  Index points;
  TileTransform<Overwrite> from_input;
  TileTransform<Overwrite> from_filter;
  TileTransform<Overwrite> from_output;
  TileTransform<StoreWithTail> to_output;
  TileTransform<Accumulate> to_filter;
};

template <int M>
Method square_method() {
  return {Index{M + 2} * (M + 2),
          transform_square<Transform<M, Operand::input, true>, Overwrite>,
          transform_square<Transform<M, Operand::filter, true>, Overwrite>,
          transform_square<Transform<M, Operand::output, true>, Overwrite>,
          transform_square<Transform<M, Operand::output, false>, StoreWithTail>,
          transform_square<Transform<M, Operand::filter, false>, Accumulate>};
}

inline Method grid_method(Size grid) {
  return {grid_points(grid),
          GridTransform(grid, Operand::input, true),
          GridTransform(grid, Operand::filter, true),
          GridTransform(grid, Operand::output, true),
          GridTransform(grid, Operand::output, false),
          GridTransform(grid, Operand::filter, false)};
}

/// Calls `step(group, inputs, tiles, outputs)` for each block, with its part of x in `transformed`.
template <class Step>
void for_blocks(const ThreadsAndScratch& resources, const Method& method,
                const Convolution& convolution, Rows<const float> x, const Tiling& tiling,
                const Blocking& blocks, const PointMatrices& transformed, const Step& step) {
  const Index inputs = group_inputs(convolution);
  for (Index group = 0; group < convolution.groups; ++group) {
    for_spans(inputs, blocks.inputs, [&](Span in) {
      for_spans(tiling.count(), blocks.tiles, [&](Span tiles) {
        transform_tiles(resources, method.from_input, tiling, tiles, tiling.inputs(), x,
                        {group * inputs + in.first, in.count}, transformed);
        for_spans(group_outputs(convolution), blocks.outputs,
                  [&](Span out) { step(group, in, tiles, out); });
      });
    });
  }
}

/// Winograd's forward pass. The data gradient runs through it too, with flipped weights. The
/// threads share each step, so that a large filter is read once for many tiles.
class Forward {
 public:
  Forward(const ThreadsAndScratch& resources, Method method, Tiling tiling,
          const Correlation& problem)
      : resources_(&resources),
        method_(std::move(method)),
        problem_(problem),
        tiling_(std::move(tiling)),
        blocks_(problem.convolution, tiling_.count(), block_depth * most_points / method_.points,
                resources.threads),
        filters_(resources, method_.points, blocks_.outputs / tile_columns,
                 blocks_.inputs * tile_columns),
        inputs_(resources, method_.points, blocks_.tiles, blocks_.inputs),
        products_(resources, method_.points, blocks_.tiles, blocks_.outputs) {}

  void run() const {
    const Convolution& convolution = problem_.convolution;
    const Index outputs = group_outputs(convolution);
    const auto step = [&](Index group, Span in, Span tiles, Span out) {
      if (tiles.first == 0 || out.count < outputs) transform_filters(group, in, out);
      // With one block of results, they can stay transformed until the last input.
      const bool stays = tiles.count == tiling_.count() && out.count == outputs;
      multiply_points(tiles.count, in.count, out.count, stays && in.first > 0);
      const bool is_last = in.first + in.count == group_inputs(convolution);
      if (stays && !is_last) return;
      store(tiles, {group * outputs + out.first, out.count},
            problem_.accumulate || (!stays && in.first > 0),
            is_last ? problem_.tail : ConvolutionTail{});
    };
    for_blocks(*resources_, method_, convolution, problem_.x, tiling_, blocks_, inputs_, step);
  }

 private:
  void transform_filters(Index group, Span in, Span out) const {
    const Index tap_pitch = group_inputs(problem_.convolution) * tile_columns;
    parallel_for(resources_->threads, ceil_div(out.count, tile_columns), [&](Index panel, int) {
      const float* const from =
          problem_.filter->at(group, 0, in.first, out.first + panel * tile_columns);
      method_.from_filter(spaced<Inputs>(from, tap_pitch, 9), filters_.at_points<Outputs>(panel),
                          in.count * tile_columns, {});
    });
  }

  void multiply_points(Index tiles, Index depth, Index columns, bool accumulate) const {
    const Index points = method_.points;
    const Index rows = round_up(ceil_div(tiles, pieces_per_point(*resources_, points)), tile_rows);
    const Index pieces = ceil_div(tiles, rows);
    parallel_for(resources_->threads, points * pieces, [&](Index task, int) {
      const Index point = task / pieces;
      const Index first = task % pieces * rows;
      multiply(inputs_.at(point, first), inputs_.stride(),
               {filters_.at(point, 0), filters_.stride(), depth, columns},
               {products_.at(point, first), products_.stride(), std::min(rows, tiles - first),
                accumulate});
    });
  }

  void store(Span tiles, Span channels, bool accumulate, const ConvolutionTail& tail) const {
    parallel_ranges(resources_->threads, tiles.count, tile_rows, [&](Index begin, Index end) {
      Square<Index> rows{};
      Outputs out{};
      const StoreWithTail finish{tail, rows.data(), channels.first, accumulate, !is_empty(tail)};
      for (Index tile = begin; tile < end; ++tile) {
        tiling_.for_pixels(tiles.first + tile, tiling_.outputs(), [&](Index place, Index row) {
          rows[place] = row;
          out[place] = row < 0 ? nullptr : problem_.y.at(row, channels.first);
        });
        method_.to_output(products_.at_points<Inputs>(tile), out, channels.count, finish);
        for (Index place = 0; tail.curve && place < std::ssize(out); ++place) {
          if (out[place] != nullptr) tail.curve(out[place], channels.count);
        }
      }
    });
  }

  const ThreadsAndScratch* resources_;
  Method method_;
  Correlation problem_;
  Tiling tiling_;
  Blocking blocks_;
  PointMatrices filters_;  // a row is a panel
  PointMatrices inputs_;
  PointMatrices products_;
};

}  // namespace encoding::detail::winograd
