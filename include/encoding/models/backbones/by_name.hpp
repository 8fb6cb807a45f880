#pragma once

#include <string>
#include <string_view>
#include <variant>

#include "encoding/models/catalog.hpp"

namespace encoding {

/// The options of a built-in backbone. The alternative tells the backbone's type.
using BackboneOptions = std::variant<ResNetOptions, WideResNetOptions, XceptionOptions,
                                     EfficientNetOptions, ConvNextOptions, Dinov2Options>;

/// The options of such a backbone by its name, in any case. Throws InputError if there is none.
inline BackboneOptions backbone_options(std::string_view name) {
  static_cast<void>(built_in_catalog().backbone(name));  // Refuses an unknown name.
  const std::string lower = detail::lower_case(name);
  if (lower == "xception65") return XceptionOptions{};
  if (lower.starts_with("wideresnet")) return detail::WideResNetFamily::options_of(lower);
  if (lower.starts_with("convnext")) return detail::ConvNextFamily::options_of(lower);
  if (lower.starts_with("dinov2")) return detail::Dinov2Family::options_of(lower);
  if (lower.find("efficientnet") != std::string::npos) {
    return detail::EfficientNetFamily::options_of(lower);
  }
  return detail::resnet_named(lower).value();
}

}  // namespace encoding
