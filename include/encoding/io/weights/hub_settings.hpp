#pragma once

// The environment variables and the stored login of Hugging Face's client, huggingface_hub.

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <initializer_list>
#include <sstream>
#include <string>

#include "encoding/core/words.hpp"
#include "encoding/io/environment.hpp"
#include "encoding/io/text/fields.hpp"

namespace encoding::detail {

inline bool is_switched_on(std::initializer_list<const char*> variables) {
  const std::string value = lower_case(environment(variables));
  return value == "1" || value == "true" || value == "yes" || value == "on";
}

/// The path in one of the variables, or else `name` in Hugging Face's own folder.
inline std::filesystem::path hub_path(std::initializer_list<const char*> variables,
                                      const char* name) {
  const std::string home = environment({"HOME"}, ".");
  const std::string caches = environment({"XDG_CACHE_HOME"}, home + "/.cache");
  const std::string path =
      environment(variables, environment({"HF_HOME"}, caches + "/huggingface") + '/' + name);
  return path.starts_with("~/") ? home + path.substr(1) : path;
}

inline std::filesystem::path hub_cache() {
  return hub_path({"HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE"}, "hub");
}

inline bool hub_is_offline() { return is_switched_on({"HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE"}); }

/// The token in the environment, or else the one that `hf auth login` stored. It may be empty.
inline std::string hub_token() {
  if (is_switched_on({"HF_HUB_DISABLE_IMPLICIT_TOKEN"})) return "";
  std::string token(trimmed(environment({"HF_TOKEN", "HUGGING_FACE_HUB_TOKEN"})));
  if (!token.empty()) return token;
  std::ostringstream stored;
  stored << std::ifstream(hub_path({"HF_TOKEN_PATH"}, "token")).rdbuf();
  return std::string(trimmed(stored.str()));
}

/// A time limit in seconds. libcurl passes over one of weeks, so a day is the most.
inline long hub_patience(const char* variable, long fallback) {
  constexpr long day = 86'400;
  const long seconds = std::strtol(environment({variable}).c_str(), nullptr, 10);
  return seconds > 0 ? std::min(seconds, day) : fallback;
}

}  // namespace encoding::detail
