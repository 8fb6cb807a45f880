#pragma once

#include <cstdlib>
#include <initializer_list>
#include <string>

namespace encoding::detail {

/// The first of the environment variables that is set and not empty, or else the fallback.
inline std::string environment(std::initializer_list<const char*> names,
                               std::string fallback = {}) {
  for (const char* name : names) {
    const char* value = std::getenv(name);
    if (value != nullptr && *value != '\0') return value;
  }
  return fallback;
}

}  // namespace encoding::detail
