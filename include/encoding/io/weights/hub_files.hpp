#pragma once

// The name and the files of a model on the Hugging Face hub.

#include <algorithm>
#include <array>
#include <cstddef>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <string_view>

#include "encoding/core/error.hpp"
#include "encoding/io/text/fields.hpp"

namespace encoding::detail {

inline constexpr std::string_view hub_main_branch = "main";

/// The names that weights have there, in the order in which transformers prefers them.
inline constexpr std::array<std::string_view, 4> hub_weights_names{
    "model.safetensors", "model.safetensors.index.json", "pytorch_model.bin",
    "pytorch_model.bin.index.json"};
inline constexpr std::string_view hub_config_name = "config.json";
/// Where transformers keeps the normalisation and the crop. timm has them in config.json.
inline constexpr std::string_view hub_preprocessor_name = "preprocessor_config.json";

inline bool is_hexadecimal(std::string_view word, std::size_t digits) {
  return word.size() == digits &&
         word.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}
inline bool is_commit(std::string_view word) { return is_hexadecimal(word, 40); }

/// Whether it has only the letters that the hub allows in a name, and so is safe in a URL and a
/// path.
inline bool is_hub_word(std::string_view word) {
  const auto allowed = [](char c) {
    return (c >= '0' && c <= '9') || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '-' ||
           c == '_' || c == '.';
  };
  return !word.empty() && word.front() != '.' && std::ranges::all_of(word, allowed);
}

struct HubName {
  std::string model;                      ///< OWNER/NAME
  std::string revision{hub_main_branch};  ///< a branch, a tag or a commit

  [[nodiscard]] std::string shown() const {
    return revision == hub_main_branch ? model : text(model, '@', revision);
  }
};

/// OWNER/NAME or OWNER/NAME@REVISION, as timm writes it. Nothing for any other text.
inline std::optional<HubName> parse_hub_name(std::string_view name) {
  const std::size_t at = name.find('@');
  HubName parsed{std::string(name.substr(0, at))};
  if (at != std::string_view::npos) parsed.revision = name.substr(at + 1);
  const auto is_path = [](std::string_view path) {
    const auto parts = split(path, "/");
    std::size_t letters = parts.size() - 1;  // `split` trims blanks, which must not pass.
    for (const std::string_view part : parts) letters += part.size();
    return letters == path.size() && std::ranges::all_of(parts, is_hub_word);
  };
  if (std::ranges::count(parsed.model, '/') != 1 || !is_path(parsed.model) ||
      !is_path(parsed.revision))
    return std::nullopt;
  return parsed;
}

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
