#pragma once

#include <array>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "encoding/models/backbones/efficientnet_blocks.hpp"
#include "encoding/models/family.hpp"
#include "encoding/nn/drop_block.hpp"
#include "encoding/nn/initialize.hpp"

namespace encoding {

/// EfficientNet, without the last linear layer, under timm's tensor names.
///
///     EfficientNet<SyncBatchNorm> backbone(efficientnet_options(0));
template <Norm N>
class EfficientNet {
 public:
  explicit EfficientNet(const EfficientNetOptions& options)
      : is_smp_(options.variant == EfficientNetVariant::smp),
        has_early_c3_(is_smp_ && options.depth == 1),
        for_classifier_(options.for_classifier),
        stem_channels_(detail::scaled_channels(options, 32)),
        stem_(options.variant,
              {.in = options.in_channels, .out = stem_channels_, .kernel = 3, .stride = 2},
              options.nominal_size, is_smp_ ? "_conv_stem" : "conv_stem",
              is_smp_ ? "_bn0" : "bn1") {
    detail::require_dilatable_stride("EfficientNet", options.output_stride);
    add_stages(options);
    if (!for_classifier_ && !is_smp_) return;
    const Index wide = detail::scaled_channels(options, 1280);
    top_.emplace(options.variant, Conv2dOptions{.in = channels_[3], .out = wide}, 1,
                 is_smp_ ? "_conv_head" : "conv_head", is_smp_ ? "_bn1" : "bn2");
    if (for_classifier_) {
      channels_[3] = wide;
    } else {
      freeze(*top_);  // smp's encoder never runs these layers, but loads no weights without them.
    }
  }

  [[nodiscard]] const FeatureChannels& channels() const { return channels_; }
  [[nodiscard]] const FeatureStrides& strides() const { return strides_; }
  [[nodiscard]] Index stem_channels() const { return stem_channels_; }

  template <Backend B>
  Features operator()(Tape<B>& tape, const Variable& images) {
    Features features;
    Variable x = detail::run_part(tape, stem_, images);
    if (is_smp_) features.stem = x;
    for (std::size_t stage = 0, map = 0; stage < stages_.size(); ++stage) {
      for (std::size_t block = 0; block < stages_[stage].size(); ++block) {
        x = detail::run_part(tape, stages_[stage][block], x);
        const bool is_past_map = has_early_c3_ && map == 2 && block > 0;
        if (stage == map_stages[map] && !is_past_map) features[map] = x;
      }
      if (stage == 0 && !is_smp_) features.stem = x;
      if (stage == map_stages[map]) ++map;
    }
    if (for_classifier_) features[3] = detail::run_part(tape, *top_, x);
    features[2].keep();  // as in ResNet
    features[3].keep();
    return features;
  }

  void visit(const Visitor& visitor) {
    visitor("", stem_);
    for (std::size_t stage = 0, counted = 0; stage < stages_.size(); ++stage) {
      for (std::size_t block = 0; block < stages_[stage].size(); ++block, ++counted) {
        visitor(is_smp_ ? detail::text("_blocks.", counted)
                        : detail::text("blocks.", stage, '.', block),
                stages_[stage][block]);
      }
    }
    if (top_) visitor("", *top_);
  }

 private:
  /// The stages that give c1 to c4: each is the last of its stride.
  static constexpr std::array<std::size_t, 4> map_stages{1, 2, 4, 6};

  void add_stages(const EfficientNetOptions& options) {
    const auto stages = detail::efficientnet_stages(options);
    Index all_blocks = 0;
    for (const detail::EfficientNetStage& stage : stages) all_blocks += stage.blocks;
    detail::MbConvOptions next{.variant = options.variant,
                               .in = stem_channels_,
                               .nominal_side = ceil_div(options.nominal_size, 2)};
    Index stride = 2;
    Index depth = 0;
    for (const detail::EfficientNetStage& stage : stages) {
      std::vector<detail::MbConv<N>>& blocks = stages_.emplace_back();
      next.out = stage.channels;
      next.expansion = stage.expansion;
      next.kernel = stage.kernel;
      next.stride = stride < options.output_stride ? stage.stride : 1;
      stride *= next.stride;
      // The block that loses its stride still samples its input as densely as before.
      const Index later_dilation = next.dilation * stage.stride / next.stride;
      for (Index block = 0; block < stage.blocks; ++block) {
        next.drop_rate = detail::rate_at_depth(options.stochastic_depth, depth++, all_blocks);
        blocks.emplace_back(next);
        next.nominal_side = ceil_div(next.nominal_side, next.stride);
        next.in = next.out;
        next.stride = 1;
        next.dilation = later_dilation;
      }
    }
    for (std::size_t map = 0; map < channels_.size(); ++map) {
      channels_[map] = stages[map_stages[map]].channels;
      strides_[map] = min_of(Index{4} << map, options.output_stride);
    }
    if (!is_smp_) stem_channels_ = stages[0].channels;
  }

  bool is_smp_;
  bool has_early_c3_;  // Of B0 alone, smp takes c3 from the stage's first block and not its last.
  bool for_classifier_;
  Index stem_channels_;
  detail::EfficientNetUnit<N> stem_;
  std::vector<std::vector<detail::MbConv<N>>> stages_;
  std::optional<detail::EfficientNetUnit<N>> top_;
  FeatureChannels channels_{};
  FeatureStrides strides_{};
};

namespace detail {

/// Classifiers are registered with a norm that can run DropBlock, which only ResNets take. It would
/// hide the inner norm's options, and keep SiLU from fusing.
template <class N>
struct WithoutDropBlock {
  using Type = N;
};
template <Norm N>
struct WithoutDropBlock<WithDropBlock<N>> {
  using Type = N;
};

struct EfficientNetFamily {
  static BackboneInfo info() {
    BackboneInfo info{.has_stochastic_depth = true,
                      .first_layers = {"conv_stem", "_conv_stem"},
                      .recognize = recognize,
                      .to_own_names = to_own_names,
                      .to_original_classifier_names = to_original_classifier_names};
    constexpr std::array tags{"ra_in1k", "ft_in1k", "ra_in1k", "ra2_in1k", "ra2_in1k"};
    // timm's comes first, as the likelier of two with the same tensors.
    for (const char* variant : {"", "tf_", "smp_"}) {
      for (std::size_t number = 0; number < tags.size(); ++number) {
        const std::string name = text(variant, "efficientnet_b", number);
        info.names.push_back(name);
        info.imagenet_weights[name] =
            name.starts_with("smp_")
                ? text("smp-hub/efficientnet-b", number, ".imagenet")
                : text("timm/", name, '.', name.starts_with("tf_") ? "ns_jft_in1k" : tags[number]);
      }
    }
    return info;
  }

  static EfficientNetOptions options_of(std::string_view name) {
    EfficientNetOptions options = efficientnet_options(name.back() - '0');
    if (name.starts_with("tf_")) options.variant = EfficientNetVariant::tensorflow;
    if (name.starts_with("smp_")) options.variant = EfficientNetVariant::smp;
    return options;
  }

  template <Norm N>
  static auto make(const BackboneSpec& spec) {
    EfficientNetOptions options = options_of(spec.name);
    options.output_stride = spec.output_stride;
    options.in_channels = spec.in_channels;
    options.stochastic_depth = spec.stochastic_depth;
    options.for_classifier = spec.for_classifier;
    return EfficientNet<typename WithoutDropBlock<N>::Type>(options);
  }

 private:
  static constexpr std::array timm_classifier{Renaming{"classifier.", "fc."}};
  static constexpr std::array smp_classifier{Renaming{"_fc.", "fc."}};

  static bool recognize(const std::string& name, const StateDict& state) {
    const EfficientNetOptions options = options_of(name);
    const auto stages = efficientnet_stages(options);
    std::array<Index, 7> blocks{};
    Index all_blocks = 0;
    for (std::size_t i = 0; i < blocks.size(); ++i) all_blocks += blocks[i] = stages[i].blocks;
    if (options.variant == EfficientNetVariant::smp) {
      return side_of(state, text("pretrained._blocks.", all_blocks - 1, "._project_conv.weight")) ==
                 stages.back().channels &&
             !has_prefix(state, text("pretrained._blocks.", all_blocks, '.'));
    }
    return side_of(state, "pretrained.blocks.6.0.conv_pwl.weight") == stages.back().channels &&
           has_prefix(state, "pretrained.blocks.0.0.se.conv_reduce.") &&
           has_blocks(state, "blocks.", 0, blocks);
  }

  static void to_own_names(StateDict& state) {
    if (has_prefix(state, "conv_stem.")) rename_prefixes(state, timm_classifier);
    if (has_prefix(state, "_conv_stem.")) rename_prefixes(state, smp_classifier);
  }

  static void to_original_classifier_names(StateDict& state) {
    if (has_prefix(state, "conv_stem.")) rename_back(state, timm_classifier);
    if (has_prefix(state, "_conv_stem.")) rename_back(state, smp_classifier);
  }
};

}  // namespace detail

}  // namespace encoding
