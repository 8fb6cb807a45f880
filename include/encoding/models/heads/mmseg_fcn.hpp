#pragma once

#include <cstddef>
#include <vector>

#include "encoding/models/family.hpp"
#include "encoding/models/heads/mmseg_parts.hpp"
#include "encoding/ops/concatenate.hpp"

namespace encoding {

struct MmsegFcnHeadOptions {
  FeatureChannels channels{};
  Index classes = 0;
  Index width = 0;  ///< 0 for a quarter of the input's channels
  bool auxiliary = false;
};

/// mmsegmentation's FCNHead: two 3x3 units on c4, and a third on c4 beside their result. As an
/// auxiliary head it is one unit on c3.
template <Norm N>
class MmsegFcnHead {
 public:
  explicit MmsegFcnHead(const MmsegFcnHeadOptions& options)
      : feature_(options.auxiliary ? 2 : 3),
        width_(detail::mmseg_width(options.width, detail::channels_of(options.channels, feature_))),
        classifier_(detail::mmseg_classifier(width_, options.classes)) {
    const auto add_unit = [&](const char* name, Index in) {
      units_.push_back(detail::mmseg_unit<N>(name, {.in = in, .out = width_, .kernel = 3}));
    };
    add_unit("convs.0", options.channels[feature_]);
    if (options.auxiliary) return;
    add_unit("convs.1", width_);
    add_unit("conv_cat", options.channels[feature_] + width_);
  }

  template <Backend B>
  HeadOutput operator()(Tape<B>& tape, const Features& features) {
    const Variable& x = features[feature_];
    Variable y = units_[0](tape, x);
    if (units_.size() > 1) y = units_[2](tape, concatenate(tape, {x, units_[1](tape, y)}));
    return {.logits = classifier_(tape, y)};
  }
  void visit(const Visitor& visitor) {
    visitor("", classifier_);
    for (ConvUnit<N>& unit : units_) visitor("", unit);
  }

 private:
  std::size_t feature_;
  Index width_;
  std::vector<ConvUnit<N>> units_;
  detail::MmsegClassifier classifier_;
};

namespace detail {

struct MmsegFcnFamily {
  static ModelInfo info() { return mmseg_info("mmseg_fcn", "head.convs."); }

  template <Norm N>
  static auto make(const SegmenterSpec& spec, const FeatureShapes& features) {
    return MmsegFcnHead<N>({features.channels, spec.classes, spec.mmseg_width});
  }
};

}  // namespace detail

}  // namespace encoding
