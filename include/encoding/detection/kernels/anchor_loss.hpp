#pragma once

#include <cmath>
#include <cstdint>

#include "encoding/core/view.hpp"

namespace encoding::detail {

/// A loss, and its derivative by the one value that it depends on.
struct SlopedLoss {
  float loss;
  float slope;
};

/// -ln(sigmoid(margin))
ENCODING_KERNEL SlopedLoss logistic_loss(float margin) {
  const float odds = expf(-fabsf(margin));
  return {max_of(-margin, 0.0F) + log1pf(odds), -(margin > 0 ? odds : 1) / (1 + odds)};
}

/// The focal loss with an exponent of 2.
ENCODING_KERNEL SlopedLoss focal_logistic_loss(float margin) {
  const SlopedLoss plain = logistic_loss(margin);
  const float miss = -plain.slope;
  return {miss * miss * plain.loss, -miss * miss * (2 * (1 - miss) * plain.loss + miss)};
}

ENCODING_KERNEL SlopedLoss smooth_l1_loss(float error) {
  constexpr float knee = 1.0F / 9;
  if (fabsf(error) <= knee) return {error * error / (2 * knee), error / knee};
  return {fabsf(error) - knee / 2, error > 0 ? 1.0F : -1.0F};
}

/// SECOND's loss for each anchor of a batch, and its slopes. A row of `terms` is a loss and a
/// weight, and each frame's weights add up to 1.
struct AnchorLoss {
  static constexpr Index code_size = 7;
  static constexpr Index per_cell = 2;

  Source classes;
  Source codes;
  Source directions;
  const std::int32_t* roles;
  const std::int32_t* first_positives;  // of each frame, and of the one after the last
  const float* positives;               // a code and a direction for each
  Index frame_anchors;
  float alpha;
  float box_weight;
  float direction_weight;
  float* terms;
  float* class_slopes;
  float* code_slopes;       // cleared
  float* direction_slopes;  // cleared

  ENCODING_KERNEL void operator()(Index anchor) const {
    const std::int32_t* const first = first_positives + anchor / frame_anchors;
    const float share = 1 / static_cast<float>(max_of(first[1] - first[0], 1));
    const std::int32_t role = roles[anchor];
    const float sign = role >= 0 ? 1.0F : -1.0F;
    const float weight = share * (role >= 0 ? alpha : (role == -1 ? 1 - alpha : 0));
    const SlopedLoss focal = focal_logistic_loss(sign * value(classes, anchor, 1, 0));
    float loss = weight * focal.loss;
    class_slopes[anchor] = weight * sign * focal.slope;
    if (role >= 0) {
      const float* const target = positives + (first[0] + role) * (code_size + 1);
      loss += code_loss(anchor, target, share * box_weight) +
              direction_loss(anchor, target[code_size] > 0 ? 1 : 0, share * direction_weight);
    }
    terms[2 * anchor] = loss;
    terms[2 * anchor + 1] = anchor % frame_anchors == 0 ? 1 : 0;
  }

 private:
  ENCODING_KERNEL static float value(const Source& map, Index anchor, Index each, Index part) {
    return map.load<1>(anchor / per_cell, anchor % per_cell * each + part)[0];
  }

  /// The sine makes the angle's loss blind to a half turn, which the direction settles.
  ENCODING_KERNEL float code_loss(Index anchor, const float* target, float weight) const {
    float sum = 0;
    for (Index part = 0; part < code_size; ++part) {
      const float gap = value(codes, anchor, code_size, part) - target[part];
      const bool is_angle = part == code_size - 1;
      const SlopedLoss own = smooth_l1_loss(is_angle ? sinf(gap) : gap);
      sum += own.loss;
      code_slopes[anchor * code_size + part] = weight * own.slope * (is_angle ? cosf(gap) : 1);
    }
    return weight * sum;
  }

  [[nodiscard]] ENCODING_KERNEL float direction_loss(Index anchor, Index bin, float weight) const {
    const SlopedLoss own =
        logistic_loss(value(directions, anchor, 2, bin) - value(directions, anchor, 2, 1 - bin));
    direction_slopes[2 * anchor + bin] = weight * own.slope;
    direction_slopes[2 * anchor + 1 - bin] = -weight * own.slope;
    return weight * own.loss;
  }
};

}  // namespace encoding::detail
