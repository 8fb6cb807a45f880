#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "encoding/core/error.hpp"
#include "encoding/models/backbones/resnet_options.hpp"

namespace encoding {

/// All that determines a segmentation network's structure.
struct SegmenterSpec {
  std::string model = "deeplab";
  std::string backbone = "resnet50";
  Index classes = 21;
  Index output_stride = 8;
  Index in_channels = 3;
  bool aux = false;
  bool align_corners = true;

  friend bool operator==(const SegmenterSpec&, const SegmenterSpec&) = default;
};

namespace detail {

inline std::optional<ResNetOptions> resnet_by_name(std::string_view name) {
  for (const Index depth : {18, 34, 50, 101, 152}) {
    if (name == text("resnet", depth)) return resnet_options(depth);
  }
  for (const Index depth : {50, 101, 200, 269}) {
    if (name == text("resnest", depth)) return resnest_options(depth);
  }
  return std::nullopt;
}

}  // namespace detail

/// Throws InputError unless the spec describes a network that the library has.
inline void validate(const SegmenterSpec& spec) {
  detail::require(spec.model == "deeplab" || spec.model == "fcn", "unknown model '", spec.model,
                  "'; --model takes deeplab or fcn");
  detail::require(
      detail::resnet_by_name(spec.backbone).has_value(), "unknown backbone '", spec.backbone,
      "'; --backbone takes resnet18, 34, 50, 101 or 152, or resnest50, 101, 200 or 269");
}

}  // namespace encoding
