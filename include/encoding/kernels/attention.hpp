#pragma once

// The kernels between the matrix products of a block of attention.

#include <cfloat>
#include <cmath>

#include "encoding/core/attention.hpp"

namespace encoding::detail {

/// Some queries of one part, in all images and heads. Its scores are {images, heads, queries,
/// keys}.
struct QueryBlock {
  Attention problem;
  Index part;
  Index first;
  Index count;

  [[nodiscard]] ENCODING_KERNEL Attention::Slice slice_of(Index row) const {
    return {row / count / problem.heads, row / count % problem.heads, part};
  }
  [[nodiscard]] ENCODING_KERNEL Index query_of(Index row) const { return first + row % count; }
  [[nodiscard]] ENCODING_KERNEL float bias(Index bias_row, Index key) const {
    return problem.bias ? problem.bias.load<1>(bias_row, key)[0] : 0;
  }
  [[nodiscard]] ENCODING_KERNEL QueryDropout dropout_of(Index row) const {
    if (problem.dropout.rate == 0) return {RandomKey(0), 0, 0};
    return problem.dropout_of(slice_of(row), query_of(row));
  }
};

/// Turns each row of scores into weights, in place, and keeps its natural log-sum.
struct AttentionWeights {
  QueryBlock block;
  float* scores;
  float* log_sums;

  template <class Team>
  ENCODING_KERNEL void operator()(Index row, Team team) const {
    const Index keys = block.problem.key_count;
    const Attention::Slice slice = block.slice_of(row);
    const Index bias_row = block.problem.bias_row(slice, block.query_of(row));
    float* const own = scores + row * keys;
    float top = -FLT_MAX;  // finite, as a bias may make all scores -inf
    for (Index key = team.member; key < keys; key += Team::size) {
      if (block.problem.bias) own[key] += block.bias(bias_row, key);
      top = max_of(top, own[key]);
    }
    top = team.largest(top);
    float sum = 0;
    for (Index key = team.member; key < keys; key += Team::size) sum += expf(own[key] - top);
    sum = team.sum(sum);
    const float inverse = sum == 0 ? 0 : 1 / sum;
    const QueryDropout dropout = block.dropout_of(row);
    for (Index key = team.member; key < keys; key += Team::size) {
      own[key] = expf(own[key] - top) * inverse * (dropout.rate > 0 ? dropout.factor(key) : 1);
    }
    if (team.member != 0) return;
    log_sums[block.problem.log_sum_index(slice, block.query_of(row))] =
        sum == 0 ? HUGE_VALF : top + logf(sum);
  }
};

/// Turns each row of scores into weights again, and the weights' gradient into that of the scores.
struct AttentionWeightsBackward {
  QueryBlock block;
  float* scores;
  float* gradient;
  const float* log_sums;

  template <class Team>
  ENCODING_KERNEL void operator()(Index row, Team team) const {
    const Index keys = block.problem.key_count;
    const Attention::Slice slice = block.slice_of(row);
    const Index bias_row = block.problem.bias_row(slice, block.query_of(row));
    const float log_sum = log_sums[block.problem.log_sum_index(slice, block.query_of(row))];
    const QueryDropout dropout = block.dropout_of(row);
    float* const weights = scores + row * keys;
    float* const own = gradient + row * keys;
    float mean = 0;
    for (Index key = team.member; key < keys; key += Team::size) {
      weights[key] = expf(weights[key] + block.bias(bias_row, key) - log_sum);
      if (dropout.rate > 0) own[key] *= dropout.factor(key);
      mean += weights[key] * own[key];
    }
    mean = team.sum(mean);
    for (Index key = team.member; key < keys; key += Team::size) {
      own[key] = weights[key] * (own[key] - mean);
      if (dropout.rate > 0) weights[key] *= dropout.factor(key);
    }
  }
};

/// Adds the scores' gradient to the bias's. The launch covers the block's part of the bias.
struct AttentionBiasGradient {
  QueryBlock block;
  Source d_scores;
  Sink d_bias;

  template <int W>
  ENCODING_KERNEL void operator()(Site<W> at) const {
    const Attention& problem = block.problem;
    Pack<W> sum = 0;
    for (Index image = at.image; image < problem.images; image += problem.bias_images) {
      for (Index head = at.y; head < problem.heads; head += problem.bias_heads) {
        sum += d_scores.load(at, (image * problem.heads + head) * block.count + at.x);
      }
    }
    const Attention::Slice slice{at.image, at.y, 0};
    d_bias.store(problem.bias_row(slice, block.first + at.x), at.channel, sum);
  }
};

}  // namespace encoding::detail
