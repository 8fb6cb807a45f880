#pragma once

#include <vector>

#include "encoding/autograd/tape.hpp"
#include "encoding/kernels/encode.hpp"
#include "encoding/kernels/rows.hpp"
#include "encoding/ops/matrix.hpp"
#include "encoding/ops/onnx/encode.hpp"

namespace encoding {
namespace detail {

/// How one image's pixels are shared among the codewords.
struct Assignment {
  Tensor distances{};  // pixels x codewords
  Tensor shares;       // pixels x codewords
  Tensor totals;       // of the shares, for each codeword
};

template <Backend B>
Assignment assign(Context<B>& context, const Tensor& pixels, const Tensor& codewords,
                  const Tensor& scale) {
  B& backend = context.backend();
  const Tensor distances = times_transposed(context, pixels, codewords);
  const Shape shape = distances.shape();
  Assignment result{distances, context.empty(shape), context.empty(scale.shape())};
  backend.map(shape, CodewordDistances{distances.sink(), row_dots(context, pixels, pixels).data(),
                                       row_dots(context, codewords, codewords).data(), scale.data(),
                                       result.shares.sink()});
  backend.for_each(shape.rows(),
                   RowSoftmax<B::pack_width>{result.shares.mutable_data(), shape.channels, 1});
  backend.sum_rows(shape, 1, Sum{result.shares.source()}, result.totals.mutable_data());
  return result;
}

template <Backend B>
struct EncodeBackward {
  Saved x;
  Tensor codewords;
  Tensor scale;
  std::vector<Assignment> assignments;
  GradientSlot to_x;
  GradientSlot to_codewords;
  GradientSlot to_scale;

  void operator()(Tape<B>& tape, const Tensor& gradient) const {
    Context<B>& context = tape.context();
    B& backend = tape.backend();
    const Tensor input = context.dense(x.get());
    const Tensor dy = context.dense(gradient);
    const Index count = scale.shape().channels;
    const Tensor dx = to_x ? context.empty(input.shape(), input.type()) : Tensor();
    const Tensor d_codewords = context.zeros(codewords.shape());
    const Tensor d_scale = context.zeros(scale.shape());
    const Tensor sums = context.empty({.width = 2, .channels = count});

    for (Index image = 0; image < input.shape().batch; ++image) {
      const auto& [distances, shares, totals] = assignments[image];
      const Tensor pixels = operand(context, rows_of_image(input, image));
      const Tensor upstream = operand(context, rows_of_image(dy, image));
      const Tensor d_scores = times_transposed(context, pixels, upstream);
      const Shape shape = d_scores.shape();
      backend.map(shape, AssignmentGradient{d_scores.sink(),
                                            row_dots(context, upstream, codewords).data()});
      backend.for_each(shape.rows(), RowSoftmaxBackward<B::pack_width>{
                                         shares.data(), d_scores.mutable_data(), count, 1});
      const Tensor pulls = context.empty(shape);
      backend.sum_rows(
          shape, 1,
          ScoreGradientSums{d_scores.source(), distances.source(), scale.data(), pulls.sink()},
          sums.mutable_data());
      backend.map(scale.shape(), Copy{sums.source(), adding_to(d_scale)});
      backend.map(
          codewords.shape(),
          CodewordGradient{upstream.source(), totals.data(),
                           transposed_times(context, pulls, pixels).source(), sums.data() + count,
                           codewords.source(), adding_to(d_codewords)});
      if (!dx) continue;
      backend.map(pixels.shape(),
                  EncodedPixelGradient{times(context, shares, upstream).source(),
                                       times(context, pulls, codewords).source(),
                                       row_dots(context, d_scores, scale).data(), pixels.source(),
                                       rows_of_image(dx, image).sink()});
    }
    tape.give(to_x, dx);
    tape.give(to_codewords, d_codewords);
    tape.give(to_scale, d_scale);
  }
};

}  // namespace detail

/// Residual encoding with K `codewords` {K, 1, 1, C}. A softmax of scale * |x - codeword|^2 shares
/// each pixel among the codewords, and each codeword sums its shares of x - codeword:
/// {N, 1, K, C}, in fp32. Both directions are matrix products, so the residuals, which are pixels x
/// K x C, never exist.
template <Backend B>
Variable encode(Tape<B>& tape, const Variable& x, const Variable& codewords,
                const Variable& scale) {
  Context<B>& context = tape.context();
  const Shape shape = x.shape();
  const Index count = codewords.shape().batch;
  detail::require(count > 0 && shape.size().area() > 0 &&
                      codewords.shape() == Shape{count, 1, 1, shape.channels} &&
                      scale.shape() == Shape{.channels = count},
                  "encode: the input ", shape, " does not go with codewords ", codewords.shape(),
                  " and scales ", scale.shape());
  const bool tracked = tape.tracks(x, codewords, scale);
  const Tensor input = context.dense(x.value());
  const Tensor words = detail::operand(context, codewords.value());
  const Tensor scales = detail::operand(context, scale.value());
  const Tensor y = context.empty({shape.batch, 1, count, shape.channels});
  std::vector<detail::Assignment> assignments;
  for (Index image = 0; image < shape.batch; ++image) {
    const Tensor pixels = detail::operand(context, detail::rows_of_image(input, image));
    const detail::Assignment own = detail::assign(context, pixels, words, scales);
    tape.backend().map(
        words.shape(),
        detail::AggregateResiduals{detail::transposed_times(context, own.shares, pixels).source(),
                                   own.totals.data(), words.source(),
                                   detail::rows_of_image(y, image).sink()});
    if (tracked) assignments.push_back(own);
  }
  tape.report(y, detail::onnx::EncodeRecord{}, x, codewords, scale);
  if (!tracked) return y;
  return tape.record(y,
                     detail::EncodeBackward<B>{x.save(), words, scales, assignments, tape.slot(x),
                                               tape.slot(codewords), tape.slot(scale)});
}

}  // namespace encoding
