#pragma once

#include <cstddef>
#include <optional>

#include "encoding/models/family.hpp"
#include "encoding/models/heads/classifier.hpp"
#include "encoding/models/recognition/library_names.hpp"
#include "encoding/nn/aspp.hpp"

namespace encoding {

struct FcnHeadOptions {
  FeatureChannels channels{};
  Index classes = 0;
  std::size_t feature = 3;   ///< the map that it reads: 3 is c4; an auxiliary head reads 2
  bool with_global = false;  ///< the classifier also sees the global context
};

/// The fully convolutional head, which also serves as the auxiliary one.
template <Norm N>
class FcnHead {
 public:
  explicit FcnHead(const FcnHeadOptions& options)
      : feature_(options.feature),
        width_(detail::channels_of(options.channels, feature_) / 4),
        unit_(conv_unit<N>({.in = options.channels[feature_], .out = width_, .kernel = 3})),
        classifier_(options.with_global ? detail::pixel_classifier(2 * width_, options.classes, 5)
                                        : detail::pixel_classifier(width_, options.classes, 4)) {
    if (options.with_global) context_.emplace(width_, width_);
  }

  template <Backend B>
  HeadOutput operator()(Tape<B>& tape, const Features& features) {
    Variable x = unit_(tape, features[feature_]);
    if (context_) x = concatenate(tape, {x, (*context_)(tape, x)});
    return {.logits = classifier_(tape, x)};
  }
  void visit(const Visitor& visitor) {
    visitor("conv5", unit_);
    if (context_) visitor("conv5.3.1", *context_);
    visitor("conv5", classifier_);
  }

 private:
  std::size_t feature_;
  Index width_;
  ConvUnit<N> unit_;
  std::optional<GlobalContext<N>> context_;
  detail::PixelClassifier classifier_;
};

namespace detail {

struct FcnFamily {
  static ModelInfo info() {
    return {.name = "fcn",
            .has_fixed_defaults = true,
            .finest_map = 4,
            .signatures = {{"head.conv5.3.1.", "head.conv5.5"},
                           {"head.conv5.", "head.conv5.4", "head.c4conv."}},
            .infer_options =
                [](const StateDict& state, SegmenterSpec& spec) {
                  spec.fcn_global = has_prefix(state, "head.conv5.3.1.");
                },
            .to_original_names =
                [](StateDict& state, const SegmenterSpec& spec) {
                  if (spec.torchvision_names) rename_back(state, torchvision_fcn_prefixes);
                }};
  }

  template <Norm N>
  static auto make(const SegmenterSpec& spec, const FeatureShapes& features) {
    return FcnHead<N>(
        {.channels = features.channels, .classes = spec.classes, .with_global = spec.fcn_global});
  }
};

}  // namespace detail

}  // namespace encoding
