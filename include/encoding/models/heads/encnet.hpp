#pragma once

#include "encoding/models/family.hpp"
#include "encoding/models/heads/classifier.hpp"
#include "encoding/models/heads/lateral_features.hpp"
#include "encoding/nn/encoding_layer.hpp"

namespace encoding {

struct EncNetHeadOptions {
  FeatureChannels channels{};
  Index classes = 0;
  bool se_loss = true;   ///< whether it gives SE logits
  bool lateral = false;  ///< c2 and c3 join c4; all three must have one size
};

/// EncNet: context encoding on c4, and a classifier.
template <Norm N>
class EncNetHead {
 public:
  explicit EncNetHead(const EncNetHeadOptions& options)
      : features_(options.channels, options.lateral),
        context_(
            {.channels = features_.width(), .se_classes = options.se_loss ? options.classes : 0}),
        classifier_(detail::pixel_classifier(features_.width(), options.classes, 1)) {}

  template <Backend B>
  HeadOutput operator()(Tape<B>& tape, const Features& features) {
    const auto [map, se_logits] = context_(tape, features_(tape, features));
    return {classifier_(tape, map), se_logits};
  }
  void visit(const Visitor& visitor) {
    visitor("", features_);
    visitor("encmodule", context_);
    visitor("conv6", classifier_);
  }

 private:
  detail::LateralFeatures<N> features_;
  ContextEncoding<N> context_;
  detail::PixelClassifier classifier_;
};

namespace detail {

struct EncNetFamily {
  static ModelInfo info() {
    return {.name = "encnet",
            .has_fixed_defaults = true,
            .finest_map = 2,
            .has_se_loss = true,
            .has_lateral = true,
            .signatures = {{"head.encmodule.", "head.conv6.1", "head.atten."}},
            .infer_options = [](const StateDict& state, SegmenterSpec& spec) {
              spec.se_loss = has_prefix(state, "head.encmodule.selayer.");
              spec.lateral = has_prefix(state, "head.fusion.");
            }};
  }

  template <Norm N>
  static auto make(const SegmenterSpec& spec, const FeatureShapes& features) {
    return EncNetHead<N>({.channels = features.channels,
                          .classes = spec.classes,
                          .se_loss = spec.se_loss,
                          .lateral = spec.lateral});
  }
};

}  // namespace detail

}  // namespace encoding
