#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "encoding/models/heads/classifier.hpp"
#include "encoding/ops/concatenate.hpp"

namespace encoding::detail {

/// How EncNet and Atten begin: a 3x3 unit takes c4 to a quarter of its channels. With lateral
/// connections, another fuses that with c2 and c3.
template <Norm N>
class LateralFeatures {
 public:
  LateralFeatures(const FeatureChannels& channels, bool lateral)
      : width_(channels[3] / 4),
        top_(conv_unit<N>({.in = channels[3], .out = width_, .kernel = 3})) {
    if (!lateral) return;
    for (const std::size_t feature : {1, 2}) {
      connections_.push_back(conv_unit<N>({.in = channels_of(channels, feature), .out = width_}));
    }
    fusion_ = conv_unit<N>({.in = 3 * width_, .out = width_, .kernel = 3});
  }

  [[nodiscard]] Index width() const { return width_; }

  template <Backend B>
  Variable operator()(Tape<B>& tape, const Features& features) {
    const Variable& c4 = features[3];
    if (!fusion_) return top_(tape, c4);
    require(features[1].shape().size() == c4.shape().size(),
            "lateral connections need c2, which is ", features[1].shape().size(),
            ", at c4's size, ", c4.shape().size(), "; give the backbone output stride 8");
    Concatenation joined(tape, c4.shape().with_channels(3 * width_), c4.type());
    joined.add(top_(tape, c4, {.destination = joined.next(width_)}));
    for (std::size_t i = 0; i < connections_.size(); ++i) {
      joined.add(connections_[i](tape, features[i + 1], {.destination = joined.next(width_)}));
    }
    return (*fusion_)(tape, joined.result());
  }

  void visit(const Visitor& visitor) {
    visitor("conv5", top_);
    for (std::size_t i = 0; i < connections_.size(); ++i) {
      visitor(text("connect.", i), connections_[i]);
    }
    if (fusion_) visitor("fusion", *fusion_);
  }

 private:
  Index width_;
  ConvUnit<N> top_;
  std::vector<ConvUnit<N>> connections_;
  std::optional<ConvUnit<N>> fusion_;
};

}  // namespace encoding::detail
