#pragma once

#include <array>
#include <cstddef>
#include <string>
#include <utility>
#include <vector>

#include "encoding/models/backbones/resnet_blocks.hpp"
#include "encoding/models/backbones/xception_options.hpp"
#include "encoding/models/family.hpp"
#include "encoding/nn/sequential.hpp"

namespace encoding {
namespace detail {

/// A depthwise 3x3 convolution, a norm, a pointwise convolution and a norm.
template <Norm N>
using Separable = Sequential<Conv2d, N, Conv2d, N>;

template <Norm N>
Separable<N> separable(const Conv2dOptions& options, const std::string& name,
                       const std::string& norm_name) {
  Conv2dOptions depthwise = options;
  depthwise.kernel = 3;
  depthwise.out = depthwise.groups = options.in;
  return Separable<N>{Conv2d(backbone_conv(depthwise)), N(options.in),
                      Conv2d(backbone_conv({.in = options.in, .out = options.out})), N(options.out)}
      .named({name + ".conv1", name + ".bn", name + ".pointwise", norm_name});
}

/// Three separable convolutions and a shortcut. The ReLU that opens a block in PyTorch-Encoding
/// works in place, so that the shortcut sees it too: here it ends the block before.
template <Norm N>
class XceptionBlock {
 public:
  /// `first_position` is that of the first convolution in `rep`.
  XceptionBlock(Index in, std::array<Index, 3> outs, Index stride, Index dilation,
                std::size_t first_position = 1) {
    for (std::size_t i = 0; i < outs.size(); ++i) {
      const std::size_t position = first_position + 3 * i;
      body_.push_back(separable<N>({.in = i == 0 ? in : outs[i - 1],
                                    .out = outs[i],
                                    .stride = i == 2 ? stride : 1,
                                    .dilation = dilation},
                                   text("rep.", position), text("rep.", position + 1)));
    }
    if (stride == 1 && in == outs[2]) return;
    shortcut_ = Projection<N>{Identity{},
                              Conv2d(backbone_conv({.in = in, .out = outs[2], .stride = stride})),
                              N(outs[2])}
                    .named({"", "skip", "skipbn"});
  }

  template <Backend B>
  Variable operator()(Tape<B>& tape, const Variable& x, Activation last = Activation::relu()) {
    Variable y = body_[0](tape, x, {.activation = Activation::relu()});
    y = body_[1](tape, y, {.activation = Activation::relu()});
    return body_[2](tape, y, {.residual = shortcut_(tape, x), .activation = last});
  }

  void visit(const Visitor& visitor) {
    visitor("", shortcut_);
    for (Separable<N>& part : body_) visitor("", part);
  }

 private:
  std::vector<Separable<N>> body_;
  Optional<Projection<N>> shortcut_;
};

}  // namespace detail

/// PyTorch-Encoding's Xception-65, without the classifier.
template <Norm N>
class Xception {
 public:
  explicit Xception(const XceptionOptions& options) {
    const Index stride = options.output_stride;
    detail::require(stride == 8 || stride == 16 || stride == 32, "Xception: the output stride is ",
                    stride, ", and must be 8, 16 or 32");
    detail::require(options.middle_blocks > 0, "Xception: the middle flow has no blocks");
    const auto unit = [](Index in, Index out, Index unit_stride) {
      return conv_unit<N>(
          detail::backbone_conv({.in = in, .out = out, .kernel = 3, .stride = unit_stride}));
    };
    stem_.push_back(unit(options.in_channels, 32, 2).named({"conv1", "bn1", ""}));
    stem_.push_back(unit(32, 64, 1).named({"conv2", "bn2", ""}));

    strides_ = {4, 8, min_of<Index>(stride, 16), stride};
    const Index dilation = stride == 8 ? 2 : 1;
    blocks_.push_back({64, {128, 128, 128}, 2, 1, 0});
    blocks_.push_back({128, {256, 256, 256}, 2, 1, 0});
    blocks_.push_back({256, {728, 728, 728}, stride == 8 ? 1 : 2, 1});
    for (Index i = 0; i < options.middle_blocks; ++i) {
      blocks_.push_back({728, {728, 728, 728}, 1, dilation});
    }
    blocks_.push_back({728, {728, 1024, 1024}, stride == 32 ? 2 : 1, dilation});

    const std::array<Index, 4> widths{1024, 1536, 1536, 2048};
    for (std::size_t i = 0; i + 1 < widths.size(); ++i) {
      exit_.push_back(
          detail::separable<N>({.in = widths[i], .out = widths[i + 1], .dilation = 32 / stride},
                               detail::text("conv", i + 3), detail::text("bn", i + 3)));
    }
  }

  [[nodiscard]] static FeatureChannels channels() { return {128, 256, 728, 2048}; }
  [[nodiscard]] const FeatureStrides& strides() const { return strides_; }
  [[nodiscard]] static Index stem_channels() { return 64; }

  template <Backend B>
  Features operator()(Tape<B>& tape, const Variable& images) {
    const std::size_t last_middle = blocks_.size() - 2;
    Features features;
    features.stem = stem_[1](tape, stem_[0](tape, images));
    features[0] = blocks_[0](tape, features.stem);
    // c2 and c3 are taken ahead of the ReLU.
    features[1] = blocks_[1](tape, features[0], {});
    Variable x = relu(tape, features[1]);
    for (std::size_t i = 2; i < last_middle; ++i) x = blocks_[i](tape, x);
    features[2] = blocks_[last_middle](tape, x, {});
    x = blocks_.back()(tape, relu(tape, features[2]));
    for (detail::Separable<N>& part : exit_) x = part(tape, x, {.activation = Activation::relu()});
    features[3] = x;
    features[2].keep();  // as in ResNet
    return features;
  }

  void visit(const Visitor& visitor) {
    for (ConvUnit<N>& unit : stem_) visitor("", unit);
    for (std::size_t i = 0; i < blocks_.size(); ++i) {
      const bool is_middle = i >= 3 && i + 1 < blocks_.size();
      visitor(detail::text(is_middle ? "midflow.block" : "block", i + 1), blocks_[i]);
    }
    for (detail::Separable<N>& part : exit_) visitor("", part);
  }

 private:
  std::vector<ConvUnit<N>> stem_;
  std::vector<detail::XceptionBlock<N>> blocks_;
  std::vector<detail::Separable<N>> exit_;
  FeatureStrides strides_{};
};

namespace detail {

struct XceptionFamily {
  static BackboneInfo info() {
    return {.names = {"xception65"},
            .has_fixed_defaults = true,
            .first_layers = {"conv1"},
            .recognize = [](const std::string& /*name*/, const StateDict& state) {
              return has_prefix(state, "pretrained.midflow.");
            }};
  }

  template <Norm N>
  static Xception<N> make(const BackboneSpec& spec) {
    return Xception<N>({.output_stride = spec.output_stride, .in_channels = spec.in_channels});
  }
};

}  // namespace detail

}  // namespace encoding
