#pragma once

#include "encoding/models/heads/classifier.hpp"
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
      : aspp_(aspp_options(options)),
        classifier_(detail::pixel_classifier<N>(options.channels[3] / 8, options.channels[3] / 8,
                                                options.classes)) {}

  template <Backend B>
  HeadOutput operator()(Tape<B>& tape, const Features& features) {
    return {.logits = classifier_(tape, aspp_(tape, features[3]))};
  }
  void visit(const Visitor& visitor) {
    visitor("aspp", aspp_);
    visitor("block", classifier_);
  }

 private:
  static AsppOptions aspp_options(const DeepLabHeadOptions& options) {
    detail::require(options.output_stride > 0 && 96 % options.output_stride == 0,
                    "DeepLabHead: the output stride is ", options.output_stride,
                    ", and must be 8, 16 or 32");
    const Index rate = 96 / options.output_stride;
    return {.in = options.channels[3],
            .out = options.channels[3] / 8,
            .dilations = {rate, 2 * rate, 3 * rate}};
  }

  Aspp<N> aspp_;
  detail::PixelClassifier<N> classifier_;
};

}  // namespace encoding
