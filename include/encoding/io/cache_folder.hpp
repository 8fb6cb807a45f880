#pragma once

#include <filesystem>
#include <string>

#include "encoding/io/environment.hpp"

namespace encoding::detail {

/// Encoding's folder in the user's cache, or the named place within it. Empty if the user has none.
inline std::filesystem::path in_cache_folder(const std::filesystem::path& place = {}) {
  const std::string home = environment({"HOME"});
  const std::filesystem::path caches =
      environment({"XDG_CACHE_HOME"}, home.empty() ? "" : home + "/.cache");
  return caches.empty() ? caches : caches / "encoding" / place;
}

}  // namespace encoding::detail
