#pragma once

#include <array>
#include <cstddef>
#include <optional>
#include <utility>
#include <vector>

#include "encoding/models/backbones/wide_resnet_options.hpp"
#include "encoding/models/family.hpp"
#include "encoding/nn/dropout.hpp"
#include "encoding/nn/one_of.hpp"
#include "encoding/nn/pool.hpp"
#include "encoding/nn/repeat.hpp"
#include "encoding/nn/sequential.hpp"

namespace encoding {
namespace detail {

struct WideBlockOptions {
  Index in = 0;
  Index planes = 0;
  Index out = 0;
  Index stride = 1;
  Index dilation = 1;        // of the block's first 3x3 convolution
  Index stage_dilation = 1;  // of any other
  bool bottleneck = false;
  float dropout = 0;
};

/// A pre-activated block: a projecting shortcut reads the activated input, and nothing follows the
/// sum.
template <Norm N>
class WideBlock {
 public:
  explicit WideBlock(const WideBlockOptions& options)
      : entry_(Entry{N(options.in), LeakyRelu{}}.named({"bn1", ""})), body_(make_body(options)) {
    if (options.stride == 1 && options.in == options.out) return;
    shortcut_.emplace(
        Conv2dOptions{.in = options.in, .out = options.out, .stride = options.stride});
  }

  template <Backend B>
  Variable operator()(Tape<B>& tape, const Variable& x) {
    const Variable activated = entry_(tape, x);
    return body_(tape, activated, {.residual = shortcut_ ? (*shortcut_)(tape, activated) : x});
  }

  void visit(const Visitor& visitor) {
    visitor("", entry_);
    visitor("", body_);
    if (shortcut_) visitor("downsample.0", *shortcut_);
  }

 private:
  using Entry = Sequential<N, LeakyRelu>;
  using Unit = Sequential<Conv2d, N, LeakyRelu>;
  using Body = Sequential<Unit, Optional<Unit>, Dropout, Conv2d>;

  static Unit unit(const Conv2dOptions& conv, int number) {
    return Unit{Conv2d(conv), N(conv.out), LeakyRelu{}}.named(
        {text("conv", number), text("bn", number + 1), ""});
  }

  static Body make_body(const WideBlockOptions& options) {
    const auto& [in, planes, out, stride, dilation, stage_dilation, bottleneck, dropout] = options;
    if (bottleneck) {
      return Body{
          unit({.in = in, .out = planes}, 1),
          unit({.in = planes, .out = out / 2, .kernel = 3, .stride = stride, .dilation = dilation},
               2),
          Dropout{dropout}, Conv2d({.in = out / 2, .out = out})}
          .named({"", "", "", "conv3"});
    }
    return Body{
        unit({.in = in, .out = planes, .kernel = 3, .stride = stride, .dilation = dilation}, 1),
        Identity{}, Dropout{dropout},
        Conv2d({.in = planes, .out = out, .kernel = 3, .dilation = stage_dilation})}
        .named({"", "", "", "conv2"});
  }

  Entry entry_;
  Body body_;
  std::optional<Conv2d> shortcut_;
};

}  // namespace detail

/// Wide ResNet-38 and -50, without the classifier. They have only the features c3 and c4.
template <Norm N>
class WideResNet {
 public:
  explicit WideResNet(const WideResNetOptions& options)
      : stem_({.in = options.in_channels, .out = options.width, .kernel = 3}),
        channels_{0, 0, 16 * options.width, 64 * options.width},
        exit_(Exit{N(channels_[3]), LeakyRelu{}}.named({"bn_out", ""})) {
    detail::require(options.output_stride == 8 || options.output_stride == 32,
                    "WideResNet: the output stride is ", options.output_stride,
                    ", and must be 8 or 32");
    const Index width = options.width;
    const bool dilated = options.output_stride == 8;
    const Index stride = dilated ? 1 : 2;
    strides_ = {0, 0, 8 * stride, options.output_stride};
    const Index two = dilated ? 2 : 1;
    const Index four = dilated ? 4 : 1;
    const std::array<detail::WideBlockOptions, 6> first_blocks{{
        {width, 2 * width, 2 * width},
        {2 * width, 4 * width, 4 * width},
        {4 * width, 8 * width, 8 * width, 2},
        {8 * width, 8 * width, 16 * width, stride, 1, two},
        {16 * width, 8 * width, 32 * width, stride, two, four, true, 0.3F},
        {32 * width, 16 * width, 64 * width, 1, four, four, true, 0.5F},
    }};
    for (std::size_t stage = 0; stage < first_blocks.size(); ++stage) {
      detail::require(options.blocks[stage] > 0, "WideResNet: mod", stage + 2, " has no blocks");
      detail::WideBlockOptions later = first_blocks[stage];
      later.in = later.out;
      later.stride = 1;
      later.dilation = later.stage_dilation;
      stages_.emplace_back(options.blocks[stage], [&](Index block) {
        return detail::WideBlock<N>(block == 0 ? first_blocks[stage] : later);
      });
    }
  }

  [[nodiscard]] const FeatureChannels& channels() const { return channels_; }
  [[nodiscard]] const FeatureStrides& strides() const { return strides_; }

  template <Backend B>
  Features operator()(Tape<B>& tape, const Variable& images) {
    Features features;
    Variable x = stem_(tape, images);
    for (std::size_t stage = 0; stage < stages_.size(); ++stage) {
      if (stage < 2) x = max_pool2d(tape, x, {.kernel = 3, .stride = 2, .padding = 1});
      x = stages_[stage](tape, x);
      if (stage == 3) features[2] = x;
    }
    features[3] = exit_(tape, x);
    return features;
  }

  void visit(const Visitor& visitor) {
    visitor("mod1", stem_);
    for (std::size_t stage = 0; stage < stages_.size(); ++stage) {
      visitor(detail::text("mod", stage + 2), stages_[stage]);
    }
    visitor("", exit_);
  }

 private:
  using Exit = Sequential<N, LeakyRelu>;

  Conv2d stem_;
  FeatureChannels channels_;
  std::vector<Repeat<detail::WideBlock<N>>> stages_;
  Exit exit_;
  FeatureStrides strides_{};
};

namespace detail {

struct WideResNetFamily {
  static BackboneInfo info() {
    return {.names = {"wideresnet38", "wideresnet50"},
            .has_fixed_defaults = true,
            .output_strides = {8, 32},
            .has_fine_features = false,
            .first_layers = {"mod1"},
            .recognize = [](const std::string& name, const StateDict& state) {
              return has_blocks(state, "mod", 2, options_of(name).blocks);
            }};
  }

  template <Norm N>
  static WideResNet<N> make(const BackboneSpec& spec) {
    WideResNetOptions options = options_of(spec.name);
    options.output_stride = spec.output_stride;
    options.in_channels = spec.in_channels;
    return WideResNet<N>(options);
  }

  static WideResNetOptions options_of(std::string_view name) {
    return wide_resnet_options(name.ends_with("38") ? 38 : 50);
  }
};

}  // namespace detail

}  // namespace encoding
