#pragma once

#include <utility>

#include "encoding/nn/one_of.hpp"
#include "encoding/nn/sequential.hpp"
#include "encoding/nn/split_attention.hpp"

namespace encoding {

/// A plain, rectified or split-attention convolution, a norm and an activation, named as in
/// PyTorch-Encoding. `ConvUnit` is the plain case, and folds its norm for inference.
template <Norm N, ActivationModule Act = Relu>
using ConvBnAct = Sequential<OneOf<Conv2d, SplitAttentionConv2d<N>>, N, Act>;

/// A `radix` above 0 gives split attention.
template <Norm N, ActivationModule Act = Relu>
ConvBnAct<N, Act> conv_bn_act(const Conv2dOptions& options, Index radix = 0, Act activation = {}) {
  using Conv = OneOf<Conv2d, SplitAttentionConv2d<N>>;
  Conv conv = radix > 0 ? Conv(SplitAttentionConv2d<N>(options, radix)) : Conv(Conv2d(options));
  return ConvBnAct<N, Act>{std::move(conv), N(options.out), std::move(activation)}.named(
      {"conv", "bn", ""});
}

}  // namespace encoding
