#pragma once

#include "encoding/ops/cross_entropy_options.hpp"

namespace encoding {

/// A segmentation objective. The main and the auxiliary head each have the weighted sum of the
/// cross-entropy, Dice and Lovasz losses.
struct SegmentationLossOptions {
  float aux_weight = 0.2F;
  float se_weight = 0.2F;
  float cross_entropy_weight = 1;
  float dice_weight = 0;
  float lovasz_weight = 0;
  CrossEntropyOptions cross_entropy{};
};

}  // namespace encoding
