#pragma once

#include <doctest/doctest.h>

#include <initializer_list>
#include <string>

#include "encoding/core/error.hpp"

namespace encoding::testing {

/// Checks that the text has all the parts.
inline void check_mentions(const std::string& text, std::initializer_list<std::string> parts) {
  for (const std::string& part : parts) {
    CHECK_MESSAGE(text.find(part) != std::string::npos, "'", part, "' is not in: ", text);
  }
}

/// The message of the InputError that the call throws.
template <class Call>
std::string refusal(const Call& call) {
  try {
    call();
  } catch (const InputError& error) {
    return error.what();
  }
  FAIL_CHECK("nothing was refused");
  return {};
}

}  // namespace encoding::testing
