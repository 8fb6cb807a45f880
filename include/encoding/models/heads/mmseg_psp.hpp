#pragma once

#include <cstddef>

#include "encoding/models/family.hpp"
#include "encoding/models/heads/mmseg_parts.hpp"
#include "encoding/nn/pyramid_pooling.hpp"

namespace encoding {

struct MmsegPspHeadOptions {
  FeatureChannels channels{};
  Index classes = 0;
  Index width = 0;  ///< 0 for a quarter of c4's channels
  bool align_corners = false;
};

/// mmsegmentation's PSPHead.
template <Norm N>
class MmsegPspHead {
 public:
  explicit MmsegPspHead(const MmsegPspHeadOptions& options)
      : width_(detail::mmseg_width(options.width, options.channels[3])),
        pyramid_({options.channels[3], width_, options.align_corners},
                 [](std::size_t level, const Conv2dOptions& conv) {
                   return detail::mmseg_unit<N>(detail::text("psp_modules.", level, ".1"), conv);
                 }),
        bottleneck_(detail::mmseg_unit<N>(
            "bottleneck", {.in = pyramid_.out_channels(), .out = width_, .kernel = 3})),
        classifier_(detail::mmseg_classifier(width_, options.classes)) {}

  template <Backend B>
  HeadOutput operator()(Tape<B>& tape, const Features& features) {
    return {.logits = classifier_(tape, bottleneck_(tape, pyramid_(tape, features[3])))};
  }
  void visit(const Visitor& visitor) {
    visitor("", classifier_);
    visitor("", pyramid_);
    visitor("", bottleneck_);
  }

 private:
  Index width_;
  PyramidPooling<N> pyramid_;
  ConvUnit<N> bottleneck_;
  detail::MmsegClassifier classifier_;
};

namespace detail {

struct MmsegPspFamily {
  static ModelInfo info() { return mmseg_info("mmseg_psp", "head.psp_modules."); }

  template <Norm N>
  static auto make(const SegmenterSpec& spec, const FeatureShapes& features) {
    return MmsegPspHead<N>({features.channels, spec.classes, spec.mmseg_width, spec.align_corners});
  }
};

}  // namespace detail

}  // namespace encoding
