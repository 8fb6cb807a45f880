#pragma once

#include <optional>
#include <string>
#include <vector>

#include "encoding/core/shape.hpp"
#include "encoding/core/state_dict.hpp"
#include "encoding/models/recognition/tensor_names.hpp"

namespace encoding {

/// The sizes of a Segment Anything model. By default, ViT-B's.
struct SamSpec {
  Index patch = 16;
  Index grid = 64;  ///< patches along a side of the input
  Index width = 768;
  Index heads = 12;
  Index mlp_width = 3072;
  /// For each block, the side of the windows that it attends in. Global blocks have `grid`.
  std::vector<Index> windows{14, 14, 64, 14, 14, 64, 14, 14, 64, 14, 14, 64};
  Index embedding_width = 256;
  Index decoder_mlp_width = 2048;
  Index score_width = 256;  ///< of the perceptron that predicts each mask's IoU

  [[nodiscard]] Index input_side() const { return patch * grid; }
  [[nodiscard]] Index logits_side() const { return 4 * grid; }
  [[nodiscard]] Shape embedding_shape() const { return {1, grid, grid, embedding_width}; }
  friend bool operator==(const SamSpec&, const SamSpec&) = default;
};

/// The sizes of weights with the names of transformers' `SamModel`; none for other weights.
inline std::optional<SamSpec> infer_sam_spec(const StateDict& state) {
  using detail::side_of;
  SamSpec spec{
      .patch = side_of(state, "vision_encoder.patch_embed.projection.weight", 2),
      .grid = side_of(state, "vision_encoder.pos_embed", 1),
      .width = side_of(state, "vision_encoder.pos_embed", 3),
      .mlp_width = side_of(state, "vision_encoder.layers.0.mlp.lin1.weight"),
      .windows = {},
      .embedding_width = side_of(state, "mask_decoder.iou_token.weight", 1),
      .decoder_mlp_width = side_of(state, "mask_decoder.transformer.layers.0.mlp.lin1.weight"),
      .score_width = side_of(state, "mask_decoder.iou_prediction_head.proj_in.weight")};
  const Index head_width = side_of(state, "vision_encoder.layers.0.attn.rel_pos_h", 1);
  if (head_width == 0 || spec.width == 0 || spec.embedding_width == 0) return std::nullopt;
  spec.heads = spec.width / head_width;
  while (const Index offsets = side_of(
             state, detail::text("vision_encoder.layers.", spec.windows.size(), ".attn.rel_pos_h")))
    spec.windows.push_back((offsets + 1) / 2);
  return spec;
}

}  // namespace encoding
