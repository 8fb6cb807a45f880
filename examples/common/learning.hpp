#pragma once

#include <optional>

namespace program {

/// The optimiser, and what it trains.
struct Learning {
  bool adamw = false;
  float momentum = 0.9F;
  float beta2 = 0.999F;               ///< AdamW's
  std::optional<float> weight_decay;  ///< by default the optimiser's own
  float head_rate = 10;               ///< a factor on the rate of all but the backbone
  bool no_bn_decay = false;
  float clip_norm = 0;
  bool freeze_backbone = false;
  bool freeze_bn = false;
  bool recompute_blocks = false;
  bool sync_norms = true;
};

}  // namespace program
