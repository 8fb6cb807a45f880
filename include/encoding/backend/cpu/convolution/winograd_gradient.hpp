#pragma once

#include <algorithm>
#include <utility>

#include "encoding/backend/cpu/convolution/winograd.hpp"

namespace encoding::detail::winograd {

/// The weight gradient: dg = G' [sum over tiles of (A dy A') * (B' d B)] G. The threads share
/// each step, so that there is one set of sums.
class Backward {
 public:
  Backward(const ThreadsAndScratch& resources, Method method, Tiling tiling,
           const WeightGradient<float>& problem)
      : resources_(&resources),
        method_(std::move(method)),
        problem_(problem),
        tiling_(std::move(tiling)),
        blocks_(problem.convolution, tiling_.count(), block_depth, resources.threads),
        inputs_(resources, method_.points, blocks_.tiles, blocks_.inputs),
        gradients_(resources, method_.points, blocks_.tiles, blocks_.outputs),
        sums_(resources, method_.points, blocks_.outputs, blocks_.inputs) {}

  void run() const {
    const Convolution& convolution = problem_.convolution;
    const Index outputs = group_outputs(convolution);
    const auto step = [&](Index group, Span in, Span tiles, Span out) {
      const Span channels{group * outputs + out.first, out.count};
      transform_tiles(*resources_, method_.from_output, tiling_, tiles, tiling_.outputs(),
                      problem_.dy, channels, gradients_);
      if (tiles.first == 0) pad_gradients(blocks_.tiles, out.count);
      // With one block of outputs, the sums can stay transformed until the last tile.
      const bool stays = out.count == outputs;
      multiply_points(tiles.count, in.count, out.count, stays && tiles.first > 0);
      if (!stays || tiles.first + tiles.count == tiling_.count()) add_to_filter(in, channels);
    };
    for_blocks(*resources_, method_, convolution, problem_.x, tiling_, blocks_, inputs_, step);
  }

 private:
  /// The last tile of a product reads past the outputs, where leftover bits could be slow
  /// subnormal numbers.
  void pad_gradients(Index tiles, Index outputs) const {
    if (outputs % tile_rows == 0) return;
    parallel_for(resources_->threads, method_.points, [&](Index point, int) {
      for (Index tile = 0; tile < tiles; ++tile) {
        std::fill_n(gradients_.at(point, tile) + outputs, tile_rows, 0.0F);
      }
    });
  }

  void multiply_points(Index tiles, Index columns, Index outputs, bool accumulate) const {
    const Index points = method_.points;
    const Index rows =
        round_up(ceil_div(outputs, pieces_per_point(*resources_, points)), tile_rows);
    const Index pieces = ceil_div(outputs, rows);
    parallel_for(resources_->threads, points * pieces, [&](Index task, int) {
      const Index point = task / pieces;
      const Index first = task % pieces * rows;
      multiply_transposed<FloatProducts>(
          {gradients_.at(point, 0) + first, gradients_.stride()},
          {inputs_.at(point, 0), tile_columns, tiles, columns, inputs_.stride()},
          {sums_.at(point, first), sums_.stride(), std::min(rows, outputs - first), accumulate});
    });
  }

  /// Transforms the sums back, and adds them to a filter's gradient.
  void add_to_filter(Span in, Span out) const {
    const Index inputs = group_inputs(problem_.convolution);
    parallel_ranges(resources_->threads, out.count, 8, [&](Index begin, Index end) {
      for (Index i = begin; i < end; ++i) {
        float* const filter = problem_.d_weights + (out.first + i) * 9 * inputs + in.first;
        method_.to_filter(sums_.at_points<Inputs>(i), spaced<Outputs>(filter, inputs, 9), in.count,
                          {});
      }
    });
  }

  const ThreadsAndScratch* resources_;
  Method method_;
  WeightGradient<float> problem_;
  Tiling tiling_;
  Blocking blocks_;
  PointMatrices inputs_;
  PointMatrices gradients_;
  PointMatrices sums_;
};

}  // namespace encoding::detail::winograd
