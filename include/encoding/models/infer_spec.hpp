#pragma once

// What the names and shapes of tensors say about their network. Names are those of
// `to_own_segmenter_names`.

#include <optional>
#include <string>

#include "encoding/models/foreign_names.hpp"

namespace encoding {

/// The backbone's name, if the library has it. A fast ResNeSt has the tensors of the plain one.
inline std::optional<std::string> infer_backbone(const StateDict& state) {
  return built_in_catalog().infer_backbone(state);
}

/// The network's spec, if the library has its head; the backbone is empty if it lacks that. What no
/// tensor reveals (output stride, corner alignment, rectification) is as in
/// `default_segmenter_spec`.
inline std::optional<SegmenterSpec> infer_segmenter_spec(const StateDict& state) {
  return built_in_catalog().infer_spec(state);
}

}  // namespace encoding
