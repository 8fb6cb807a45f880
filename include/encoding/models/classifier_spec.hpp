#pragma once

// What determines an image classifier, and its tensors' names here and elsewhere. Ours are
// `pretrained.` for the backbone, so that segmentation takes it as it is, and `fc.` or `head.`.

#include <algorithm>
#include <array>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "encoding/models/infer_spec.hpp"
#include "encoding/ops/drop_block_options.hpp"

namespace encoding {

/// All that determines an image classifier's structure.
struct ClassifierSpec {
  std::string backbone = "resnet50";
  bool deepten = false;  ///< an Encoding layer pools the features, in place of their mean
  Index classes = 1000;
  Index in_channels = 3;
  bool rectify = false;      ///< rectified convolutions in the backbone
  bool rectify_avg = false;  ///< those, in their average mode

  friend bool operator==(const ClassifierSpec&, const ClassifierSpec&) = default;
};

/// A classifier's regularisers. They act only in training, and weights do not record them.
struct ClassifierRegularizers {
  bool zero_last_gamma = false;   ///< each residual block starts as its shortcut
  float final_dropout = 0;        ///< before the last linear layer
  DropBlockOptions drop_block{};  ///< in the last two stages
  float stochastic_depth = 0;     ///< the rate at which residual blocks are skipped
};

/// Throws InputError unless the catalog has such a network.
inline void validate(const ClassifierSpec& spec, const ClassifierRegularizers& regularizers = {},
                     const ModelCatalog& catalog = built_in_catalog()) {
  const bool is_resnet = catalog.backbone(spec.backbone).has_resnet_options;
  detail::require(spec.classes > 0 && spec.in_channels > 0, "a network cannot have ", spec.classes,
                  " classes and ", spec.in_channels, " input channels");
  const auto only_resnet = [&](bool wanted, const char* option) {
    detail::require(is_resnet || !wanted, "the backbone ", spec.backbone, " does not take ", option,
                    "; drop that, or use a ResNet or ResNeSt");
  };
  only_resnet(spec.rectify || spec.rectify_avg, "`rectify`");
  only_resnet(regularizers.zero_last_gamma, "`zero_last_gamma`");
  only_resnet(regularizers.drop_block.rate > 0, "`drop_block`");
  detail::require_stochastic_depth(catalog.backbone(spec.backbone), spec.backbone,
                                   regularizers.stochastic_depth);
}

/// Renames a classifier of PyTorch-Encoding, torchvision, timm, transformers or mmpretrain for
/// `load_state_dict`. DeepTen's files also hold the backbone's own last layer, which nothing reads;
/// that is dropped.
inline void to_own_classifier_names(StateDict& state,
                                    const ModelCatalog& catalog = built_in_catalog()) {
  catalog.to_own_names(state);
  if (detail::has_prefix(state, "head.3.codewords")) {
    std::erase_if(state,
                  [](const NamedArray& array) { return array.name.starts_with("pretrained.fc."); });
  }
  detail::rename_prefixes(state, std::array{detail::Renaming{"pretrained.fc.", "fc."}});
}

/// The reverse, for `strict=True`. DeepTen's unread layer comes back as zeros.
inline void to_original_classifier_names(StateDict& state,
                                         const ModelCatalog& catalog = built_in_catalog()) {
  if (!detail::has_prefix(state, "head.3.codewords")) {
    detail::rename_prefixes(state, std::array{detail::Renaming{"pretrained.", ""}});
    for (const BackboneInfo& family : catalog.backbones()) {
      if (family.to_original_classifier_names) family.to_original_classifier_names(state);
    }
    return;
  }
  constexpr Index classes = 1000;
  const Index features = detail::side_of(state, "head.0.weight", 1);
  const auto head = std::ranges::find_if(
      state, [](const NamedArray& array) { return array.name.starts_with("head."); });
  state.insert(
      head, {{"pretrained.fc.weight", {classes, features}, std::vector<float>(classes * features)},
             {"pretrained.fc.bias", {classes}, std::vector<float>(classes)}});
}

/// The classifier that tensors under our names belong to, if they have its last layer. The backbone
/// is empty if the library lacks it.
inline std::optional<ClassifierSpec> infer_classifier_spec(
    const StateDict& state, const ModelCatalog& catalog = built_in_catalog()) {
  ClassifierSpec spec{.backbone = catalog.infer_backbone(state).value_or(""),
                      .deepten = detail::has_prefix(state, "head.3.codewords")};
  spec.classes = detail::side_of(state, spec.deepten ? "head.6.weight" : "fc.weight");
  if (spec.classes == 0) return std::nullopt;
  spec.in_channels = catalog.input_channels(state);
  return spec;
}

}  // namespace encoding
