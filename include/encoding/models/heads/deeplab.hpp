#pragma once

#include "encoding/models/family.hpp"
#include "encoding/models/heads/classifier.hpp"
#include "encoding/models/recognition/library_names.hpp"
#include "encoding/nn/aspp.hpp"
#include "encoding/nn/concepts.hpp"

namespace encoding {

struct DeepLabHeadOptions {
  FeatureChannels channels{};
  Index classes = 0;
  Index output_stride = 8;  ///< the backbone's; the dilations are 12, 24 and 36 at 8
};

/// DeepLabV3: ASPP on c4, with an eighth of its channels, and a classifier.
template <Norm N>
class DeepLabHead {
 public:
  explicit DeepLabHead(const DeepLabHeadOptions& options)
      : aspp_({.in = options.channels[3],
               .out = options.channels[3] / 8,
               .dilations = detail::atrous_rates(options.output_stride)}),
        classifier_(options.channels[3] / 8, options.channels[3] / 8, options.classes) {}

  template <Backend B>
  HeadOutput operator()(Tape<B>& tape, const Features& features) {
    return {.logits = classifier_(tape, aspp_(tape, features[3]))};
  }
  void visit(const Visitor& visitor) {
    visitor("aspp", aspp_);
    visitor("block", classifier_);
  }

 private:
  Aspp<N> aspp_;
  detail::ClassifyingUnit<N> classifier_;
};

namespace detail {

struct DeepLabFamily {
  static ModelInfo info() {
    return {.name = "deeplab",
            .has_fixed_defaults = true,
            .finest_map = 4,
            .signatures = {{"head.aspp.", "head.block.4"}},
            .to_original_names = [](StateDict& state, const SegmenterSpec& spec) {
              if (spec.torchvision_names) rename_back(state, torchvision_deeplab_prefixes);
            }};
  }

  template <Norm N>
  static auto make(const SegmenterSpec& spec, const FeatureShapes& features) {
    return DeepLabHead<N>({features.channels, spec.classes, spec.output_stride});
  }
};

}  // namespace detail

}  // namespace encoding
