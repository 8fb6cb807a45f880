#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <deque>
#include <functional>
#include <utility>

#include "encoding/backend/cpu/convolution/winograd.hpp"

namespace encoding::detail::winograd {

/// The weight gradient: dg = G' [sum over tiles of (A dy A') * (B' d B)] G.
class Backward {
 public:
  Backward(const ThreadsAndScratch& resources, Method method, Tiling tiling,
           const WeightGradient<float>& problem)
      : resources_(&resources),
        method_(std::move(method)),
        problem_(problem),
        tiling_(std::move(tiling)),
        blocks_(problem.convolution, tiling_.count(), block_depth, resources.threads) {}

  void run() const {
    if (works_apart()) {
      run_apart();
    } else {
      run_together();
    }
  }

 private:
  /// The threads that work on a block of tiles, and its transformed values.
  struct Team {
    Team(const Backward& pass, int threads, Index tiles)
        : resources{threads, pass.resources_->allocator},
          inputs(resources, pass.method_.points, tiles, pass.blocks_.inputs),
          gradients(resources, pass.method_.points, tiles, pass.blocks_.outputs) {}

    ThreadsAndScratch resources;
    PointMatrices inputs;
    PointMatrices gradients;
  };

  static constexpr Index own_tiles = 48;
  /// A share has enough tiles to make up for sums of its own.
  static constexpr Index least_share = 256;
  static constexpr Index most_shares = 32;

  /// Whether the sums of a narrow filter fit a thread's own cache, and the tiles go round.
  [[nodiscard]] bool works_apart() const {
    const Convolution& convolution = problem_.convolution;
    return convolution.groups == 1 && tiling_.count() >= 2 * least_share &&
           std::max(convolution.input.channels, convolution.out_channels) <= block_columns &&
           convolution.input.channels * convolution.out_channels <= Index{128} * 128;
  }

  /// Each thread takes a share of the tiles through all steps. The shares follow from the shape,
  /// and are added in order, so the result does not depend on the threads.
  void run_apart() const {
    const Span in{0, problem_.convolution.input.channels};
    const Span out{0, problem_.convolution.out_channels};
    const Index shares = std::min<Index>(
        most_shares, static_cast<Index>(
                         std::bit_floor(static_cast<std::size_t>(tiling_.count() / least_share))));
    const Index weights = problem_.convolution.weights().count();
    const Scratch parts(*resources_, shares * weights);
    std::deque<Team> teams;
    std::deque<PointMatrices> sums;
    for (int i = 0; i < resources_->threads; ++i) {
      pad_gradients(teams.emplace_back(*this, 1, own_tiles), own_tiles, out.count);
      sums.emplace_back(*resources_, method_.points, blocks_.outputs, blocks_.inputs);
    }
    parallel_for(resources_->threads, shares, [&](Index share, int thread) {
      const Team& team = teams[thread];
      const Index begin = tiling_.count() * share / shares;
      for_spans(tiling_.count() * (share + 1) / shares - begin, own_tiles, [&](Span own) {
        const Span tiles{begin + own.first, own.count};
        transform_tiles(team.resources, method_.from_input, tiling_, tiles, tiling_.inputs(),
                        problem_.x, in, team.inputs);
        transform_tiles(team.resources, method_.from_output, tiling_, tiles, tiling_.outputs(),
                        problem_.dy, out, team.gradients);
        multiply_points(team, sums[thread], tiles.count, in.count, out.count, own.first > 0);
      });
      float* const part = parts.data() + share * weights;
      std::fill_n(part, weights, 0.0F);
      add_to(part, team, sums[thread], in, out);
    });
    for (Index share = 0; share < shares; ++share) {
      const float* const part = parts.data() + share * weights;
      std::transform(part, part + weights, problem_.d_weights, problem_.d_weights, std::plus());
    }
  }

  /// The threads share each step, so that there is one set of sums.
  void run_together() const {
    const Convolution& convolution = problem_.convolution;
    const Index outputs = group_outputs(convolution);
    const Team team(*this, resources_->threads, blocks_.tiles);
    const PointMatrices sums(*resources_, method_.points, blocks_.outputs, blocks_.inputs);
    const auto step = [&](Index group, Span in, Span tiles, Span out) {
      const Span channels{group * outputs + out.first, out.count};
      transform_tiles(*resources_, method_.from_output, tiling_, tiles, tiling_.outputs(),
                      problem_.dy, channels, team.gradients);
      if (tiles.first == 0) pad_gradients(team, blocks_.tiles, out.count);
      // With one block of outputs, the sums can stay transformed until the last tile.
      const bool stays = out.count == outputs;
      multiply_points(team, sums, tiles.count, in.count, out.count, stays && tiles.first > 0);
      if (!stays || tiles.first + tiles.count == tiling_.count()) {
        add_to(problem_.d_weights, team, sums, in, channels);
      }
    };
    for_blocks(*resources_, method_, convolution, problem_.x, tiling_, blocks_, team.inputs, step);
  }

  /// The last tile of a product reads past the outputs, where leftover bits could be slow
  /// subnormal numbers.
  void pad_gradients(const Team& team, Index tiles, Index outputs) const {
    if (outputs % tile_rows == 0) return;
    parallel_for(team.resources.threads, method_.points, [&](Index point, int) {
      for (Index tile = 0; tile < tiles; ++tile) {
        std::fill_n(team.gradients.at(point, tile) + outputs, tile_rows, 0.0F);
      }
    });
  }

  void multiply_points(const Team& team, const PointMatrices& sums, Index tiles, Index columns,
                       Index outputs, bool accumulate) const {
    const Index points = method_.points;
    const Index rows =
        round_up(ceil_div(outputs, pieces_per_point(team.resources, points)), tile_rows);
    const Index pieces = ceil_div(outputs, rows);
    parallel_for(team.resources.threads, points * pieces, [&](Index task, int) {
      const Index point = task / pieces;
      const Index first = task % pieces * rows;
      multiply_transposed<FloatProducts>(
          {team.gradients.at(point, 0) + first, team.gradients.stride()},
          {team.inputs.at(point, 0), tile_columns, tiles, columns, team.inputs.stride()},
          {sums.at(point, first), sums.stride(), std::min(rows, outputs - first), accumulate});
    });
  }

  /// Transforms the sums back, and adds them to a filter's gradient.
  void add_to(float* d_weights, const Team& team, const PointMatrices& sums, Span in,
              Span out) const {
    const Index inputs = group_inputs(problem_.convolution);
    parallel_ranges(team.resources.threads, out.count, 8, [&](Index begin, Index end) {
      for (Index i = begin; i < end; ++i) {
        float* const filter = d_weights + (out.first + i) * 9 * inputs + in.first;
        method_.to_filter(sums.at_points<Inputs>(i), spaced<Outputs>(filter, inputs, 9), in.count,
                          {});
      }
    });
  }

  const ThreadsAndScratch* resources_;
  Method method_;
  WeightGradient<float> problem_;
  Tiling tiling_;
  Blocking blocks_;
};

}  // namespace encoding::detail::winograd
