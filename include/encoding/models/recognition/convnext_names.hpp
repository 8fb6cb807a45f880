#pragma once

// ConvNeXt's tensor names in transformers and in timm's feature extractors, beside timm's own,
// which are ours.

#include <array>
#include <string_view>

#include "encoding/models/recognition/tensor_names.hpp"

namespace encoding::detail {

/// With `features_only`, as smp asks for it, timm flattens the outermost lists.
inline constexpr std::array<Renaming, 2> convnext_flattened_parts{
    {{"stem_", "stem."}, {"stages_", "stages."}}};

inline constexpr std::array convnext_classifier{Renaming{"head.fc.", "fc."}};

inline void rename_transformers_convnext(StateDict& state) {
  if (has_prefix(state, "convnext.embeddings.")) {
    rename_prefixes(state, std::array{Renaming{"convnext.", ""}, Renaming{"classifier.", "fc."}});
  }
  if (!has_prefix(state, "encoder.stages.0.layers.0.dwconv.")) return;
  rename_prefixes(state, std::array<Renaming, 4>{{{"embeddings.patch_embeddings.", "stem.0."},
                                                  {"embeddings.layernorm.", "stem.1."},
                                                  {"encoder.stages.", "stages."},
                                                  {"layernorm.", "head.norm."}}});
  rename_parts(state, "stages.",
               std::array<Renaming, 7>{{{".downsampling_layer.", ".downsample."},
                                        {".layers.", ".blocks."},
                                        {".layer_scale_parameter", ".gamma"},
                                        {".dwconv.", ".conv_dw."},
                                        {".layernorm.", ".norm."},
                                        {".pwconv1.", ".mlp.fc1."},
                                        {".pwconv2.", ".mlp.fc2."}}});
}

/// Leaves other networks as they are.
inline void rename_from_convnext(StateDict& state) {
  rename_transformers_convnext(state);
  for (const std::string_view root : {"", "backbone.", "pretrained.", "encoder.model."}) {
    if (has_prefix(state, text(root, "stages_0.blocks.0.conv_dw."))) {
      rename_parts(state, root, convnext_flattened_parts);
    }
  }
  if (has_prefix(state, "stages.0.blocks.0.conv_dw.")) {
    rename_prefixes(state, convnext_classifier);
    rename_prefixes(state, std::array{Renaming{"", "backbone."}});
  }
  // Left under "backbone.", the stem would be renamed as that of mmsegmentation's ResNet.
  if (has_prefix(state, "backbone.stages.0.blocks.0.conv_dw.")) {
    rename_prefixes(state, std::array{Renaming{"backbone.stem.", "pretrained.stem."}});
  }
}

inline void rename_to_convnext_classifier(StateDict& state) {
  if (has_prefix(state, "stages.0.blocks.0.conv_dw.")) rename_back(state, convnext_classifier);
}

}  // namespace encoding::detail
