#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "encoding/models/family.hpp"
#include "encoding/models/heads/classifier.hpp"
#include "encoding/nn/pyramid_pooling.hpp"

namespace encoding {

struct FpnHeadOptions {
  FeatureChannels channels{};
  Index classes = 0;
  bool pyramid_pooling = false;  ///< on c4, which makes the head UPerNet's
  bool align_corners = true;
};

/// FCFPN and UPerNet: a feature pyramid from c4 down to c1, whose levels are classified together.
template <Norm N>
class FpnHead {
 public:
  explicit FpnHead(const FpnHeadOptions& options)
      : width_(options.channels[3] / 8),
        align_corners_(options.align_corners),
        top_(conv_unit<N>({.in = (options.pyramid_pooling ? 2 : 1) * options.channels[3],
                           .out = width_,
                           .kernel = 3})),
        classifier_(4 * width_, 2 * width_, options.classes) {
    for (std::size_t level = 0; level < 3; ++level) {
      laterals_.push_back(
          conv_unit<N>({.in = detail::channels_of(options.channels, level), .out = width_}));
      outputs_.push_back(conv_unit<N>({.in = width_, .out = width_, .kernel = 3}));
    }
    if (!options.pyramid_pooling) return;
    pyramid_.emplace(
        PyramidPoolingOptions{options.channels[3], options.channels[3] / 4, align_corners_});
  }

  template <Backend B>
  HeadOutput operator()(Tape<B>& tape, const Features& features) {
    const Shape finest = features[0].shape();
    Concatenation joined(tape, finest.with_channels(4 * width_), features[0].type());
    const auto join = [&](const Variable& map) {
      joined.add(resize(tape, map, finest.size(), {align_corners_, joined.next(width_)}));
    };
    Variable sum = top_(tape, pyramid_ ? (*pyramid_)(tape, features[3]) : features[3]);
    join(sum);
    for (std::size_t level = laterals_.size(); level-- > 0;) {
      const Variable lateral = laterals_[level](tape, features[level]);
      sum = add(tape, lateral, resize(tape, sum, lateral.shape().size(), {align_corners_}));
      join(outputs_[level](tape, sum));
    }
    return {.logits = classifier_(tape, joined.result())};
  }

  void visit(const Visitor& visitor) {
    for (std::size_t i = 0; i < laterals_.size(); ++i) {
      visitor(detail::text("fpn_lateral.", i), laterals_[i]);
    }
    for (std::size_t i = 0; i < outputs_.size(); ++i) {
      visitor(detail::text("fpn_out.", i), outputs_[i]);
    }
    visitor("c4conv", top_);
    visitor("conv5", classifier_);
    if (pyramid_) visitor("extramodule", *pyramid_);
  }

 private:
  Index width_;
  bool align_corners_;
  std::optional<PyramidPooling<N>> pyramid_;
  ConvUnit<N> top_;
  std::vector<ConvUnit<N>> laterals_;
  std::vector<ConvUnit<N>> outputs_;
  detail::ClassifyingUnit<N> classifier_;
};

namespace detail {

/// fcfpn, or with pyramid pooling, upernet.
template <bool Pyramid>
struct FpnFamily {
  static ModelInfo info() {
    // nvcc 13.0 crashes on a choice between two whole signatures.
    const HeadSignature signature{.prefix = Pyramid ? "head.extramodule." : "head.c4conv.",
                                  .classifier = "head.conv5.4",
                                  .unless = Pyramid ? "" : "head.extramodule."};
    return {.name = Pyramid ? "upernet" : "fcfpn",
            .has_fixed_defaults = true,
            .finest_map = 1,
            .defaults = {.output_stride = 32},
            .reads_fine_features = true,
            .signatures = {signature}};
  }

  template <Norm N>
  static auto make(const SegmenterSpec& spec, const FeatureShapes& features) {
    return FpnHead<N>({.channels = features.channels,
                       .classes = spec.classes,
                       .pyramid_pooling = Pyramid,
                       .align_corners = spec.align_corners});
  }
};

}  // namespace detail

}  // namespace encoding
