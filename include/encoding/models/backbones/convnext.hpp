#pragma once

#include <array>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "encoding/models/backbones/block_parts.hpp"
#include "encoding/models/family.hpp"
#include "encoding/models/recognition/convnext_names.hpp"
#include "encoding/nn/layer_norm.hpp"
#include "encoding/nn/linear.hpp"
#include "encoding/nn/repeat.hpp"
#include "encoding/nn/sequential.hpp"
#include "encoding/ops/pool.hpp"
#include "encoding/ops/slice.hpp"

namespace encoding {

/// By default, ConvNeXt-T.
struct ConvNextOptions {
  std::array<Index, 4> blocks = {3, 3, 9, 3};
  Index width = 96;          ///< of the first stage; each further one doubles it
  Index output_stride = 32;  ///< 8, 16 or 32; dilation replaces the strides that are left out
  Index in_channels = 3;
  float stochastic_depth = 0;  ///< the rate of the last block; it rises from 0 in the first
  /// c4 is the normalised mean {N, 1, 1, C} that the published classifier reads.
  bool for_classifier = false;
};

/// ConvNeXt "tiny", "small" or "base".
inline ConvNextOptions convnext_options(std::string_view size, Index output_stride = 32) {
  detail::require(size == "tiny" || size == "small" || size == "base", "there is no ConvNeXt '",
                  size, "'; the sizes are tiny, small and base");
  return {.blocks = {3, 3, size == "tiny" ? 9 : 27, 3},
          .width = size == "base" ? 128 : 96,
          .output_stride = output_stride};
}

namespace detail {

inline LayerNorm convnext_norm(Index channels) { return LayerNorm(channels, {.epsilon = 1e-6F}); }

inline Conv2d convnext_conv(Conv2dOptions options) {
  options.bias = true;
  options.init = Init::normal(0.02F);
  return with_zero_bias(Conv2d(options));
}

/// A depthwise 7x7 convolution, a norm and a perceptron on each pixel, scaled and added to the
/// input.
class ConvNextBlock {
 public:
  ConvNextBlock(Index width, Index dilation, float drop_rate)
      : gamma_({width}, Role::norm, Init::constant(1e-6F)),
        body_(Body{
            convnext_conv(
                {.in = width, .out = width, .kernel = 7, .dilation = dilation, .groups = width}),
            convnext_norm(width), Linear(width, 4 * width, {.init = Init::normal(0.02F)}), Gelu{},
            Linear(4 * width, width, {.init = Init::normal(0.02F)})}
                  .named({"conv_dw", "norm", "mlp.fc1", "", "mlp.fc2"})),
        drop_rate_(drop_rate) {}

  template <Backend B>
  Variable operator()(Tape<B>& tape, const Variable& x) {
    return tape.block(
        [&] { return add_scaled_branch(tape, x, gamma_, body_(tape, x), drop_rate_); });
  }
  void visit(const Visitor& visitor) {
    visitor("gamma", gamma_);
    visitor("", body_);
  }

 private:
  using Body = Sequential<Conv2d, LayerNorm, Linear, Gelu, Linear>;

  Parameter gamma_;
  Body body_;
  float drop_rate_;
};

/// A norm and a 2x2 convolution that doubles the width. At stride 1 it keeps the size.
class ConvNextDownsample {
 public:
  ConvNextDownsample(Index in, Index stride, Index dilation)
      : norm_(convnext_norm(in)),
        conv_(convnext_conv(
            {.in = in, .out = 2 * in, .kernel = 2, .stride = stride, .dilation = dilation})),
        pads_end_(stride == 1 && dilation == 1) {}

  template <Backend B>
  Variable operator()(Tape<B>& tape, const Variable& x) {
    const Variable y = norm_(tape, x);
    return conv_(tape, pads_end_ ? pad(tape, y, Margins{.bottom = 1, .right = 1}) : y);
  }
  void visit(const Visitor& visitor) {
    visitor("0", norm_);
    visitor("1", conv_);
  }

 private:
  LayerNorm norm_;
  Conv2d conv_;
  bool pads_end_;
};

}  // namespace detail

/// ConvNeXt, without the last linear layer, under timm's tensor names. Its norms are layer norms.
/// Each stride rounds the size down, so the images' sides must be at least the output stride.
///
///     ConvNext backbone(convnext_options("tiny"));
class ConvNext {
 public:
  explicit ConvNext(const ConvNextOptions& options)
      : stem_{detail::convnext_conv(
                  {.in = options.in_channels, .out = options.width, .kernel = 4, .stride = 4}),
              detail::convnext_norm(options.width)} {
    detail::require_dilatable_stride("ConvNext", options.output_stride);
    Index last_block = -1;
    for (const Index blocks : options.blocks) last_block += blocks;
    Index depth = 0;
    for (std::size_t stage = 0; stage < channels_.size(); ++stage) {
      detail::require(options.blocks[stage] > 0, "ConvNext: stage ", stage + 1, " has no blocks");
      channels_[stage] = options.width << stage;
      strides_[stage] = min_of(Index{4} << stage, options.output_stride);
      const Index dilation = (Index{4} << stage) / strides_[stage];
      if (stage > 0) {
        downsamples_.emplace_back(channels_[stage - 1], strides_[stage] / strides_[stage - 1],
                                  max_of<Index>(dilation / 2, 1));
      }
      stages_.emplace_back(options.blocks[stage], [&](Index /*block*/) {
        return detail::ConvNextBlock(
            channels_[stage], dilation,
            detail::rate_at_depth(options.stochastic_depth, depth++, last_block));
      });
    }
    if (options.for_classifier) pooled_norm_ = detail::convnext_norm(channels_[3]);
  }

  [[nodiscard]] const FeatureChannels& channels() const { return channels_; }
  [[nodiscard]] const FeatureStrides& strides() const { return strides_; }

  template <Backend B>
  Features operator()(Tape<B>& tape, const Variable& images) {
    const Size size = images.shape().size();
    detail::require(min_of(size.height, size.width) >= strides_[3], "ConvNeXt needs images of ",
                    strides_[3], " pixels or more to a side, not ", size,
                    "; give larger images or crops");
    Features features;
    Variable x = stem_(tape, images);
    for (std::size_t stage = 0; stage < features.size(); ++stage) {
      if (stage > 0) x = detail::run_part(tape, downsamples_[stage - 1], x);
      features[stage] = x = stages_[stage](tape, x);
    }
    if (pooled_norm_) features[3] = (*pooled_norm_)(tape, global_avg_pool2d(tape, x));
    return features;
  }

  void visit(const Visitor& visitor) {
    visitor("stem", stem_);
    for (std::size_t stage = 0; stage < stages_.size(); ++stage) {
      if (stage > 0)
        visitor(detail::text("stages.", stage, ".downsample"), downsamples_[stage - 1]);
      visitor(detail::text("stages.", stage, ".blocks"), stages_[stage]);
    }
    if (pooled_norm_) visitor("head.norm", *pooled_norm_);
  }

 private:
  Sequential<Conv2d, LayerNorm> stem_;
  std::vector<detail::ConvNextDownsample> downsamples_;
  std::vector<Repeat<detail::ConvNextBlock>> stages_;
  std::optional<LayerNorm> pooled_norm_;
  FeatureChannels channels_{};
  FeatureStrides strides_{};
};

namespace detail {

struct ConvNextFamily {
  static BackboneInfo info() {
    return {.names = {"convnext_tiny", "convnext_small", "convnext_base"},
            .has_stochastic_depth = true,
            .cuts_patches = true,
            .first_layers = {"stem.0"},
            .recognize = recognize,
            .to_own_names = rename_from_convnext,
            .to_original_classifier_names = rename_to_convnext_classifier,
            .imagenet_weights = {{"convnext_tiny", "timm/convnext_tiny.in12k_ft_in1k"},
                                 {"convnext_small", "timm/convnext_small.in12k_ft_in1k"},
                                 {"convnext_base", "timm/convnext_base.fb_in22k_ft_in1k"}}};
  }

  static ConvNextOptions options_of(std::string_view name) {
    return convnext_options(name.substr(name.find('_') + 1));
  }

  template <Norm N>
  static ConvNext make(const BackboneSpec& spec) {
    ConvNextOptions options = options_of(spec.name);
    options.output_stride = spec.output_stride;
    options.in_channels = spec.in_channels;
    options.stochastic_depth = spec.stochastic_depth;
    options.for_classifier = spec.for_classifier;
    return ConvNext(options);
  }

 private:
  static bool recognize(const std::string& name, const StateDict& state) {
    const ConvNextOptions options = options_of(name);
    for (std::size_t stage = 0; stage < options.blocks.size(); ++stage) {
      const auto width_of = [&](Index block) {
        return side_of(state, text("pretrained.stages.", stage, ".blocks.", block, ".gamma"));
      };
      const Index blocks = options.blocks[stage];
      if (width_of(blocks - 1) != options.width << stage || width_of(blocks) != 0) return false;
    }
    return true;
  }
};

}  // namespace detail

}  // namespace encoding
