#pragma once

// Labels as tensors, for losses that are written as expressions.

#include "encoding/autograd/tape.hpp"
#include "encoding/kernels/one_hot.hpp"
#include "encoding/ops/labels.hpp"

namespace encoding {

/// {N, H, W, classes} in fp32: 1 for each pixel's class, and else 0. An ignored pixel is all 0.
template <Backend B>
Variable one_hot(Tape<B>& tape, const Labels& labels) {
  const Tensor y = tape.context().empty(labels.shape().with_channels(labels.classes()));
  tape.backend().map(y.shape(), detail::OneHot{labels.data(), y.sink()});
  return Variable(y).shared_as(detail::Sharing::own);
}

/// {N, H, W, 1} in fp32: 1 for each pixel that has a label, and 0 for an ignored one.
template <Backend B>
Variable is_labelled(Tape<B>& tape, const Labels& labels) {
  const Tensor y = tape.context().empty(labels.shape());
  tape.backend().for_each(y.shape().rows(), detail::IsLabelled{labels.data(), y.mutable_data()});
  return Variable(y).shared_as(detail::Sharing::own);
}

}  // namespace encoding
