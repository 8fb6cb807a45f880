#pragma once

#include <cmath>

#include "encoding/autograd/tape.hpp"
#include "encoding/kernels/random.hpp"
#include "encoding/kernels/rows.hpp"
#include "encoding/ops/matrix.hpp"
#include "encoding/ops/onnx/attention.hpp"

namespace encoding {

struct AttentionOptions {
  Index heads = 1;
  /// Each head's queries and keys are cut into so many parts, which attend on their own to the
  /// head's values.
  Index parts = 1;
  float dropout = 0;  ///< of the attention weights, while training
  /// How many attention weights exist at a time, or one query's if those are more.
  Index block_elements = Index{1} << 22U;
};

namespace detail {

/// Attention as a series of blocks: some queries of one part of one head of one image. The backward
/// pass computes a block's weights again.
template <Backend B>
struct AttentionBlocks {
  Tensor queries;
  Tensor keys;
  Tensor values;
  AttentionOptions options;
  Drop drop;  // without its tensors; a rate of 0 for none

  struct Block {
    Index image;
    Index head;
    Index part;
    Index first_query;
    Index query_count;
  };

  [[nodiscard]] Shape output() const {
    return queries.shape().with_channels(options.parts * values.shape().channels);
  }

  void forward(Context<B>& context, const Tensor& y) const {
    for_each_block([&](const Block& block) {
      const Tensor kept = dropped(context, block, weights(context, block));
      store(context, times(context, kept, value_slice(values, block)),
            output_slice(y, block).sink());
    });
  }

  /// The gradients of the keys and of the values start as zeros.
  void backward(Context<B>& context, const Tensor& dy, const Tensor& d_queries,
                const Tensor& d_keys, const Tensor& d_values) const {
    for_each_block([&](const Block& block) {
      const Tensor shares = weights(context, block);
      const Tensor upstream = operand(context, output_slice(dy, block));
      store(context, transposed_times(context, dropped(context, block, shares), upstream),
            adding_to(value_slice(d_values, block)));
      const Tensor d_scores =
          dropped(context, block, times_transposed(context, upstream, value_slice(values, block)));
      context.backend().for_each(block.query_count, RowSoftmaxBackward<B::pack_width>{
                                                        shares.data(), d_scores.mutable_data(),
                                                        key_count(), score_factor()});
      store(context, times(context, d_scores, key_slice(keys, block)),
            query_slice(d_queries, block).sink());
      store(context, transposed_times(context, d_scores, query_slice(queries, block)),
            adding_to(key_slice(d_keys, block)));
    });
  }

 private:
  [[nodiscard]] Index query_count() const { return queries.shape().size().area(); }
  [[nodiscard]] Index key_count() const { return keys.shape().size().area(); }
  [[nodiscard]] Index head_width() const { return keys.shape().channels / options.heads; }
  [[nodiscard]] float score_factor() const {
    return 1 / std::sqrt(static_cast<float>(head_width()));
  }

  template <class Visit>
  void for_each_block(Visit visit) const {
    const Index most = max_of<Index>(options.block_elements / key_count(), 1);
    for (Index image = 0; image < queries.shape().batch; ++image) {
      for (Index slice = 0; slice < options.heads * options.parts; ++slice) {
        for (Index first = 0; first < query_count(); first += most) {
          visit(Block{image, slice / options.parts, slice % options.parts, first,
                      min_of(most, query_count() - first)});
        }
      }
    }
  }

  [[nodiscard]] Tensor query_rows(const Tensor& of, const Block& block) const {
    return rows_of(of, block.image * query_count() + block.first_query, block.query_count);
  }
  [[nodiscard]] Tensor part_channels(const Tensor& rows, const Block& block) const {
    const Index width = head_width() / options.parts;
    return rows.channels((block.head * options.parts + block.part) * width, width);
  }
  [[nodiscard]] Tensor query_slice(const Tensor& of, const Block& block) const {
    return part_channels(query_rows(of, block), block);
  }
  [[nodiscard]] Tensor key_slice(const Tensor& of, const Block& block) const {
    return part_channels(rows_of_image(of, block.image), block);
  }
  [[nodiscard]] Tensor value_slice(const Tensor& of, const Block& block) const {
    const Index width = values.shape().channels / options.heads;
    return rows_of_image(of, block.image).channels(block.head * width, width);
  }
  [[nodiscard]] Tensor output_slice(const Tensor& of, const Block& block) const {
    const Index width = values.shape().channels / options.heads;
    return query_rows(of, block).channels((block.part * options.heads + block.head) * width, width);
  }

  [[nodiscard]] Tensor weights(Context<B>& context, const Block& block) const {
    Tensor scores = times_transposed(context, query_slice(queries, block), key_slice(keys, block));
    context.backend().for_each(
        block.query_count,
        RowSoftmax<B::pack_width>{scores.mutable_data(), key_count(), score_factor()});
    return scores;
  }

  [[nodiscard]] Tensor dropped(Context<B>& context, const Block& block,
                               const Tensor& matrix) const {
    if (drop.rate == 0) return matrix;
    Tensor result = context.empty(matrix.shape());
    Drop kernel = drop;
    kernel.from = matrix.source();
    kernel.to = result.sink();
    kernel.shape = matrix.shape();
    kernel.first_sample += block.image;
    // Each block draws from a stream of its own, above those that the tape hands out.
    const Index number =
        (block.head * options.parts + block.part) * query_count() + block.first_query;
    kernel.stream += (number + 1) << 24U;
    context.backend().map(matrix.shape(), kernel);
    return result;
  }

  static void store(Context<B>& context, const Tensor& from, Sink to) {
    context.backend().map(from.shape(), Copy{from.source(), to});
  }
};

}  // namespace detail

/// Scaled dot-product attention of each pixel of `queries` to all pixels of its image's `keys`.
/// Each head owns consecutive channels. The result has the queries' size and the values' channels,
/// once for each part. Memory does not grow with queries x keys.
template <Backend B>
Variable attend(Tape<B>& tape, const Variable& queries, const Variable& keys,
                const Variable& values, const AttentionOptions& options = {}) {
  Context<B>& context = tape.context();
  const Shape shape = keys.shape();
  detail::require(shape.size().area() > 0 && queries.shape().with_size(shape.size()) == shape &&
                      values.shape().with_channels(shape.channels) == shape,
                  "attend: queries ", queries.shape(), ", keys ", shape, " and values ",
                  values.shape(), " do not go together");
  detail::require(options.heads > 0 && options.parts > 0 &&
                      shape.channels % (options.heads * options.parts) == 0 &&
                      values.shape().channels % options.heads == 0,
                  "attend: keys ", shape, " and values ", values.shape(), " do not divide into ",
                  options.heads, " heads of ", options.parts, " parts");
  detail::require(options.dropout >= 0 && options.dropout < 1, "attend: the dropout rate is ",
                  options.dropout, ", and must be at least 0 and below 1");
  detail::AttentionBlocks<B> blocks{context.dense(queries.value()),
                                    context.dense(keys.value()),
                                    context.dense(values.value()),
                                    options,
                                    {}};
  if (tape.drops() && options.dropout > 0) {
    blocks.drop.step_key = tape.random_key();
    blocks.drop.stream = tape.next_random_stream();
    blocks.drop.first_sample = tape.first_sample(shape.batch);
    blocks.drop.rate = options.dropout;
  }
  const Tensor y = context.empty(blocks.output(), queries.type());
  blocks.forward(context, y);
  tape.report(y, detail::onnx::AttendRecord{options.heads, options.parts}, queries, keys, values);
  if (!tape.tracks(queries, keys, values)) return y;
  return tape.record(y, [blocks, to_queries = tape.slot(queries), to_keys = tape.slot(keys),
                         to_values = tape.slot(values)](Tape<B>& pass, const Tensor& dy) {
    const Tensor d_queries = pass.context().empty(blocks.queries.shape(), blocks.queries.type());
    const Tensor d_keys = pass.context().zeros(blocks.keys.shape());
    const Tensor d_values = pass.context().zeros(blocks.values.shape());
    blocks.backward(pass.context(), pass.context().dense(dy), d_queries, d_keys, d_values);
    pass.give(to_queries, d_queries);
    pass.give(to_keys, d_keys);
    pass.give(to_values, d_values);
  });
}

}  // namespace encoding
