#pragma once

#include <filesystem>
#include <functional>
#include <string>

#include "encoding/core/portable.hpp"
#include "encoding/io/weights/hub_settings.hpp"

namespace encoding {

/// The defaults follow the variables and the login of Hugging Face's own client, whose cache is
/// shared.
struct HubOptions {
  std::string endpoint = detail::environment({"HF_ENDPOINT"}, "https://huggingface.co");
  std::filesystem::path cache = detail::hub_cache();
  std::string token = detail::hub_token();
  bool offline = detail::hub_is_offline();
  /// Called as a file's download goes on, with its bytes so far and in all (0 if unknown).
  std::function<void(Index done, Index total)> progress{};
  /// Is told of each retry, and of cached weights that serve because the hub does not answer.
  std::function<void(const std::string&)> notice{};
  int retries = 5;  ///< in a row, with no new byte between them
  /// Seconds before the first retry. They double up to eight times that, unless the server says.
  double retry_pause = 1;
};

}  // namespace encoding
