#pragma once

#include "encoding/core/portable.hpp"

namespace encoding {

/// A segmentation objective. The main and the auxiliary head each have the weighted sum of the
/// cross-entropy, Dice and Lovasz losses.
struct LossOptions {
  float aux_weight = 0.2F;
  float se_weight = 0.2F;
  float cross_entropy_weight = 1;
  float dice_weight = 0;
  float lovasz_weight = 0;

  // As in CrossEntropyOptions.
  float focal_gamma = 0;
  float label_smoothing = 0;
  Index ohem_min_kept = 0;
  float ohem_threshold = 0.7F;
  bool mean_over_all_pixels = false;
};

}  // namespace encoding
