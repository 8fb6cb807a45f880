#pragma once

#include <string>
#include <string_view>
#include <variant>

#include "encoding/models/catalog.hpp"

namespace encoding {

/// The options of a ResNet, a Wide ResNet or Xception. The alternative tells the backbone's type.
using BackboneOptions = std::variant<ResNetOptions, WideResNetOptions, XceptionOptions>;

/// The options of such a backbone by its name, in any case. Throws InputError if there is none.
inline BackboneOptions backbone_options(std::string_view name) {
  static_cast<void>(built_in_catalog().backbone(name));  // Refuses an unknown name.
  const std::string lower = detail::lower_case(name);
  if (lower == "xception65") return XceptionOptions{};
  if (lower.starts_with("wideresnet")) return detail::WideResNetFamily::options_of(lower);
  return detail::resnet_named(lower).value();
}

}  // namespace encoding
