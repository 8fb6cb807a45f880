#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "encoding/core/state_dict.hpp"
#include "encoding/models/backbones/by_name.hpp"
#include "encoding/models/infer_spec.hpp"

namespace encoding {

/// Which f-BRS network is meant. The defaults are the original's `r34_dh128`.
struct FbrsSpec {
  std::string backbone = "resnet34";  ///< any ResNet, ResNeXt or ResNeSt of `backbone_names()`
  Index output_stride = 8;
  Index width = 128;  ///< of the decoder

  friend bool operator==(const FbrsSpec&, const FbrsSpec&) = default;
};

namespace detail {

/// What the names of the backbone's tensors begin with.
inline constexpr std::string_view fbrs_backbone_prefix = "feature_extractor.backbone.";

inline ResNetOptions fbrs_backbone_options(const FbrsSpec& spec) {
  const BackboneOptions any = backbone_options(spec.backbone);
  require(std::holds_alternative<ResNetOptions>(any), "f-BRS cannot use ", spec.backbone,
          "; give a ResNet, ResNeXt or ResNeSt as `backbone`");
  ResNetOptions options = std::get<ResNetOptions>(any);
  options.output_stride = spec.output_stride;
  return options;
}

/// The backbone's name, if the library has it.
inline std::optional<std::string> infer_fbrs_backbone(const StateDict& state) {
  constexpr std::string_view prefix = fbrs_backbone_prefix;
  StateDict shapes;
  for (const NamedArray& array : state) {
    if (!array.name.starts_with(prefix)) continue;
    shapes.push_back({"pretrained." + array.name.substr(prefix.size()), array.shape, {}});
  }
  return infer_backbone(shapes);
}

}  // namespace detail

/// The network that has these tensors, if they are f-BRS's. No tensor reveals the output stride.
inline std::optional<FbrsSpec> infer_fbrs_spec(const StateDict& state) {
  const std::optional<std::string> backbone = detail::infer_fbrs_backbone(state);
  const Index width = detail::side_of(state, "feature_extractor.aspp.project.0.weight");
  if (!backbone || width < 2 || detail::side_of(state, "rgb_conv.0.weight", 1) != 5) {
    return std::nullopt;
  }
  return FbrsSpec{.backbone = *backbone, .width = width};
}

}  // namespace encoding
