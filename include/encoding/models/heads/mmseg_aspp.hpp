#pragma once

#include <optional>
#include <string>
#include <vector>

#include "encoding/models/family.hpp"
#include "encoding/models/heads/mmseg_parts.hpp"
#include "encoding/nn/aspp.hpp"

namespace encoding {

struct MmsegAsppHeadOptions {
  FeatureChannels channels{};
  Index classes = 0;
  Index width = 0;          ///< 0 for a quarter of c4's channels
  Index output_stride = 8;  ///< the backbone's; the dilations are 12, 24 and 36 at 8
  bool separable = false;   ///< DeepLabV3+: separable convolutions, and a decoder that reads c1
  bool align_corners = false;
};

namespace detail {

/// A unit or, if separable, a depthwise unit and a pointwise one.
template <Norm N>
class MmsegAtrousUnit {
 public:
  MmsegAtrousUnit(const std::string& name, const Conv2dOptions& options, bool separable)
      : last_(separable
                  ? mmseg_unit<N>(name + ".pointwise_conv", {.in = options.in, .out = options.out})
                  : mmseg_unit<N>(name, options)) {
    if (!separable) return;
    Conv2dOptions depthwise = options;
    depthwise.out = depthwise.groups = options.in;
    depthwise_ = mmseg_unit<N>(name + ".depthwise_conv", depthwise);
  }

  template <Backend B>
  Variable operator()(Tape<B>& tape, const Variable& x, const Epilogue& epilogue = {}) {
    return last_(tape, depthwise_ ? (*depthwise_)(tape, x) : x, epilogue);
  }
  void visit(const Visitor& visitor) {
    if (depthwise_) visitor("", *depthwise_);
    visitor("", last_);
  }

 private:
  std::optional<ConvUnit<N>> depthwise_;
  ConvUnit<N> last_;
};

}  // namespace detail

/// mmsegmentation's ASPPHead (DeepLabV3) and DepthwiseSeparableASPPHead (DeepLabV3+).
template <Norm N>
class MmsegAsppHead {
 public:
  explicit MmsegAsppHead(const MmsegAsppHeadOptions& options)
      : width_(detail::mmseg_width(options.width, options.channels[3])),
        align_corners_(options.align_corners),
        context_(detail::mmseg_unit<N>("image_pool.1", {.in = options.channels[3], .out = width_})),
        bottleneck_(
            detail::mmseg_unit<N>("bottleneck", {.in = 5 * width_, .out = width_, .kernel = 3})),
        classifier_(detail::mmseg_classifier(width_, options.classes)) {
    const Index in = options.channels[3];
    branches_.push_back({"aspp_modules.0", {.in = in, .out = width_}, false});
    for (const Index dilation : detail::atrous_rates(options.output_stride)) {
      branches_.push_back({detail::text("aspp_modules.", branches_.size()),
                           {.in = in, .out = width_, .kernel = 3, .dilation = dilation},
                           options.separable});
    }
    if (!options.separable) return;
    const Index fine = detail::channels_of(options.channels, 0);
    fine_width_ = fine * 3 / 16;
    fine_ = detail::mmseg_unit<N>("c1_bottleneck", {.in = fine, .out = fine_width_});
    for (const Index decoder_in : {width_ + fine_width_, width_}) {
      decoder_.push_back({detail::text("sep_bottleneck.", decoder_.size()),
                          {.in = decoder_in, .out = width_, .kernel = 3},
                          true});
    }
  }

  template <Backend B>
  HeadOutput operator()(Tape<B>& tape, const Features& features) {
    const Variable& x = features[3];
    Concatenation joined(tape, x.shape().with_channels(5 * width_), x.type());
    joined.add(context_(tape, x, {.destination = joined.next(width_)}));
    for (detail::MmsegAtrousUnit<N>& branch : branches_) {
      joined.add(branch(tape, x, {.destination = joined.next(width_)}));
    }
    const Variable y = bottleneck_(tape, joined.result());
    return {.logits = classifier_(tape, fine_ ? decode(tape, y, features[0]) : y)};
  }

  void visit(const Visitor& visitor) {
    visitor("", classifier_);
    visitor("", context_);
    for (detail::MmsegAtrousUnit<N>& branch : branches_) visitor("", branch);
    visitor("", bottleneck_);
    if (fine_) visitor("", *fine_);
    for (detail::MmsegAtrousUnit<N>& unit : decoder_) visitor("", unit);
  }

 private:
  template <Backend B>
  Variable decode(Tape<B>& tape, const Variable& coarse, const Variable& c1) {
    Concatenation joined(tape, c1.shape().with_channels(width_ + fine_width_), c1.type());
    joined.add(resize(tape, coarse, c1.shape().size(), {align_corners_, joined.next(width_)}));
    joined.add((*fine_)(tape, c1, {.destination = joined.next(fine_width_)}));
    return decoder_[1](tape, decoder_[0](tape, joined.result()));
  }

  Index width_;
  Index fine_width_ = 0;
  bool align_corners_;
  GlobalContext<N> context_;
  std::vector<detail::MmsegAtrousUnit<N>> branches_;
  ConvUnit<N> bottleneck_;
  std::optional<ConvUnit<N>> fine_;
  std::vector<detail::MmsegAtrousUnit<N>> decoder_;
  detail::MmsegClassifier classifier_;
};

namespace detail {

/// DeepLabV3, or with separable convolutions and a decoder, DeepLabV3+.
template <bool Plus>
struct MmsegAsppFamily {
  static ModelInfo info() {
    ModelInfo info =
        Plus ? mmseg_info("mmseg_deeplabv3plus", "head.c1_bottleneck.")
             : mmseg_info("mmseg_deeplabv3", "head.aspp_modules.", "head.c1_bottleneck.");
    info.reads_fine_features = Plus;
    return info;
  }

  template <Norm N>
  static auto make(const SegmenterSpec& spec, const FeatureShapes& features) {
    return MmsegAsppHead<N>({.channels = features.channels,
                             .classes = spec.classes,
                             .width = spec.mmseg_width,
                             .output_stride = spec.output_stride,
                             .separable = Plus,
                             .align_corners = spec.align_corners});
  }
};

}  // namespace detail

}  // namespace encoding
