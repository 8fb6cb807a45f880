#pragma once

#include <utility>

#include "encoding/nn/one_of.hpp"
#include "encoding/nn/sequential.hpp"
#include "encoding/nn/split_attention.hpp"

namespace encoding {

/// PyTorch-Encoding's layer, for its weights: a convolution that is plain or has split attention,
/// as chosen at run time, a norm and an activation. For a plain one alone, `ConvUnit` is less to
/// compile.
template <Norm N, ActivationModule Act = Relu>
using ConvBnAct = OneOf<Sequential<Conv2d, N, Act>, Sequential<SplitAttentionConv2d<N>, N, Act>>;

/// Makes a `ConvBnAct`. A `radix` above 0 gives split attention in place of the plain convolution.
template <Norm N, ActivationModule Act = Relu>
ConvBnAct<N, Act> conv_bn_act(const Conv2dOptions& options, Index radix = 0, Act activation = {}) {
  const auto around = [&](auto conv) -> ConvBnAct<N, Act> {
    return Sequential{std::move(conv), N(options.out), std::move(activation)}.named(
        {"conv", "bn", ""});
  };
  return radix > 0 ? around(SplitAttentionConv2d<N>(options, radix)) : around(Conv2d(options));
}

}  // namespace encoding
