#pragma once

#include "encoding/core/portable.hpp"

namespace encoding {

struct CrossEntropyOptions {
  float focal_gamma = 0;      ///< a pixel weighs (1 - p)^gamma, with p its label's probability
  float label_smoothing = 0;  ///< the share of the target that is spread over all classes
  /// Above 0, only hard pixels count: about so many for each image of the rank, and all whose label
  /// is less likely than `ohem_threshold`. At a threshold of 0, that many of the largest losses.
  Index ohem_min_kept = 0;
  float ohem_threshold = 0.7F;
  bool mean_over_all_pixels = false;  ///< divide by unlabelled pixels too, as mmsegmentation does
};

}  // namespace encoding
