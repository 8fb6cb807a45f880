#pragma once

#include <cstddef>

#include "encoding/models/heads/classifier.hpp"
#include "encoding/nn/concepts.hpp"

namespace encoding {

struct FcnHeadOptions {
  FeatureChannels channels{};
  Index classes = 0;
  std::size_t feature = 3;  ///< the map that it reads: 3 is c4; an auxiliary head reads 2
};

/// The fully convolutional head, which also serves as the auxiliary one.
template <Norm N>
class FcnHead {
 public:
  explicit FcnHead(const FcnHeadOptions& options)
      : feature_(options.feature),
        classifier_(detail::pixel_classifier<N>(
            options.channels.at(feature_), options.channels.at(feature_) / 4, options.classes)) {}

  template <Backend B>
  HeadOutput operator()(Tape<B>& tape, const Features& features) {
    return {.logits = classifier_(tape, features[feature_])};
  }
  void visit(const Visitor& visitor) { visitor("conv5", classifier_); }

 private:
  std::size_t feature_;
  detail::PixelClassifier<N> classifier_;
};

}  // namespace encoding
