#pragma once

// Other libraries' tensor names, to and from those of the built-in networks.

#include "encoding/models/catalog.hpp"

namespace encoding {

/// Renames a network of PyTorch-Encoding, mmsegmentation or torchvision, or a bare backbone of
/// those, of timm or of transformers, for `load_state_dict`. Names that are ours, or unknown, stay.
inline void to_own_segmenter_names(StateDict& state) { built_in_catalog().to_own_names(state); }

/// Renames a network of that spec for the library that the model comes from, which then loads it
/// with `strict=True`.
inline void to_original_segmenter_names(StateDict& state, const SegmenterSpec& spec,
                                        const ModelCatalog& catalog = built_in_catalog()) {
  const ModelInfo& model = catalog.model(spec.model);
  if (model.to_original_names) model.to_original_names(state, spec);
}

namespace detail {

/// For weights that record their spec. Only an export can have renamed their tensors, so those of
/// any other model stay as they are, even if they resemble another library's.
inline void undo_export_names(StateDict& state, const SegmenterSpec& spec,
                              const ModelCatalog& catalog) {
  for (const ModelInfo& model : catalog.models()) {
    if (model.name == lower_case(spec.model) && model.to_original_names)
      catalog.to_own_names(state);
  }
}

}  // namespace detail

}  // namespace encoding
