#pragma once

// Attention for a back end that has none of its own: batched products over blocks of queries, with
// all images and heads in each launch.

#include "encoding/autograd/context.hpp"
#include "encoding/kernels/attention.hpp"

namespace encoding::detail {

template <Backend B>
class AttentionByProducts {
 public:
  /// At most `block_elements` weights of an image exist at a time, or those of one query.
  AttentionByProducts(Context<B>& context, const Attention& problem, Index block_elements)
      : context_(&context), problem_(problem) {
    constexpr Index tile = 64;  // a GPU's product works on so many rows at once
    const Index most = max_of<Index>(block_elements / (problem.heads * problem.key_count), 1);
    block_queries_ = most >= problem.query_count || most < tile ? most : most / tile * tile;
  }

  void forward(Sink y, float* log_sums) const {
    for_each_block([&](const QueryBlock& block) {
      const Tensor weights = scores(block);
      backend().for_each_row(weights.shape(),
                             AttentionWeights{block, weights.mutable_data(), log_sums});
      sum_over_keys(weights, values(problem_.values), outputs(y, block), problem_.value_width, 1);
    });
  }

  void backward(AttentionGradients to) const {
    for_each_block([&](const QueryBlock& block) {
      const Matrices<Source> dy = outputs(to.dy, block);
      const Tensor weights = scores(block);
      const Tensor d_scores = pairs(block, dy, values(problem_.values), problem_.value_width, 1);
      backend().for_each_row(weights.shape(),
                             AttentionWeightsBackward{block, weights.mutable_data(),
                                                      d_scores.mutable_data(), to.log_sums});
      sum_over_keys(d_scores, keys(problem_.keys, block), queries(to.d_queries, block),
                    problem_.key_width, problem_.scale);
      to.d_keys.accumulate = block.first > 0;
      sum_over_queries(d_scores, queries(problem_.queries, block), keys(to.d_keys, block),
                       problem_.key_width, problem_.scale);
      to.d_values.accumulate = block.first > 0 || block.part > 0;
      sum_over_queries(weights, dy, values(to.d_values), problem_.value_width, 1);
      if (to.d_bias == nullptr) return;
      const Sink d_bias{to.d_bias, problem_.key_count, ElementType::float32, true};
      backend().map({problem_.bias_images, problem_.bias_heads, block.count, problem_.key_count},
                    AttentionBiasGradient{block, d_scores.source(), d_bias});
    });
  }

 private:
  [[nodiscard]] B& backend() const { return context_->backend(); }

  template <class Visit>
  void for_each_block(const Visit& visit) const {
    for (Index part = 0; part < problem_.parts; ++part) {
      for (Index first = 0; first < problem_.query_count; first += block_queries_) {
        visit(QueryBlock{problem_, part, first,
                         min_of(block_queries_, problem_.query_count - first)});
      }
    }
  }

  // A block's matrix for each image and head, in a tensor of queries, keys, values or outputs.
  template <class Rows>
  [[nodiscard]] Matrices<Rows> queries(Rows rows, const QueryBlock& block) const {
    return {advanced(rows, block.first * rows.stride + problem_.key_channel({0, 0, block.part})),
            problem_.query_count * rows.stride, problem_.parts * problem_.key_width};
  }
  template <class Rows>
  [[nodiscard]] Matrices<Rows> keys(Rows rows, const QueryBlock& block) const {
    return {advanced(rows, problem_.key_channel({0, 0, block.part})),
            problem_.key_count * rows.stride, problem_.parts * problem_.key_width};
  }
  template <class Rows>
  [[nodiscard]] Matrices<Rows> values(Rows rows) const {
    return {rows, problem_.key_count * rows.stride, problem_.value_width};
  }
  template <class Rows>
  [[nodiscard]] Matrices<Rows> outputs(Rows rows, const QueryBlock& block) const {
    return {advanced(rows, block.first * rows.stride + problem_.output_channel({0, 0, block.part})),
            problem_.query_count * rows.stride, problem_.value_width};
  }
  template <class Rows>
  [[nodiscard]] static Matrices<Rows> stacked(Rows rows, const Shape& shape) {
    const Index matrix = shape.width * shape.channels;
    return {rows, shape.height * matrix, matrix};
  }

  [[nodiscard]] Tensor scores(const QueryBlock& block) const {
    return pairs(block, queries(problem_.queries, block), keys(problem_.keys, block),
                 problem_.key_width, problem_.scale);
  }
  /// The product of each query's row with each key's.
  [[nodiscard]] Tensor pairs(const QueryBlock& block, const Matrices<Source>& of_queries,
                             const Matrices<Source>& of_keys, Index width, float factor) const {
    const Shape shape{problem_.images, problem_.heads, block.count, problem_.key_count};
    Tensor result = context_->empty(shape);
    backend().multiply(MatrixProduct{shape.batch, shape.height, shape.width, shape.channels, width,
                                     of_queries, of_keys, stacked(result.sink(), shape), false,
                                     true, factor});
    return result;
  }
  void sum_over_keys(const Tensor& weights, const Matrices<Source>& of_keys,
                     const Matrices<Sink>& to, Index width, float factor) const {
    const Shape shape = weights.shape();
    backend().multiply(MatrixProduct{shape.batch, shape.height, shape.width, width, shape.channels,
                                     stacked(weights.source(), shape), of_keys, to, false, false,
                                     factor});
  }
  void sum_over_queries(const Tensor& weights, const Matrices<Source>& of_queries,
                        const Matrices<Sink>& to, Index width, float factor) const {
    const Shape shape = weights.shape();
    backend().multiply(MatrixProduct{shape.batch, shape.height, shape.channels, width, shape.width,
                                     stacked(weights.source(), shape), of_queries, to, true, false,
                                     factor});
  }

  Context<B>* context_;
  Attention problem_;
  Index block_queries_;
};

}  // namespace encoding::detail
