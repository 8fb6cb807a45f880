#pragma once

#include <algorithm>
#include <optional>
#include <tuple>
#include <utility>

#include "encoding/nn/sequential.hpp"
#include "encoding/ops/gate.hpp"
#include "encoding/ops/split_attention.hpp"

namespace encoding {

/// ResNeSt's split-attention convolution: `radix` convolutions side by side, mixed by a gate that
/// sees the whole image. The options are those of the plain convolution that it replaces, but
/// the first values always follow `Init::fan_out`.
template <Norm N>
class SplitAttentionConv2d {
 public:
  SplitAttentionConv2d(const Conv2dOptions& options, Index radix)
      : SplitAttentionConv2d(options, radix, N(options.out * radix)) {}
  /// `norm` follows the convolutions, and has `radix` times the output's channels.
  SplitAttentionConv2d(const Conv2dOptions& options, Index radix, N norm)
      : split_{radix, options.groups},
        splits_(ConvUnit<N>{Conv2d(widened(options, radix)), std::move(norm), Relu{}}.named(
            {"conv", "bn0", ""})),
        gate_(make_gate(options, radix)) {}

  template <Backend B>
  Variable operator()(Tape<B>& tape, const Variable& x) {
    // A CPU would load the norm's constants anew for each pack, which costs more than it saves.
    if constexpr (detail::HasSwitches<B>) {
      Conv2d& conv = std::get<0>(splits_.layers());
      const std::optional<detail::NormInPass> norm = joined_norm(tape);
      if (norm && !conv.can_fold(tape, x, {})) return attend(tape, conv(tape, x), 1, *norm);
    }
    return detail::stored_split_attention(tape, splits_(tape, x), split_, gate_on(tape));
  }

  // These three serve the fusion rules, and may change as `detail` does.
  using PlaneTaker = SplitAttentionConv2d;
  template <Backend B>
  [[nodiscard]] bool takes_planes(Tape<B>& tape, Index channels) {
    const auto conv = std::get<0>(splits_.layers()).in_training(tape);
    return tape.backend().switches().dense_groups && joined_norm(tape) && conv && !conv->bias &&
           conv->options.groups == detail::two_planes &&
           conv->weight.shape().channels * detail::two_planes == channels &&
           conv->weight.shape().channels % detail::Planes::granule == 0;
  }
  template <Backend B>
  Variable of_planes(Tape<B>& tape, const Variable& x) {
    const detail::PlainConvolution conv = std::get<0>(splits_.layers()).in_training(tape).value();
    return attend(tape, detail::conv2d_of_planes(tape, x, conv, detail::two_planes),
                  detail::two_planes, joined_norm(tape).value());
  }

  void visit(const Visitor& visitor) {
    visitor("", splits_);
    visitor("", gate_);
  }

 private:
  using Gate = Sequential<Conv2d, N, Relu, Conv2d>;

  /// The norm after the convolutions, if the attention's kernels apply it in this pass.
  template <Backend B>
  [[nodiscard]] std::optional<detail::NormInPass> joined_norm(Tape<B>& tape) {
    if (!tape.backend().switches().norm_in_attention) return std::nullopt;
    const Index channels = std::get<0>(splits_.layers()).out_channels();
    if (!detail::may_join_layers(tape) || split_.radix < 2 ||
        channels % (split_.radix * detail::Planes::granule) != 0) {
      return std::nullopt;
    }
    auto norm = detail::norm_in_pass(tape, std::get<1>(splits_.layers()));
    return norm && norm->channels() == channels ? norm : std::nullopt;
  }

  template <Backend B>
  Variable attend(Tape<B>& tape, const Variable& convolved, Index planes,
                  const detail::NormInPass& norm) {
    return detail::normalized_split_attention(tape, convolved, planes, norm, Relu::activation(),
                                              split_, gate_on(tape));
  }

  template <Backend B>
  detail::SplitGate gate_on(Tape<B>& tape) {
    return [this, &tape](const Variable& mean, const detail::RadixSoftmax& softmax) {
      return scores(tape, mean, softmax);
    };
  }
  template <Backend B>
  Variable scores(Tape<B>& tape, const Variable& mean, const detail::RadixSoftmax& softmax) {
    if constexpr (detail::HasSwitches<B>) {
      const auto first = std::get<0>(gate_.layers()).in_training(tape);
      const auto norm = detail::norm_in_pass(tape, std::get<1>(gate_.layers()));
      const auto second = std::get<3>(gate_.layers()).in_training(tape);
      if (tape.backend().switches().fused_gates && detail::may_join_layers(tape) && first && norm &&
          second) {
        const detail::GateLayers layers{*first, *norm, Relu::activation(), *second};
        if (detail::fits_fused_gate(mean.shape(), layers, norm->world(tape).size())) {
          return detail::fused_gate(tape, mean, layers, softmax);
        }
      }
    }
    return detail::with_softmax(tape.context(), mean, gate_(tape, mean), softmax);
  }

  static Conv2dOptions widened(Conv2dOptions options, Index radix) {
    options.out *= radix;
    options.groups *= radix;
    options.init = Init::fan_out(options.out * options.kernel * options.kernel);
    return options;
  }

  static Gate make_gate(const Conv2dOptions& options, Index radix) {
    const auto linear = [&](Index in, Index out) {
      return Conv2d({.in = in,
                     .out = out,
                     .groups = options.groups,
                     .bias = true,
                     .init = Init::fan_out(out)});
    };
    const Index inner = std::max<Index>(options.in * radix / 4, 32);
    return Gate{linear(options.out, inner), N(inner), Relu{}, linear(inner, options.out * radix)}
        .named({"fc1", "bn1", "", "fc2"});
  }

  SplitAttentionOptions split_;
  ConvUnit<N> splits_;
  Gate gate_;
};

}  // namespace encoding
