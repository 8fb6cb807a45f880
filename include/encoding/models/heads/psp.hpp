#pragma once

#include "encoding/models/family.hpp"
#include "encoding/models/heads/classifier.hpp"
#include "encoding/nn/pyramid_pooling.hpp"

namespace encoding {

struct PspHeadOptions {
  FeatureChannels channels{};
  Index classes = 0;
  bool align_corners = true;
};

/// PSPNet: pyramid pooling on c4, and a classifier.
template <Norm N>
class PspHead {
 public:
  explicit PspHead(const PspHeadOptions& options)
      : pyramid_({options.channels[3], options.channels[3] / 4, options.align_corners}),
        classifier_(pyramid_.out_channels(), options.channels[3] / 4, options.classes, 1) {}

  template <Backend B>
  HeadOutput operator()(Tape<B>& tape, const Features& features) {
    return {.logits = classifier_(tape, pyramid_(tape, features[3]))};
  }
  void visit(const Visitor& visitor) {
    visitor("conv5.0", pyramid_);
    visitor("conv5", classifier_);
  }

 private:
  PyramidPooling<N> pyramid_;
  detail::ClassifyingUnit<N> classifier_;
};

namespace detail {

struct PspFamily {
  static ModelInfo info() {
    return {.name = "psp",
            .has_fixed_defaults = true,
            .finest_map = 4,
            .signatures = {{"head.conv5.0.conv1.", "head.conv5.5"}}};
  }

  template <Norm N>
  static auto make(const SegmenterSpec& spec, const FeatureShapes& features) {
    return PspHead<N>({features.channels, spec.classes, spec.align_corners});
  }
};

}  // namespace detail

}  // namespace encoding
