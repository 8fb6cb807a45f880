#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "encoding/core/shape.hpp"
#include "encoding/data/batch.hpp"

namespace encoding {

/// How `predict` runs a network. The default is one pass over the whole image at its own size.
struct PredictOptions {
  /// PyTorch-Encoding's protocol: for each, the long side becomes that multiple of `base_size`, and
  /// windows of the crop's size slide over it.
  std::vector<double> scales{};
  bool flip = false;  ///< adds the logits of the mirror image
  Index base_size = 520;
  Size crop{480, 480};
  Normalization normalization{};  ///< windows are padded with its black
  bool logits = false;            ///< whether they are wanted too
  bool confidence = false;        ///< likewise
  Size result_size{};           ///< the logits are resized to it; empty for the size of the images
  bool pads_with_black = true;  ///< Deep images have no black, and are padded with their mean.
};

/// The protocol in words, to stand beside a score.
inline std::string describe(const PredictOptions& options) {
  std::string scales;
  for (const double scale : options.scales) scales += detail::text(scale, ' ');
  return detail::text(scales.empty() ? "whole images, single scale"
                                     : detail::text("scales ", scales, "of ", options.base_size,
                                                    " in ", options.crop, " windows"),
                      options.flip ? ", flip" : ", no flip");
}

/// The predicted class of each pixel, on the host, and if they were asked for, logits and
/// confidence.
struct Prediction {
  Shape shape{};                        ///< {images, height, width, classes}
  std::vector<std::int32_t> classes{};  ///< NHW
  std::vector<float> logits{};          ///< NHWC; with scales, logarithms of the summed scores
  std::vector<float> confidence{};      ///< NHW: the softmax of the logits at the predicted class
};

namespace detail {

/// The classes of one image, and `ignored` at the pixels that `no_data` flags.
inline Mask mask_of(const Prediction& prediction, const Image& no_data = {}) {
  Mask mask(prediction.shape.size());
  for (std::size_t i = 0; i < mask.values.size(); ++i) {
    const bool has_data = no_data.values.empty() || no_data.values[i] == 0;
    mask.values[i] = has_data ? static_cast<std::uint16_t>(prediction.classes[i]) : ignored;
  }
  return mask;
}

}  // namespace detail

}  // namespace encoding
