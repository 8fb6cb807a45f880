#pragma once

// The gradients of tiled attention. Each tile's weights are computed again from the log-sums.

#include <algorithm>
#include <cmath>

#include "encoding/backend/cpu/attention/panels.hpp"

namespace encoding::detail::attention {

/// The gradients of keys and values sum over the queries. Each piece of the queries has sums of its
/// own, which are added in order at the end.
class KeyGradientPieces {
 public:
  KeyGradientPieces(const ThreadsAndScratch& resources, const Attention& problem, Index pieces,
                    Index slices, Index width)
      : keys_(problem.key_count),
        pieces_(pieces),
        slices_(slices),
        width_(width),
        pitch_(round_up(width, panel_width)),
        sums_(resources, problem.images * slices * pieces * keys_ * pitch_) {}

  [[nodiscard]] Rows<float> of(Index image, Index slice, Index piece) const {
    return {sums_.data() + ((image * slices_ + slice) * pieces_ + piece) * keys_ * pitch_, pitch_};
  }
  void clear(Rows<float> piece) const { std::fill_n(piece.data, keys_ * pitch_, 0.0F); }

  void store(int threads, Index images, Sink to) const {
    constexpr Index run = 64;  // keys whose whole rows one task writes
    const Index runs = ceil_div(keys_, run);
    parallel_for(threads, images * runs, [&](Index task, int /*thread*/) {
      const Index image = task / runs;
      const Index first = task % runs * run;
      for (Index slice = 0; slice < slices_; ++slice) {
        Sink own = from_element(to, image * keys_ + first, slice * width_);
        for (Index piece = 0; piece < pieces_; ++piece, own.accumulate = true) {
          copy_block({of(image, slice, piece).at(first, 0), pitch_}, std::min(run, keys_ - first),
                     width_, own);
        }
      }
    });
  }

 private:
  Index keys_;
  Index pieces_;
  Index slices_;
  Index width_;
  Index pitch_;
  Scratch sums_;
};

/// One thread's part of the backward pass.
class BackwardPass {
 public:
  static void run(const ThreadsAndScratch& resources, const Attention& problem,
                  const AttentionGradients& gradients) {
    // Images and heads that add to the same gradient of a bias take turns in one task.
    const Index images = gradients.d_bias != nullptr ? problem.bias_images : problem.images;
    const Index heads = gradients.d_bias != nullptr ? problem.bias_heads : problem.heads;
    // The cuts affect rounding, so neither the threads nor the batch may set them.
    const Index pieces =
        std::min(ceil_div(tasks_per_image, heads), ceil_div(problem.query_count, least_piece));
    const KeyGradientPieces d_keys(resources, problem, pieces, problem.heads * problem.parts,
                                   problem.key_width);
    const KeyGradientPieces d_values(resources, problem, pieces, problem.heads,
                                     problem.value_width);
    const Index floats = BackwardPass(problem, gradients, nullptr).memory_.used();
    const Scratch scratch(resources, resources.threads * floats);
    parallel_for(resources.threads, images * heads * pieces, [&](Index task, int thread) {
      BackwardPass pass(problem, gradients, scratch.data() + thread * floats);
      const Index piece = task % pieces;
      for (Index image = task / pieces / heads; image < problem.images; image += images) {
        for (Index head = task / pieces % heads; head < problem.heads; head += heads) {
          d_values.clear(pass.d_values_ = d_values.of(image, head, piece));
          for (Index part = 0; part < problem.parts; ++part) {
            d_keys.clear(pass.d_keys_ = d_keys.of(image, head * problem.parts + part, piece));
            pass.add_piece({image, head, part},
                           share_of_queries(problem.query_count, pieces, piece));
          }
        }
      }
    });
    d_keys.store(resources.threads, problem.images, gradients.d_keys);
    d_values.store(resources.threads, problem.images, gradients.d_values);
  }

 private:
  static constexpr Index tasks_per_image = 12;
  static constexpr Index least_piece = 3 * group_queries;

  BackwardPass(const Attention& problem, const AttentionGradients& gradients, float* scratch)
      : problem_(problem),
        gradients_(gradients),
        memory_(scratch),
        packed_(problem, memory_),
        query_panels_(memory_.take(group_queries * problem.key_width)),
        dy_panels_(memory_.take(group_queries * problem.value_width)),
        d_query_panels_(memory_.take(group_queries * problem.key_width)),
        query_rows_(memory_.take_rows(group_queries, problem.key_width)),
        dy_rows_(memory_.take_rows(group_queries, problem.value_width)),
        weights_(memory_.take_rows(block_keys, group_queries)),
        d_scores_(memory_.take_rows(block_keys, group_queries)),
        kept_{memory_.take(block_keys * panel_width), panel_width},
        log_sums_(memory_.take(group_queries)),
        means_(memory_.take(group_queries)) {}

  void add_piece(Attention::Slice slice, Span piece) const {
    packed_.pack(problem_, slice);
    // The products read whole panels of these rows, beyond the width.
    std::fill_n(query_rows_.data, group_queries * query_rows_.stride, 0.0F);
    std::fill_n(dy_rows_.data, group_queries * dy_rows_.stride, 0.0F);
    const Index step = even_piece(piece.count, group_queries, panel_width);
    for (Index done = 0; done < piece.count; done += step) {
      const Span group{piece.first + done, std::min(step, piece.count - done)};
      const Index row = slice.image * problem_.query_count + group.first;
      load_group(slice, group, row);
      for (Index key = 0; key < problem_.key_count; key += block_keys) {
        add_block(slice, group, {key, std::min(block_keys, problem_.key_count - key)});
      }
      unpack_panels(d_query_panels_, group.count, problem_.key_width,
                    from_element(gradients_.d_queries, row, problem_.key_channel(slice)),
                    problem_.scale);
    }
  }

  void load_group(Attention::Slice slice, Span group, Index row) const {
    const Source queries = from_element(problem_.queries, row, problem_.key_channel(slice));
    const Source dy = from_element(gradients_.dy, row, problem_.output_channel(slice));
    const Source y = from_element(gradients_.y, row, problem_.output_channel(slice));
    const Index width = problem_.value_width;
    copy_block(queries, group.count, problem_.key_width, {query_rows_.data, query_rows_.stride},
               problem_.scale);
    copy_block(dy, group.count, width, {dy_rows_.data, dy_rows_.stride});
    pack_panels(queries, group.count, problem_.key_width, query_panels_, problem_.scale * log2_e);
    pack_panels(dy, group.count, width, dy_panels_, 1);
    std::fill_n(d_query_panels_, group_queries * problem_.key_width, 0.0F);
    std::fill_n(log_sums_, group_queries, HUGE_VALF);
    std::copy_n(gradients_.log_sums + problem_.log_sum_index(slice, group.first), group.count,
                log_sums_);
    std::fill_n(means_, group_queries, 0.0F);
    for (Index i = 0; i < group.count; ++i) {
      Vector sums = 0;
      Index c = 0;
      for (; c + simd_width <= width; c += simd_width) {
        sums += y.load<simd_width>(i, c) * Vector::load(dy_rows_.at(i, c));
      }
      float sum = sums.sum();
      for (; c < width; ++c) sum += y.load<1>(i, c)[0] * *dy_rows_.at(i, c);
      means_[i] = sum;
    }
  }

  void add_block(Attention::Slice slice, Span group, Span keys) const {
    for (Index lane = 0; lane < group.count; lane += panel_width) {
      add_tile({slice, {group.first + lane, std::min(panel_width, group.count - lane)}, keys},
               lane);
    }
    const auto add_to_keys = [&](Rows<float> factors, Rows<float> rows, Index width,
                                 Rows<float> sums) {
      for (Index channel = 0; channel < width; channel += panel_width) {
        multiply_panel({factors.data, factors.stride, 1}, keys.count, group.count,
                       {rows.at(0, channel), rows.stride},
                       {sums.at(keys.first, channel), sums.stride}, Add{});
      }
    };
    add_to_keys(d_scores_, query_rows_, problem_.key_width, d_keys_);
    add_to_keys(weights_, dy_rows_, problem_.value_width, d_values_);
    if (gradients_.d_bias == nullptr) return;
    const Sink d_bias{gradients_.d_bias, problem_.key_count, ElementType::float32, true};
    copy_transposed({d_scores_.data, d_scores_.stride}, keys.count, group.count,
                    from_element(d_bias, problem_.bias_row(slice, group.first), keys.first));
  }

  /// Fills one panel of `weights_` and `d_scores_`, and adds to its queries' gradient.
  void add_tile(const Tile& tile, Index lane) const {
    const Rows<float> weights{weights_.at(0, lane), weights_.stride};
    const Rows<float> d_scores{d_scores_.at(0, lane), d_scores_.stride};
    const Index keys = tile.keys.count;
    const bool drops = problem_.dropout.rate > 0;
    multiply_panel({packed_.values.at(tile.keys.first, 0), packed_.values.stride, 1}, keys,
                   problem_.value_width, {dy_panels_ + lane * problem_.value_width, panel_width},
                   d_scores, Replace{});
    compute_scores(problem_, tile, packed_.keys, query_panels_ + lane * problem_.key_width,
                   weights);
    if (drops) {
      for_each_draw(problem_, tile, [&](Index key, Index query, float factor) {
        *d_scores.at(key, query) *= *kept_.at(key, query) = factor;
      });
    }
    differentiate(weights, d_scores, keys, log_sums_ + lane, means_ + lane);
    for (Index key = 0; drops && key < keys; ++key) {
      for (Index i = 0; i < tile.queries.count; ++i) *weights.at(key, i) *= *kept_.at(key, i);
    }
    multiply_panel({packed_.keys.at(tile.keys.first, 0), 1, packed_.keys.stride},
                   problem_.key_width, keys, {d_scores.data, d_scores.stride},
                   {d_query_panels_ + lane * problem_.key_width, panel_width}, Add{});
  }

  /// Turns a panel of scores into weights, and the weights' gradient into that of the scores.
  __attribute__((flatten, noinline)) static void differentiate(Rows<float> scores,
                                                               Rows<float> gradient, Index keys,
                                                               const float* log_sums,
                                                               const float* means) {
    for (Index lane = 0; lane < panel_width; lane += simd_width) {
      const Vector log_sum = Vector::load(log_sums + lane);
      const Vector mean = Vector::load(means + lane);
      for (Index key = 0; key < keys; ++key) {
        const Vector weight = power_of_two(Vector::load(scores.at(key, lane)) - log_sum);
        weight.store(scores.at(key, lane));
        (weight * (Vector::load(gradient.at(key, lane)) - mean)).store(gradient.at(key, lane));
      }
    }
  }

  const Attention& problem_;
  const AttentionGradients& gradients_;
  Carver memory_;
  PackedKeys packed_;
  // One group of queries.
  float* query_panels_;
  float* dy_panels_;
  float* d_query_panels_;
  Rows<float> query_rows_;
  Rows<float> dy_rows_;
  // One block of keys by that group.
  Rows<float> weights_;
  Rows<float> d_scores_;
  Rows<float> kept_;  // dropout's factors for one tile
  float* log_sums_;
  float* means_;  // each query's weighted mean of its weights' gradient, which is y . dy
  Rows<float> d_keys_{};
  Rows<float> d_values_{};
};

}  // namespace encoding::detail::attention
