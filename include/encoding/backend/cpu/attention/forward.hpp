#pragma once

// Attention in tiles, as in FlashAttention: each query keeps its largest score and its sum so far,
// and rescales its output when a later block of keys has a larger score.

#include <algorithm>
#include <array>
#include <cfloat>
#include <cmath>

#include "encoding/backend/cpu/attention/panels.hpp"

namespace encoding::detail::attention {

/// One thread's part of the forward pass.
class ForwardPass {
 public:
  static void run(const ThreadsAndScratch& resources, const Attention& problem, Sink y,
                  float* log_sums) {
    const Index slices = problem.images * problem.heads * problem.parts;
    // A query's result does not depend on its neighbours, so the threads may set the cuts.
    const Index pieces = std::min(ceil_div(Index{6} * resources.threads, slices),
                                  ceil_div(problem.query_count, group_queries));
    const Index floats = ForwardPass(problem, nullptr).memory_.used();
    const Scratch scratch(resources, resources.threads * floats);
    parallel_for(resources.threads, slices * pieces, [&](Index task, int thread) {
      const Index number = task / pieces;
      const Attention::Slice slice{number / problem.parts / problem.heads,
                                   number / problem.parts % problem.heads, number % problem.parts};
      const Span own = share_of_queries(problem.query_count, pieces, task % pieces);
      const ForwardPass pass(problem, scratch.data() + thread * floats);
      pass.packed_.pack(problem, slice);
      for (Index done = 0; done < own.count; done += group_queries) {
        pass.attend(slice, {own.first + done, std::min(group_queries, own.count - done)}, y,
                    log_sums);
      }
    });
  }

 private:
  ForwardPass(const Attention& problem, float* scratch)
      : problem_(problem),
        memory_(scratch),
        packed_(problem, memory_),
        queries_(memory_.take(group_queries * problem.key_width)),
        outputs_(memory_.take(group_queries * problem.value_width)),
        weights_{memory_.take(block_keys * panel_width), panel_width},
        tops_(memory_.take(group_queries)),
        sums_(memory_.take(group_queries)) {}

  void attend(Attention::Slice slice, Span group, Sink y, float* log_sums) const {
    const Index row = slice.image * problem_.query_count + group.first;
    const Index width = problem_.value_width;
    pack_panels(from_element(problem_.queries, row, problem_.key_channel(slice)), group.count,
                problem_.key_width, queries_, problem_.scale * log2_e);
    std::fill_n(outputs_, round_up(group.count, panel_width) * width, 0.0F);
    std::fill_n(tops_, group_queries, -FLT_MAX);  // finite, as a bias may make all scores -inf
    std::fill_n(sums_, group_queries, 0.0F);
    for (Index key = 0; key < problem_.key_count; key += block_keys) {
      for (Index lane = 0; lane < group.count; lane += panel_width) {
        add_tile({slice,
                  {group.first + lane, std::min(panel_width, group.count - lane)},
                  {key, std::min(block_keys, problem_.key_count - key)}},
                 lane);
      }
    }
    for (Index lane = 0; lane < group.count; lane += simd_width) {
      const Vector sum = Vector::load(sums_ + lane);
      const Vector inverse = where_equal(sum, 0, 0, 1 / sum);
      float* const first = outputs_ + lane / panel_width * panel_width * width + lane % panel_width;
      for (float* at = first; at < first + width * panel_width; at += panel_width) {
        (Vector::load(at) * inverse).store(at);
      }
    }
    unpack_panels(outputs_, group.count, width,
                  from_element(y, row, problem_.output_channel(slice)), 1);
    float* const own = log_sums + problem_.log_sum_index(slice, group.first);
    for (Index i = 0; i < group.count; ++i) {
      own[i] = sums_[i] == 0 ? HUGE_VALF : tops_[i] + std::log2(sums_[i]);
    }
  }

  /// `lane` is the place of the tile's first query in the group.
  void add_tile(const Tile& tile, Index lane) const {
    compute_scores(problem_, tile, packed_.keys, queries_ + lane * problem_.key_width, weights_);
    const std::array<Vector, panel_packs> decay =
        exponentiate(weights_.data, tile.keys.count, tops_ + lane, sums_ + lane);
    if (problem_.dropout.rate > 0) {
      for_each_draw(problem_, tile, [&](Index key, Index query, float factor) {
        *weights_.at(key, query) *= factor;
      });
    }
    multiply_panel({packed_.values.at(tile.keys.first, 0), 1, packed_.values.stride},
                   problem_.value_width, tile.keys.count, {weights_.data, panel_width},
                   {outputs_ + lane * problem_.value_width, panel_width},
                   AddToMultiple{decay.data()});
  }

  /// Turns a panel of scores into weights, relative to the largest scores so far. Gives the factors
  /// by which the earlier weights shrink.
  __attribute__((flatten, noinline)) static std::array<Vector, panel_packs> exponentiate(
      float* scores, Index keys, float* tops, float* sums) {
    const float* const end = scores + keys * panel_width;
    std::array<Vector, panel_packs> top{Vector::load(tops), Vector::load(tops + simd_width)};
    for (const float* at = scores; at < end; at += panel_width) {
      top[0] = max(Vector::load(at), top[0]);
      top[1] = max(Vector::load(at + simd_width), top[1]);
    }
    std::array<Vector, panel_packs> sum{0, 0};
    for (float* at = scores; at < end; at += panel_width) {
      ENCODING_UNROLL
      for (int pack = 0; pack < panel_packs; ++pack) {
        const Vector weight = power_of_two(Vector::load(at + pack * simd_width) - top[pack]);
        weight.store(at + pack * simd_width);
        sum[pack] += weight;
      }
    }
    std::array<Vector, panel_packs> decay{};
    ENCODING_UNROLL
    for (int pack = 0; pack < panel_packs; ++pack) {
      const Index lane = Index{pack} * simd_width;
      decay[pack] = power_of_two(Vector::load(tops + lane) - top[pack]);
      top[pack].store(tops + lane);
      (Vector::load(sums + lane) * decay[pack] + sum[pack]).store(sums + lane);
    }
    return decay;
  }

  const Attention& problem_;
  Carver memory_;
  PackedKeys packed_;
  float* queries_;  // panels
  float* outputs_;  // panels, not yet divided by the sums
  Rows<float> weights_;
  float* tops_;
  float* sums_;
};

}  // namespace encoding::detail::attention
