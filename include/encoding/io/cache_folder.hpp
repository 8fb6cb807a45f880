#pragma once

#include <filesystem>
#include <string>

#include "encoding/io/environment.hpp"

namespace encoding::detail {

/// Encoding's folder in the user's cache, or the named place within it. Empty if the user has none.
inline std::filesystem::path in_cache_folder(const std::filesystem::path& place = {}) {
  const std::string home = environment({"HOME"});
  std::filesystem::path caches = environment({"XDG_CACHE_HOME"});
  // A relative path is invalid by XDG's rules. It would leave the annotation page's secret among
  // the user's work.
  if (!caches.is_absolute()) caches = home.empty() ? "" : home + "/.cache";
  return caches.empty() ? caches : caches / "encoding" / place;
}

}  // namespace encoding::detail
