#pragma once

#include <algorithm>
#include <cstddef>
#include <map>
#include <string>
#include <vector>

#include "encoding/models/backbones/resnet_blocks.hpp"
#include "encoding/models/backbones/resnet_options.hpp"
#include "encoding/models/family.hpp"
#include "encoding/models/recognition/transformers_names.hpp"
#include "encoding/nn/repeat.hpp"

namespace encoding {

/// Every ResNet and ResNeSt, without the classifier: one type, told apart by its options.
///
///     ResNet<SyncBatchNorm> backbone(resnest_options(50, /*output_stride=*/8));
template <Norm N>
class ResNet {
 public:
  explicit ResNet(const ResNetOptions& options) : stem_(make_stem(options)) {
    const Index output_stride = options.output_stride;
    detail::require(output_stride == 8 || output_stride == 16 || output_stride == 32,
                    "ResNet: the output stride is ", output_stride, ", and must be 8, 16 or 32");
    detail::require(
        options.bottleneck || (options.groups == 1 && options.radix <= 1 && !options.avd),
        "ResNet: basic blocks have no groups, radix or avd; set .bottleneck");
    Index in = options.deep_stem_width > 0 ? 2 * options.deep_stem_width : options.planes;
    stem_channels_ = in;
    for (std::size_t stage = 0; stage < channels_.size(); ++stage) {
      detail::require(options.blocks[stage] > 0, "ResNet: stage ", stage + 1, " has no blocks");
      const Index planes = options.planes << stage;
      const Index dilation = std::max<Index>((Index{4} << stage) / output_stride, 1);
      const Index stride = stage > 0 && dilation == 1 ? 2 : 1;
      const Index out = detail::block_outputs(options, planes);
      const DropBlockOptions drop = stage >= 2 ? options.drop_block : DropBlockOptions{};
      const detail::BlockPlace first{.in = in,
                                     .planes = planes,
                                     .stride = stride,
                                     .dilation = std::max<Index>(dilation / 2, 1),
                                     .stage_dilation = dilation,
                                     .opens_later_stage = stage > 0,
                                     .drop_block = drop};
      const detail::BlockPlace later{.in = out,
                                     .planes = planes,
                                     .dilation = dilation,
                                     .stage_dilation = dilation,
                                     .drop_block = drop};
      stages_.emplace_back(options.blocks[stage], [&](Index block) {
        return detail::make_resnet_block<N>(options, block == 0 ? first : later);
      });
      channels_[stage] = in = out;
      strides_[stage] = min_of(Index{4} << stage, output_stride);
    }
  }

  [[nodiscard]] const FeatureChannels& channels() const { return channels_; }
  [[nodiscard]] const FeatureStrides& strides() const { return strides_; }
  [[nodiscard]] Index stem_channels() const { return stem_channels_; }

  template <Backend B>
  Features operator()(Tape<B>& tape, const Variable& images) {
    Features features;
    features.stem = run_module(tape, std::get<0>(stem_.layers()), images);
    Variable x = run_module(tape, std::get<1>(stem_.layers()), features.stem);
    for (std::size_t stage = 0; stage < features.size(); ++stage) {
      features[stage] = x = stages_[stage](tape, x);
    }
    // Heads read these first in the backward pass, when memory is fullest, and recomputing one
    // would bring back the outputs of its whole stage.
    features[2].keep();
    features[3].keep();
    return features;
  }

  void visit(const Visitor& visitor) {
    visitor("", stem_);
    for (std::size_t stage = 0; stage < stages_.size(); ++stage) {
      visitor(detail::text("layer", stage + 1), stages_[stage]);
    }
  }

 private:
  using StemUnits = OneOf<ConvUnit<N>, Sequential<ConvUnit<N>, ConvUnit<N>, ConvUnit<N>>>;
  using Stem = Sequential<StemUnits, MaxPool2d>;

  static Stem make_stem(const ResNetOptions& options) {
    const auto unit = [&](Index in, Index out, Index kernel, Index stride, const char* conv_name,
                          const char* norm_name) {
      return conv_unit<N>(detail::backbone_conv({.in = in,
                                                 .out = out,
                                                 .kernel = kernel,
                                                 .stride = stride,
                                                 .rectify = options.rectify}))
          .named({conv_name, norm_name, ""});
    };
    const Index width = options.deep_stem_width;
    StemUnits units =
        width == 0 ? StemUnits(unit(options.in_channels, options.planes, 7, 2, "conv1", "bn1"))
                   : Sequential{unit(options.in_channels, width, 3, 2, "conv1.0", "conv1.1"),
                                unit(width, width, 3, 1, "conv1.3", "conv1.4"),
                                unit(width, 2 * width, 3, 1, "conv1.6", "bn1")}
                         .named({"", "", ""});
    return Stem{std::move(units), MaxPool2d({.kernel = 3, .stride = 2, .padding = 1})}.named(
        {"", ""});
  }

  Stem stem_;
  std::vector<Repeat<detail::ResNetBlock<N>>> stages_;
  FeatureChannels channels_{};
  FeatureStrides strides_{};
  Index stem_channels_ = 0;
};

namespace detail {

struct ResNetFamily {
  static BackboneInfo info() {
    BackboneInfo info{.has_fixed_defaults = true,
                      .has_resnet_options = true,
                      .first_layers = {"conv1", "conv1.0", "stem.0"},
                      .recognize = recognize,
                      .to_own_names = rename_transformers_resnet,
                      .imagenet_weights = imagenet_weights()};
    for (const auto& entry : named_resnets()) info.names.push_back(entry.first);
    return info;
  }

  template <Norm N>
  static ResNet<N> make(const BackboneSpec& spec) {
    ResNetOptions options = resnet_named(spec.name).value();
    options.output_stride = spec.output_stride;
    options.in_channels = spec.in_channels;
    options.rectify = spec.rectify;
    options.zero_last_gamma = spec.zero_last_gamma;
    options.drop_block = spec.drop_block;
    options.mmseg_stages = spec.mmseg_stages;
    return ResNet<N>(options);
  }

  static std::map<std::string, std::string> imagenet_weights() {
    std::map<std::string, std::string> all{{"resnext50_32x4d", "timm/resnext50_32x4d.a1h_in1k"},
                                           {"resnext101_32x8d", "timm/resnext101_32x8d.tv2_in1k"},
                                           {"resnest50", "timm/resnest50d.in1k"}};
    for (const Index depth : {101, 200, 269})
      all[text("resnest", depth)] = text("timm/resnest", depth, "e.in1k");
    for (const Index depth : {18, 34, 50, 101, 152}) {
      const std::string name = text("resnet", depth);
      all[name] = text("timm/", name, ".a1_in1k");
      all[name + 'd'] = text("timm/", name, "d.ra2_in1k");
      if (depth < 50) continue;
      all[name + 's'] = text("timm/", name, "s.gluon_in1k");
      all[name + "_v1c"] = text("timm/", name, "c.gluon_in1k");
    }
    return all;
  }

  static bool recognize(const std::string& name, const StateDict& state) {
    const ResNetOptions options = resnet_named(name).value();
    const Index width = options.planes * options.bottleneck_width / 64 * options.groups;
    return has_blocks(state, "layer", 1, options.blocks) &&
           side_of(state, "pretrained.conv1.0.weight") == options.deep_stem_width &&
           side_of(state, "pretrained.layer1.0.conv1.weight") == width &&
           has_prefix(state, "pretrained.layer1.0.conv3.") == options.bottleneck &&
           has_prefix(state, "pretrained.layer1.0.conv2.fc1.") == (options.radix > 1) &&
           has_prefix(state, "pretrained.layer2.0.downsample.2.") == options.avg_down;
  }
};

}  // namespace detail

}  // namespace encoding
