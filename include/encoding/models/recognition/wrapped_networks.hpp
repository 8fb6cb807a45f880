#pragma once

// Segmentation networks, classifiers and backbones inside wrappers.

#include <utility>

#include "encoding/models/catalog.hpp"
#include "encoding/models/recognition/wrappers.hpp"

namespace encoding::detail {

inline int network_score(StateDict state, const ModelCatalog& catalog) {
  catalog.to_own_names(state);
  const int head = catalog.find_head(state).first != nullptr ? 1 : 0;
  if (!catalog.infer_backbone(state)) return head;
  const bool classifies = side_of(state, "pretrained.fc.weight") > 0 ||
                          side_of(state, "fc.weight") > 0 || side_of(state, "head.6.weight") > 0;
  return 2 + head + (classifies ? 1 : 0);
}

/// `remove_wrappers` around a built-in network. A user's own family may read the tensors' values as
/// it renames them, so it is asked only about the file as it is.
inline void unwrap_network(Weights& weights, const ModelCatalog& catalog) {
  if (weights.metadata.contains(format_key)) return;
  const ModelCatalog& built_in = built_in_catalog();
  const bool has_own_families = catalog.model_names() != built_in.model_names() ||
                                catalog.backbone_names() != built_in.backbone_names();
  if (has_own_families && network_score(weights.state, catalog) > 0) return;
  remove_wrappers(weights,
                  [&](StateDict state) { return network_score(std::move(state), built_in); });
}

}  // namespace encoding::detail
