#pragma once

// The tensor names of mmsegmentation, mmpretrain and torchvision, beside ours. Ours are
// PyTorch-Encoding's, and within a head of mmsegmentation's, that library's.

#include <array>

#include "encoding/models/recognition/tensor_names.hpp"

namespace encoding::detail {

inline constexpr std::array<Renaming, 9> mmseg_prefixes{{
    {"backbone.stem.0.", "pretrained.conv1.0."},
    {"backbone.stem.1.", "pretrained.conv1.1."},
    {"backbone.stem.3.", "pretrained.conv1.3."},
    {"backbone.stem.4.", "pretrained.conv1.4."},
    {"backbone.stem.6.", "pretrained.conv1.6."},
    {"backbone.stem.7.", "pretrained.bn1."},
    {"backbone.", "pretrained."},
    {"decode_head.", "head."},
    {"auxiliary_head.", "auxlayer."},
}};

/// mmpretrain's ImageNet networks, whose stems have the same layers under further names.
inline constexpr std::array<Renaming, 7> mmpretrain_prefixes{{
    {"backbone.stem.0.conv.", "backbone.stem.0."},
    {"backbone.stem.0.bn.", "backbone.stem.1."},
    {"backbone.stem.1.conv.", "backbone.stem.3."},
    {"backbone.stem.1.bn.", "backbone.stem.4."},
    {"backbone.stem.2.conv.", "backbone.stem.6."},
    {"backbone.stem.2.bn.", "backbone.stem.7."},
    {"head.fc.", "backbone.fc."},
}};

inline constexpr std::array<Renaming, 3> torchvision_fcn_prefixes{{
    {"backbone.", "pretrained."},
    {"classifier.", "head.conv5."},
    {"aux_classifier.", "auxlayer.conv5."},
}};

inline constexpr std::array<Renaming, 11> torchvision_deeplab_prefixes{{
    {"backbone.", "pretrained."},
    {"classifier.0.convs.0.", "head.aspp.b0."},
    {"classifier.0.convs.1.", "head.aspp.b1."},
    {"classifier.0.convs.2.", "head.aspp.b2."},
    {"classifier.0.convs.3.", "head.aspp.b3."},
    {"classifier.0.convs.4.", "head.aspp.b4.gap."},
    {"classifier.0.project.", "head.aspp.project."},
    {"classifier.1.", "head.block.0."},
    {"classifier.2.", "head.block.1."},
    {"classifier.4.", "head.block.4."},
    {"aux_classifier.", "auxlayer.conv5."},
}};

/// Whether these are the weights of one of torchvision's segmentation networks.
inline bool has_torchvision_names(const StateDict& state) {
  return has_prefix(state, "backbone.") && has_prefix(state, "classifier.4.");
}

/// For tensors whose backbone is under `backbone.`, as those three libraries have it.
inline void rename_from_libraries(StateDict& state) {
  if (!has_torchvision_names(state)) {
    rename_prefixes(state, mmpretrain_prefixes);
    rename_prefixes(state, mmseg_prefixes);
  } else if (has_prefix(state, "classifier.0.convs.")) {
    rename_prefixes(state, torchvision_deeplab_prefixes);
  } else {
    rename_prefixes(state, torchvision_fcn_prefixes);
  }
}

}  // namespace encoding::detail
