#pragma once

// The files of a model on the Hugging Face hub.

#include <array>
#include <nlohmann/json.hpp>
#include <string_view>

#include "encoding/core/error.hpp"

namespace encoding::detail {

/// The names that weights have there, the preferred one first.
inline constexpr std::array<std::string_view, 2> hub_weights_names{"model.safetensors",
                                                                   "pytorch_model.bin"};
inline constexpr std::string_view hub_config_name = "config.json";
/// Where transformers keeps the normalisation and the crop. timm has them in config.json.
inline constexpr std::string_view hub_preprocessor_name = "preprocessor_config.json";

/// Throws InputError for JSON that is nested so deep that copying it would overflow the stack.
inline nlohmann::json parse_hub_json(std::string_view bytes) {
  return nlohmann::json::parse(bytes, [](int depth, nlohmann::json::parse_event_t /*event*/,
                                         const nlohmann::json& /*value*/) {
    constexpr int deepest = 512;
    require(depth <= deepest, "it is nested more than ", deepest, " deep, which is the limit");
    return true;
  });
}

}  // namespace encoding::detail
