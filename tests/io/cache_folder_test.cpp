#include "encoding/io/cache_folder.hpp"

#include <doctest/doctest.h>

#include <cstdlib>
#include <filesystem>
#include <string>

namespace encoding::testing {
namespace {

std::filesystem::path cache_folder_with(const char* setting) {
  const std::string before = detail::environment({"XDG_CACHE_HOME"});
  ::setenv("XDG_CACHE_HOME", setting, 1);
  std::filesystem::path folder = detail::in_cache_folder("place");
  ::setenv("XDG_CACHE_HOME", before.c_str(), 1);
  return folder;
}

TEST_CASE("XDG_CACHE_HOME moves the cache only if it is an absolute path") {
  CHECK(cache_folder_with("/caches") == "/caches/encoding/place");
  CHECK(cache_folder_with("caches") == cache_folder_with(""));
}

}  // namespace
}  // namespace encoding::testing
