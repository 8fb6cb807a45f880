#pragma once

#include <concepts>
#include <cstdint>
#include <optional>
#include <string_view>

#include "encoding/models/backbones/block_parts.hpp"
#include "encoding/models/backbones/efficientnet_options.hpp"
#include "encoding/nn/pool.hpp"
#include "encoding/nn/sequential.hpp"
#include "encoding/ops/slice.hpp"

namespace encoding::detail {

/// He's rule by the outputs that one input feeds, which are those of its group.
inline Conv2d efficientnet_conv(Conv2dOptions options) {
  options.init = Init::fan_out(options.out / options.groups * options.kernel * options.kernel);
  return with_zero_bias(Conv2d(options));
}

template <Norm N>
N efficientnet_norm(EfficientNetVariant variant, Index channels) {
  if constexpr (std::constructible_from<N, Index, BatchNormOptions>) {
    if (variant != EfficientNetVariant::timm) {
      const float momentum = variant == EfficientNetVariant::smp ? 0.01F : 0.1F;
      return N(channels, BatchNormOptions{.epsilon = 1e-3F, .momentum = momentum});
    }
  }
  return N(channels);
}

/// A convolution, a norm and SiLU, with the variant's padding.
///
/// At stride 2, TensorFlow pads an even side with one row or column less at its start than at its
/// end. Our convolutions pad both ends alike, so they add the lesser amount, and `pad` the rest.
template <Norm N>
class EfficientNetUnit {
 public:
  /// `nominal_side` is that of the input, in an image of `EfficientNetOptions::nominal_size`.
  EfficientNetUnit(EfficientNetVariant variant, const Conv2dOptions& options, Index nominal_side,
                   std::string_view conv_name, std::string_view norm_name)
      : padding_(padding_of(variant, options.stride, nominal_side)),
        layers_(Layers{
            efficientnet_conv(with_lesser_padding(options)),
            efficientnet_norm<N>(variant, options.out),
            Silu{}}.named({conv_name, norm_name, ""})) {}

  template <Backend B>
  Variable operator()(Tape<B>& tape, const Variable& x) {
    if (padding_ == Padding::equal) return layers_(tape, x);
    Margins rest{.bottom = 1, .right = 1};
    if (padding_ == Padding::by_parity) {
      rest.top = x.shape().height % 2;
      rest.left = x.shape().width % 2;
    }
    return layers_(tape, pad(tape, x, rest));
  }
  void visit(const Visitor& visitor) { visitor("", layers_); }

 private:
  using Layers = Sequential<Conv2d, N, Silu>;
  enum class Padding : std::uint8_t { equal, more_at_end, by_parity };

  static Padding padding_of(EfficientNetVariant variant, Index stride, Index nominal_side) {
    if (stride == 1 || variant == EfficientNetVariant::timm) return Padding::equal;
    if (variant == EfficientNetVariant::tensorflow) return Padding::by_parity;
    return nominal_side % 2 == 0 ? Padding::more_at_end : Padding::equal;
  }
  [[nodiscard]] Conv2dOptions with_lesser_padding(Conv2dOptions options) const {
    if (padding_ != Padding::equal) options.padding = options.kernel / 2 - 1;
    return options;
  }

  Padding padding_;
  Layers layers_;
};

/// Squeeze-and-excitation: scales each channel by a gate that is computed from the image's means.
class SqueezeExcite {
 public:
  SqueezeExcite(Index channels, Index squeezed, std::string_view reduce_name,
                std::string_view expand_name)
      : gate_(Gate{GlobalAvgPool2d{},
                   efficientnet_conv({.in = channels, .out = squeezed, .bias = true}), Silu{},
                   efficientnet_conv({.in = squeezed, .out = channels, .bias = true}), Sigmoid{}}
                  .named({"", reduce_name, "", expand_name, ""})) {}

  template <Backend B>
  Variable operator()(Tape<B>& tape, const Variable& x) {
    return compute(tape, x * gate_(tape, x));
  }
  void visit(const Visitor& visitor) { visitor("", gate_); }

 private:
  using Gate = Sequential<GlobalAvgPool2d, Conv2d, Silu, Conv2d, Sigmoid>;
  Gate gate_;
};

struct MbConvOptions {
  EfficientNetVariant variant = EfficientNetVariant::timm;
  Index in = 0;
  Index out = 0;
  Index expansion = 1;
  Index kernel = 3;
  Index stride = 1;
  Index dilation = 1;
  Index nominal_side = 0;  // as in `EfficientNetUnit`
  float drop_rate = 0;
};

/// The names of a block's layers.
struct MbConvNames {
  std::string_view expand;
  std::string_view expand_norm;
  std::string_view depthwise;
  std::string_view depthwise_norm;
  std::string_view squeeze;
  std::string_view excite;
  std::string_view project;
  std::string_view project_norm;

  static MbConvNames of(const MbConvOptions& options) {
    if (options.variant == EfficientNetVariant::smp) {
      return {"_expand_conv", "_bn0",       "_depthwise_conv", "_bn1",
              "_se_reduce",   "_se_expand", "_project_conv",   "_bn2"};
    }
    if (options.expansion == 1) {
      return {"", "", "conv_dw", "bn1", "se.conv_reduce", "se.conv_expand", "conv_pw", "bn2"};
    }
    return {"conv_pw",        "bn1",      "conv_dw", "bn2", "se.conv_reduce",
            "se.conv_expand", "conv_pwl", "bn3"};
  }
};

/// MBConv, the inverted residual block: it widens, filters each channel, gates, and narrows again.
template <Norm N>
class MbConv {
 public:
  explicit MbConv(const MbConvOptions& options)
      : MbConv(options, options.in * options.expansion, MbConvNames::of(options)) {}

  template <Backend B>
  Variable operator()(Tape<B>& tape, const Variable& x) {
    return tape.block([&] {
      const Variable y = run_part(
          tape, gate_, run_part(tape, depthwise_, expand_ ? run_part(tape, *expand_, x) : x));
      if (!has_shortcut_) return project_(tape, y);
      if (drop_rate_ == 0 || !tape.drops()) return project_(tape, y, {.residual = x});
      return add(tape, stochastic_depth(tape, project_(tape, y), drop_rate_), x);
    });
  }

  void visit(const Visitor& visitor) {
    if (expand_) visitor("", *expand_);
    visitor("", depthwise_);
    visitor("", gate_);
    visitor("", project_);
  }

 private:
  using Projection = Sequential<Conv2d, N>;

  MbConv(const MbConvOptions& options, Index wide, const MbConvNames& names)
      : depthwise_(options.variant,
                   {.in = wide,
                    .out = wide,
                    .kernel = options.kernel,
                    .stride = options.stride,
                    .dilation = options.dilation,
                    .groups = wide},
                   options.nominal_side, names.depthwise, names.depthwise_norm),
        gate_(wide, options.in / 4, names.squeeze, names.excite),
        project_(Projection{efficientnet_conv({.in = wide, .out = options.out}),
                            efficientnet_norm<N>(options.variant, options.out)}
                     .named({names.project, names.project_norm})),
        has_shortcut_(options.stride == 1 && options.in == options.out),
        drop_rate_(options.drop_rate) {
    if (options.expansion == 1) return;
    expand_.emplace(options.variant, Conv2dOptions{.in = options.in, .out = wide},
                    options.nominal_side, names.expand, names.expand_norm);
  }

  std::optional<EfficientNetUnit<N>> expand_;
  EfficientNetUnit<N> depthwise_;
  SqueezeExcite gate_;
  Projection project_;
  bool has_shortcut_;
  float drop_rate_;
};

}  // namespace encoding::detail
