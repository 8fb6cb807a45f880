#pragma once

#include <vector>

#include "encoding/ops/encode.hpp"
#include "encoding/ops/onnx/encode.hpp"

namespace encoding {
namespace detail {

template <Backend B>
struct EncodeByProductsBackward {
  Tensor input;
  Tensor codewords;
  std::vector<Assignment> assignments;
  GradientSlot to_x;
  GradientSlot to_codewords;

  void operator()(Tape<B>& tape, const Tensor& gradient) const {
    Context<B>& context = tape.context();
    B& backend = tape.backend();
    const Tensor dy = context.dense(gradient);
    const Tensor dx = to_x ? context.empty(input.shape()) : Tensor();
    const Tensor d_codewords = context.zeros(codewords.shape());
    for (Index image = 0; image < input.shape().batch; ++image) {
      const Assignment& own = assignments[image];
      const Tensor pixels = operand(context, rows_of_image(input, image));
      const Tensor upstream = operand(context, rows_of_image(dy, image));
      const Tensor d_scores = times_transposed(context, pixels, upstream);
      const Shape shape = d_scores.shape();
      backend.map(shape, AssignmentGradient{d_scores.sink(),
                                            row_dots(context, upstream, codewords).data()});
      backend.for_each(shape.rows(),
                       RowSoftmaxBackward<B::pack_width>{own.shares.data(), d_scores.mutable_data(),
                                                         shape.channels, 1});
      backend.map(codewords.shape(),
                  AggregateResiduals{transposed_times(context, d_scores, pixels).source(),
                                     own.totals.data(), upstream.source(), adding_to(d_codewords)});
      if (!dx) continue;
      backend.map(pixels.shape(), AddActivate{times(context, own.shares, upstream).source(),
                                              times(context, d_scores, codewords).source(),
                                              rows_of_image(dx, image).sink(),
                                              {}});
    }
    tape.give(to_x, dx);
    tape.give(to_codewords, d_codewords);
  }
};

}  // namespace detail

/// As `encode`, but the softmax is of each pixel's products with the codewords.
template <Backend B>
Variable encode_by_products(Tape<B>& tape, const Variable& x, const Variable& codewords) {
  Context<B>& context = tape.context();
  B& backend = tape.backend();
  const Shape shape = x.shape();
  const Index count = codewords.shape().batch;
  detail::require(count > 0 && shape.size().area() > 0 &&
                      codewords.shape() == Shape{count, 1, 1, shape.channels},
                  "encode_by_products: the input ", shape, " does not go with codewords ",
                  codewords.shape());
  const Tensor input = context.dense(x.value());
  const Tensor words = detail::operand(context, codewords.value());
  const Tensor y = context.empty({shape.batch, 1, count, shape.channels});
  std::vector<detail::Assignment> assignments;
  for (Index image = 0; image < shape.batch; ++image) {
    const Tensor pixels = detail::operand(context, detail::rows_of_image(input, image));
    const Tensor shares = detail::times_transposed(context, pixels, words);
    const Tensor totals = context.empty({.channels = count});
    backend.for_each(shares.shape().rows(),
                     detail::RowSoftmax<B::pack_width>{shares.mutable_data(), count, 1});
    backend.sum_rows(shares.shape(), 1, detail::Sum{shares.source()}, totals.mutable_data());
    backend.map(words.shape(),
                detail::AggregateResiduals{
                    detail::transposed_times(context, shares, pixels).source(), totals.data(),
                    words.source(), detail::rows_of_image(y, image).sink()});
    assignments.push_back({.shares = shares, .totals = totals});
  }
  tape.report(y, detail::onnx::EncodeRecord{}, x, codewords, Tensor());
  if (!tape.tracks(x, codewords)) return y;
  return tape.record(y, detail::EncodeByProductsBackward<B>{input, words, assignments, tape.slot(x),
                                                            tape.slot(codewords)});
}

}  // namespace encoding
