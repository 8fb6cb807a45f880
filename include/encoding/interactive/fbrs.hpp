#pragma once

#include <cmath>
#include <string>
#include <vector>

#include "encoding/interactive/fbrs_spec.hpp"
#include "encoding/interactive/ops/click_maps.hpp"
#include "encoding/models/backbones/resnet.hpp"
#include "encoding/nn/aspp.hpp"
#include "encoding/ops/logits.hpp"

namespace encoding {

/// What the backbone hands to the decoder.
struct FbrsFeatures {
  Variable deep{};  ///< the last stage's output
  Variable skip{};  ///< the first stage's, projected
};

/// f-BRS's network: a DeepLabV3+ that sees an image and its clicks, under the original's names.
/// Its four stages are public, because a refinement runs only the later ones again.
///
///     Fbrs<SyncBatchNorm> net({.backbone = "resnet34"});
///     Variable loss = normalized_focal_loss(tape, net(tape, images, clicks), labels);
template <Norm N>
class Fbrs {
 public:
  explicit Fbrs(const FbrsSpec& spec)
      : width_(spec.width),
        mixer_{pointwise(5, 8), LeakyRelu{0.2F}, N(8), pointwise(8, 3)},
        backbone_(detail::fbrs_backbone_options(spec)),
        skip_(conv_unit<N>({.in = backbone_.channels()[0], .out = skip_width})),
        aspp_({.in = backbone_.channels()[3],
               .out = width_,
               .dilations = detail::atrous_rates(spec.output_stride),
               .dropout = 0.2F,
               .branch_prefix = "concurent."}),  // The original's spelling.
        decoder_{separable(width_ + skip_width, width_), separable(width_, width_),
                 pointwise(width_, width_)},
        head_{separable(width_, width_ / 2), separable(width_ / 2, width_ / 2),
              pointwise(width_ / 2, 1)} {
    visit(Visitor([](const std::string&, Parameter& parameter) { choose_init(parameter); }));
  }

  /// `clicks` are as `click_maps` takes them. The logits have one channel.
  template <Backend B>
  Logits operator()(Tape<B>& tape, const Variable& images, const Tensor& clicks) {
    const Size size = images.shape().size();
    const FbrsFeatures features = encode(tape, images, click_maps(tape.context(), clicks, size));
    return {classify(tape, decode(tape, join(tape, features))), size};
  }

  template <Backend B>
  FbrsFeatures encode(Tape<B>& tape, const Variable& images, const Variable& maps) {
    const Features features = backbone_(tape, mixer_(tape, concatenate(tape, {images, maps})));
    return {features[3], skip_(tape, features[0])};
  }
  /// The pyramid's output beside the skip.
  template <Backend B>
  Variable join(Tape<B>& tape, const FbrsFeatures& features) {
    const Shape shape = features.skip.shape().with_channels(width_ + skip_width);
    Concatenation joined(tape, shape, features.skip.type());
    joined.add(resize(tape, aspp_(tape, features.deep), shape.size(),
                      {.destination = joined.next(width_)}));
    joined.add(features.skip);
    return joined.result();
  }
  template <Backend B>
  Variable decode(Tape<B>& tape, const Variable& joined) {
    return decoder_(tape, joined);
  }
  /// The logits, at a quarter of the image's size.
  template <Backend B>
  Variable classify(Tape<B>& tape, const Variable& decoded) {
    return head_(tape, decoded);
  }

  void visit(const Visitor& visitor) {
    visitor("rgb_conv", mixer_);
    visitor("feature_extractor.backbone", backbone_);
    visitor("feature_extractor.head.block", decoder_);
    visitor("feature_extractor.skip_project.skip_project", skip_);
    visitor("feature_extractor.aspp", aspp_);
    visitor("head.layers", head_);
  }

 private:
  using Separable = Sequential<Conv2d, Conv2d, N, Relu>;
  using Stack = Sequential<Separable, Separable, Conv2d>;
  static constexpr Index skip_width = 32;

  static Conv2d pointwise(Index in, Index out) {
    return Conv2d({.in = in, .out = out, .bias = true});
  }
  static Separable separable(Index in, Index out) {
    return Separable{Conv2d({.in = in, .out = in, .kernel = 3, .groups = in}),
                     Conv2d({.in = in, .out = out}), N(out), Relu{}}
        .named({"body.0", "body.1", "body.2", ""});
  }
  static void choose_init(Parameter& parameter) {
    if (parameter.role() == Role::bias) parameter.set_init(Init::constant(0));
    if (parameter.role() != Role::weight) return;
    const Shape shape = parameter.shape();
    const auto fans = static_cast<float>((shape.batch + shape.channels) * shape.size().area());
    parameter.set_init(Init::normal(2 / std::sqrt(fans)));
  }

  Index width_;
  Sequential<Conv2d, LeakyRelu, N, Conv2d> mixer_;
  ResNet<N> backbone_;
  ConvUnit<N> skip_;
  Aspp<N, Dropout> aspp_;
  Stack decoder_;
  Stack head_;
};

}  // namespace encoding
