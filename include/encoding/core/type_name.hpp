#pragma once

#include <string_view>

#include "encoding/core/portable.hpp"

namespace encoding::detail {

/// What follows "Named = " in a function's signature, without namespaces or template arguments.
ENCODING_OUT_OF_LINE inline std::string_view name_in_signature(std::string_view signature) {
  constexpr std::string_view lead = "Named = ";
  signature.remove_prefix(signature.find(lead) + lead.size());
  signature = signature.substr(0, signature.find_first_of("<;]"));
  return signature.substr(signature.rfind(':') + 1);
}

/// The name of a type, without namespaces or template arguments.
template <class Named>
std::string_view name_of_type() {
  return name_in_signature(__PRETTY_FUNCTION__);
}

}  // namespace encoding::detail
