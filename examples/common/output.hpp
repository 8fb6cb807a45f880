#pragma once

#include <iostream>
#include <nlohmann/json.hpp>
#include <string>

#include "encoding/core/error.hpp"

namespace program {

using Json = nlohmann::ordered_json;

/// A command's result, on standard output.
inline void print(const std::string& text) {
  if (!(std::cout << text << std::flush)) throw encoding::Error("cannot write to standard output");
}

inline void print_json(const Json& object) {
  print(object.dump(-1, ' ', false, Json::error_handler_t::replace) + '\n');
}

}  // namespace program
