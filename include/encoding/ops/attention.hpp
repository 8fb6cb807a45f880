#pragma once

#include <cmath>

#include "encoding/autograd/tape.hpp"
#include "encoding/ops/attention_by_products.hpp"
#include "encoding/ops/onnx/attention.hpp"

namespace encoding {

struct AttentionOptions {
  Index heads = 1;
  /// Each head's queries and keys are cut into so many parts, which attend on their own to the
  /// head's values.
  Index parts = 1;
  float dropout = 0;  ///< of the attention weights, while training
  /// How many of an image's attention weights exist at a time on a GPU, or one query's if those are
  /// more. The CPU works in smaller tiles.
  Index block_elements = Index{1} << 22U;
  /// Optional: {N or 1, heads or 1, queries, keys}, added to the scaled scores. Minus infinity
  /// hides a key, and a query that sees none gives zeros.
  Variable bias{};
};

namespace detail {

/// The sizes of an attention, after a check that they fit. It has no tensors yet.
inline Attention checked_attention(const Shape& queries, const Shape& keys, const Shape& values,
                                   const AttentionOptions& options) {
  require(keys.size().area() > 0 && keys.channels > 0 && queries.with_size(keys.size()) == keys &&
              values.with_channels(keys.channels) == keys,
          "attend: queries ", queries, ", keys ", keys, " and values ", values,
          " do not go together");
  require(options.heads > 0 && options.parts > 0 &&
              keys.channels % (options.heads * options.parts) == 0 &&
              values.channels % options.heads == 0,
          "attend: keys ", keys, " and values ", values, " do not divide into ", options.heads,
          " heads of ", options.parts, " parts");
  require(options.dropout >= 0 && options.dropout < 1, "attend: the dropout rate is ",
          options.dropout, ", and must be at least 0 and below 1");
  const Index head_width = keys.channels / options.heads;
  Attention problem{.images = keys.batch,
                    .heads = options.heads,
                    .parts = options.parts,
                    .query_count = queries.size().area(),
                    .key_count = keys.size().area(),
                    .key_width = head_width / options.parts,
                    .value_width = values.channels / options.heads,
                    .scale = 1 / std::sqrt(static_cast<float>(head_width))};
  if (!options.bias) return problem;
  const Shape bias = options.bias.shape();
  const Shape scores{keys.batch, options.heads, problem.query_count, problem.key_count};
  require((bias.batch == 1 || bias.batch == scores.batch) &&
              (bias.height == 1 || bias.height == scores.height) && bias.width == scores.width &&
              bias.channels == scores.channels,
          "attend: the bias ", bias, " must have the shape of the scores, ", scores,
          ", or 1 in place of N or H");
  problem.bias_images = bias.batch;
  problem.bias_heads = bias.height;
  return problem;
}

template <Backend B>
void run_attention(Context<B>& context, const Attention& problem, Index block_elements,
                   const Tensor& y, const Tensor& log_sums) {
  if (y.shape().count() == 0) return;
  context.count_flop(problem.flop());
  if constexpr (AttendsInTiles<B>) {
    context.backend().attend(problem, y.sink(), log_sums.mutable_data());
  } else {
    if constexpr (TriesFusedAttention<B>) {
      if (context.backend().try_to_attend(problem, y.sink(), log_sums.mutable_data())) return;
    }
    AttentionByProducts(context, problem, block_elements)
        .forward(y.sink(), log_sums.mutable_data());
  }
}

template <Backend B>
struct AttentionBackward {
  Attention sizes;  // its tensors may be gone
  Index block_elements;
  Saved queries;
  Saved keys;
  Saved values;
  Saved bias;
  Tensor y;
  Tensor log_sums;
  GradientSlot to_queries;
  GradientSlot to_keys;
  GradientSlot to_values;
  GradientSlot to_bias;

  void operator()(Tape<B>& tape, const Tensor& dy) const {
    Context<B>& context = tape.context();
    const bool is_empty = y.shape().count() == 0;
    const auto gradient_like = [&](const Saved& input, ElementType type) {
      const Shape shape = input.get().shape();
      return is_empty ? context.zeros(shape, type) : context.empty(shape, type);
    };
    const Tensor d_queries = gradient_like(queries, y.type());
    const Tensor d_keys = gradient_like(keys, ElementType::float32);
    const Tensor d_values = gradient_like(values, ElementType::float32);
    const Tensor d_bias = to_bias ? context.zeros(to_bias->shape) : Tensor();
    if (!is_empty) {
      run(context, {y.source(), dy.source(), log_sums.data(), d_queries.sink(), d_keys.sink(),
                    d_values.sink(), d_bias.mutable_data()});
    }
    tape.give(to_queries, d_queries);
    tape.give(to_keys, d_keys);
    tape.give(to_values, d_values);
    tape.give(to_bias, d_bias);
  }

  void run(Context<B>& context, const AttentionGradients& gradients) const {
    Attention problem = sizes;
    problem.queries = queries.get().source();
    problem.keys = keys.get().source();
    problem.values = values.get().source();
    problem.bias = bias.get().source();
    if constexpr (AttendsInTiles<B>) {
      context.backend().attend_backward(problem, gradients);
    } else {
      AttentionByProducts(context, problem, block_elements).backward(gradients);
    }
  }
};

}  // namespace detail

/// Scaled dot-product attention of each pixel of `queries` to all pixels of its image's `keys`.
/// Each head owns consecutive channels. The result has the queries' size and the values' channels,
/// once for each part. Memory does not grow with queries x keys, in either direction. Slices of
/// channels, as of one projection for all three inputs, are read in place.
template <Backend B>
Variable attend(Tape<B>& tape, const Variable& queries, const Variable& keys,
                const Variable& values, const AttentionOptions& options = {}) {
  Context<B>& context = tape.context();
  detail::Attention problem =
      detail::checked_attention(queries.shape(), keys.shape(), values.shape(), options);
  problem.queries = queries.source();
  problem.keys = keys.source();
  problem.values = values.source();
  problem.bias = options.bias.source();
  if (tape.drops() && options.dropout > 0) {
    problem.dropout = {options.dropout, tape.random_key(), tape.next_random_stream(),
                       tape.first_sample(problem.images),
                       max_of<Index>(options.block_elements / problem.key_count, 1)};
  }
  const Tensor y = context.empty(
      queries.shape().with_channels(options.parts * values.shape().channels), queries.type());
  const Tensor log_sums =
      context.empty({problem.images, options.heads, options.parts, problem.query_count});
  detail::run_attention(context, problem, options.block_elements, y, log_sums);
  tape.report(y, detail::onnx::AttendRecord{options.heads, options.parts}, queries, keys, values,
              options.bias);
  if (!tape.tracks(queries, keys, values, options.bias)) return y;
  return tape.record(y, detail::AttentionBackward<B>{
                            problem, options.block_elements, queries.save(), keys.save(),
                            values.save(), options.bias.save(), y, log_sums, tape.slot(queries),
                            tape.slot(keys), tape.slot(values), tape.slot(options.bias)});
}

}  // namespace encoding
