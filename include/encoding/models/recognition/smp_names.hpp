#pragma once

// The tensors of segmentation_models.pytorch (smp), beside ours. Its networks for two classes often
// have one output, for a sigmoid. Here that output z becomes the logits 0 and z, whose softmax is
// the same.

#include <array>
#include <cstddef>
#include <map>
#include <span>
#include <string>
#include <string_view>

#include "encoding/models/recognition/convnext_names.hpp"
#include "encoding/models/recognition/tensor_names.hpp"
#include "encoding/models/spec.hpp"

namespace encoding::detail {

inline constexpr std::string_view smp_classifier = "head.segmentation_head.0";

// Options of a spec, 0 or 1, that say what form an export takes.
inline constexpr const char* smp_sigmoid = "sigmoid";
inline constexpr const char* smp_timm_encoder = "timm_encoder";

/// The first is for the encoders that smp takes from timm, whose names begin with "tu-".
inline constexpr std::array<Renaming, 4> smp_prefixes{{
    {"encoder.model.", "pretrained."},
    {"encoder.", "pretrained."},
    {"decoder.", "head.decoder."},
    {"segmentation_head.", "head.segmentation_head."},
}};

inline bool has_smp_names(const StateDict& state) {
  return has_prefix(state, "encoder.") && has_prefix(state, "segmentation_head.0.");
}

/// What the names and shapes of smp's tensors say, which renaming them loses.
inline std::map<std::string, double> smp_export_options(const StateDict& state) {
  return {{smp_sigmoid, side_of(state, "segmentation_head.0.weight") == 1 ? 1 : 0},
          {smp_timm_encoder, has_prefix(state, "encoder.model.") ? 1 : 0}};
}

inline void rename_from_smp(StateDict& state) {
  if (!has_smp_names(state)) return;
  rename_prefixes(state, smp_prefixes);
  for (NamedArray& array : state) {
    if (!array.name.starts_with(smp_classifier) || array.shape.empty() || array.shape[0] != 1)
      continue;
    array.shape[0] = 2;
    array.values.insert(array.values.begin(), array.values.size(), 0);
  }
}

/// An auxiliary head, which smp lacks, keeps its names.
inline void rename_to_smp(StateDict& state, const SegmenterSpec& spec) {
  const auto is_set = [&](const char* option) {
    return spec.options.contains(option) && spec.options.at(option) != 0;
  };
  for (NamedArray& array : state) {
    if (!is_set(smp_sigmoid) || spec.classes != 2 || !array.name.starts_with(smp_classifier))
      continue;
    const std::size_t half = array.values.size() / 2;
    for (std::size_t i = 0; i < half; ++i)
      array.values[i] = array.values[half + i] - array.values[i];
    array.values.resize(half);
    array.shape[0] = 1;
  }
  const std::string backbone = lower_case(spec.backbone);
  const bool is_convnext = backbone.starts_with("convnext_");
  if (is_convnext) {
    rename_parts(state, backbone_prefix, convnext_flattened_parts, &Renaming::ours,
                 &Renaming::theirs);
  }
  const bool is_only_in_timm = is_convnext || backbone.starts_with("efficientnet_") ||
                               backbone.starts_with("tf_efficientnet_");
  rename_back(state,
              std::span(smp_prefixes).subspan(is_only_in_timm || is_set(smp_timm_encoder) ? 0 : 1));
}

}  // namespace encoding::detail
