#pragma once

#include <vector>

#include "encoding/autograd/context.hpp"
#include "encoding/autograd/gradients.hpp"
#include "encoding/kernels/clip.hpp"
#include "encoding/nn/initialize.hpp"

namespace encoding {

/// Scales all gradients alike, so that their joint L2 norm is at most `limit`.
template <Backend B>
void clip_norm(Context<B>& context, Gradients& gradients, float limit) {
  detail::require(limit > 0, "clip_norm: the limit is ", limit, ", and must be above 0");
  constexpr Index lanes = detail::parameter_alignment;
  std::vector<Tensor> buckets = gradients.buckets();
  const Tensor squares = context.empty({.width = std::ssize(buckets), .channels = lanes});
  Index done = 0;
  for (Tensor& bucket : buckets) {
    bucket = bucket.reshaped({.width = bucket.shape().count() / lanes, .channels = lanes});
    context.backend().sum_rows(bucket.shape(), 1, detail::SumSquares{bucket.source()},
                               squares.mutable_data() + lanes * done++);
  }
  const Tensor factor = context.empty({});
  context.backend().for_each(
      1, detail::ClipFactor{squares.data(), squares.shape().count(), limit, factor.mutable_data()});
  for (const Tensor& bucket : buckets) {
    context.backend().map(bucket.shape(), detail::ScaleInPlace{bucket.sink(), factor.data()});
  }
}

}  // namespace encoding
