#pragma once

#include <iostream>
#include <nlohmann/json.hpp>
#include <string>

#include "encoding/core/words.hpp"

namespace encoding::detail::program {

using Json = nlohmann::ordered_json;

/// A command's result, on standard output. Names in it cannot control the terminal.
inline void print(const std::string& text) {
  if (!(std::cout << terminal_text(text) << std::flush)) {
    throw Error("cannot write to standard output");
  }
}

inline void print_json(const Json& object) {
  const auto dump = [&](bool as_ascii) {
    return object.dump(-1, ' ', as_ascii, Json::error_handler_t::replace) + '\n';
  };
  // JSON lets some control characters stand unescaped, and `print` would change them.
  const std::string plain = dump(false);
  print(terminal_text(plain) == plain ? plain : dump(true));
}

}  // namespace encoding::detail::program
