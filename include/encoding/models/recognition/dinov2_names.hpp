#pragma once

// DINOv2's tensors in timm, in its authors' files and in transformers' modules, beside those of
// transformers' files, which are ours.

#include <array>
#include <cstddef>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "encoding/models/recognition/tensor_names.hpp"

namespace encoding::detail {

// The tensors may have shapes and no values, when only their names are in question.

/// Cuts each tensor of a fused projection into those of the queries, the keys and the values.
inline void split_fused_projections(StateDict& state) {
  constexpr std::string_view fused = ".attn.qkv.";
  StateDict parts;
  for (NamedArray& array : state) {
    const std::size_t place = array.name.find(fused);
    if (place == std::string::npos || array.shape.empty() || array.shape[0] % 3 != 0) {
      parts.push_back(std::move(array));
      continue;
    }
    const std::ptrdiff_t third = std::ssize(array.values) / 3;
    auto first = array.values.begin();
    for (const char* role : {"query", "key", "value"}) {
      NamedArray part{array.name, array.shape, std::vector<float>(first, first + third)};
      part.name.replace(place, fused.size(), text(".attention.attention.", role, '.'));
      part.shape[0] /= 3;
      parts.push_back(std::move(part));
      first += third;
    }
  }
  state = std::move(parts);
}

/// timm's classifier reads the class token alone, so ours gets zeros for the patches' mean.
inline void widen_token_classifier(StateDict& state) {
  for (NamedArray& array : state) {
    if (array.name != "fc.weight" || array.shape.size() != 2) continue;
    const Index width = array.shape[1];
    std::vector<float> rows;
    for (auto row = array.values.begin(); row != array.values.end(); row += width) {
      rows.insert(rows.end(), row, row + width);
      rows.insert(rows.end(), width, 0);
    }
    array.shape[1] *= 2;
    array.values = std::move(rows);
  }
}

inline void rename_timm_dinov2(StateDict& state) {
  if (!has_prefix(state, "blocks.0.ls1.gamma") || !has_prefix(state, "patch_embed.proj.")) return;
  split_fused_projections(state);
  rename_parts(state, "blocks.",
               std::array<Renaming, 3>{{{".attn.proj.", ".attention.output.dense."},
                                        {".ls1.gamma", ".layer_scale1.lambda1"},
                                        {".ls2.gamma", ".layer_scale2.lambda1"}}});
  rename_prefixes(state, std::array<Renaming, 9>{
                             {{"cls_token", "embeddings.cls_token"},
                              {"mask_token", "embeddings.mask_token"},
                              {"reg_token", "embeddings.register_tokens"},
                              {"register_tokens", "embeddings.register_tokens"},
                              {"pos_embed", "embeddings.position_embeddings"},
                              {"patch_embed.proj.", "embeddings.patch_embeddings.projection."},
                              {"blocks.", "encoder.layer."},
                              {"norm.", "layernorm."},
                              {"head.", "fc."}}});
  widen_token_classifier(state);
}

/// Leaves other networks as they are.
inline void rename_from_dinov2(StateDict& state) {
  if (has_prefix(state, "dinov2.embeddings.")) {
    rename_prefixes(state, std::array{Renaming{"dinov2.", ""}, Renaming{"classifier.", "fc."}});
  }
  rename_timm_dinov2(state);
  if (!has_prefix(state, "encoder.layer.0.layer_scale1.")) return;
  rename_parts(state, "encoder.layer.",
               std::array<Renaming, 4>{{{".q_proj.", ".attention.query."},
                                        {".k_proj.", ".attention.key."},
                                        {".v_proj.", ".attention.value."},
                                        {".o_proj.", ".output.dense."}}});
  const NamedArray* const class_token = find_array(state, "embeddings.cls_token");
  if (class_token != nullptr && !has_prefix(state, "embeddings.mask_token")) {
    state.push_back({"embeddings.mask_token",
                     {1, side_of(state, class_token->name, 2)},
                     std::vector<float>(class_token->values.size())});
  }
}

/// The names of transformers' `Dinov2ForImageClassification`.
inline void rename_to_dinov2_classifier(StateDict& state) {
  if (!has_prefix(state, "encoder.layer.0.layer_scale1.")) return;
  rename_back(state, std::array{Renaming{"classifier.", "fc."}, Renaming{"dinov2.", ""}});
}

}  // namespace encoding::detail
