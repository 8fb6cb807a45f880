#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <deque>

#include "encoding/backend/cpu/convolution/narrow_tiles.hpp"

namespace encoding::detail::winograd {

/// The weight gradient. A task sums one share of the tiles for one block of the filter. The shares
/// follow from the shape, and are added in order, so the result does not depend on the threads.
class NarrowBackward {
 public:
  NarrowBackward(const ThreadsAndScratch& resources, const NarrowMethod& method,
                 const WeightGradient<float>& problem)
      : resources_(&resources),
        method_(method),
        problem_(problem),
        tiling_(problem.convolution, method.side),
        inputs_(group_inputs(problem.convolution)),
        outputs_(group_outputs(problem.convolution)),
        shares_(count_shares()),
        block_outputs_(even_piece(outputs_, most_outputs, simd_width)),
        block_inputs_(even_piece(inputs_, inputs_that_go_round(), simd_width)) {}

  /// Whether the sums fit a thread's own cache, and the tiles go round. `Backward` rounds
  /// differently, so the threads have no say.
  static bool is_faster(const Convolution& convolution, Index tiles) {
    const Index inputs = group_inputs(convolution);
    const Index outputs = group_outputs(convolution);
    return std::max(inputs, outputs) <= block_columns && inputs * outputs <= Index{128} * 128 &&
           tiles >= 512;
  }

  void run() const {
    if (tiling_.count() == 0) return;
    const Index in_blocks = ceil_div(inputs_, block_inputs_);
    const Index out_blocks = ceil_div(outputs_, block_outputs_);
    const Index blocks = problem_.convolution.groups * out_blocks * in_blocks;
    const Index weights = problem_.convolution.weights().count();
    const Scratch parts(*resources_, shares_ * weights);
    std::deque<Matrices> matrices;
    for (int i = 0; i < resources_->threads; ++i) matrices.emplace_back(*this);

    parallel_for(resources_->threads, shares_ * blocks, [&](Index task, int thread) {
      const Index share = task / blocks;
      const Index group = task % blocks / (in_blocks * out_blocks);
      const Index in = task % in_blocks * block_inputs_;
      const Index out = task / in_blocks % out_blocks * block_outputs_;
      const Span ins{group * inputs_ + in, std::min(block_inputs_, inputs_ - in)};
      const Span outs{group * outputs_ + out, std::min(block_outputs_, outputs_ - out)};
      const Index first = tiling_.count() * share / shares_;
      sum_tiles({first, tiling_.count() * (share + 1) / shares_ - first}, ins, outs,
                matrices[thread]);
      store(matrices[thread].sums, ins.count, outs.count,
            parts.data() + share * weights + outs.first * 9 * inputs_ + in);
    });
    add_shares(*resources_, parts.data(), shares_, weights, problem_.d_weights);
  }

 private:
  static constexpr Index block_tiles = 48;
  static constexpr Index most_inputs = 96;
  static constexpr Index most_outputs = 128;

  [[nodiscard]] Index count_shares() const {
    // A share has enough tiles to make up for transforming sums of its own, and those sums take a
    // bounded amount of memory.
    constexpr Index least_tiles = 96;
    constexpr Index most_shares = 32;
    const Index fitting =
        most_shares * most_inputs * most_outputs / (inputs_ * problem_.convolution.out_channels);
    const Index wanted =
        std::clamp<Index>(std::min(tiling_.count() / least_tiles, fitting), 1, most_shares);
    return static_cast<Index>(std::bit_floor(static_cast<std::size_t>(wanted)));
  }
  /// Blocks of so many inputs give every thread a task.
  [[nodiscard]] Index inputs_that_go_round() const {
    const Index others = shares_ * problem_.convolution.groups * ceil_div(outputs_, block_outputs_);
    return std::clamp<Index>(inputs_ * others / resources_->threads, simd_width, most_inputs);
  }

  /// One thread's transformed values.
  struct Matrices {
    explicit Matrices(const NarrowBackward& pass)
        : inputs(*pass.resources_, pass.method_.points(), block_tiles, pass.block_inputs_),
          gradients(*pass.resources_, pass.method_.points(), block_tiles, pass.block_outputs_),
          sums(*pass.resources_, pass.method_.points(), pass.block_outputs_, pass.block_inputs_) {}

    TileStrips inputs;
    TileStrips gradients;
    PointStrips sums;
  };

  void sum_tiles(Span all, Span ins, Span outs, const Matrices& own) const {
    const TiledMap x{&tiling_, tiling_.inputs(), problem_.x, ins};
    const TiledMap dy{&tiling_, tiling_.outputs(), problem_.dy, outs};
    for_tile_blocks(all, even_piece(all.count, block_tiles, 1), [&](Span tiles, Span next) {
      x.transform(method_, method_.from_input, tiles, own.inputs);
      dy.transform(method_, method_.from_output, tiles, own.gradients);
      for (Index point = 0; point < method_.points(); ++point) {
        x.prefetch(next, point, method_.points());
        dy.prefetch(next, point, method_.points());
        multiply_narrow<true>({own.gradients.at(point), own.inputs.at(point), own.sums.at(point),
                               outs.count, tiles.count, ceil_div(ins.count, simd_width),
                               tiles.first > all.first,
                               own.sums.at((point + 1) % method_.points()).data});
      }
    });
  }

  /// Transforms the sums back into a block of a filter.
  void store(const PointStrips& sums, Index inputs, Index outputs, float* filter) const {
    TileBuffer buffer;  // NOLINT(cppcoreguidelines-pro-type-member-init)
    for_spans(inputs, simd_width, [&](Span pack) {
      for (Index out = 0; out < outputs; ++out) {
        method_.to_filter(method_.at_points(sums, out, pack.first / simd_width), buffer.square(3));
        for (Index tap = 0; tap < 9; ++tap) {
          store_lanes(Vector::load(buffer.values.data() + tap * simd_width),
                      filter + (out * 9 + tap) * inputs_ + pack.first, pack.count);
        }
      }
    });
  }

  const ThreadsAndScratch* resources_;
  NarrowMethod method_;
  WeightGradient<float> problem_;
  Tiling tiling_;
  Index inputs_;
  Index outputs_;
  Index shares_;
  Index block_outputs_;
  Index block_inputs_;
};

}  // namespace encoding::detail::winograd
