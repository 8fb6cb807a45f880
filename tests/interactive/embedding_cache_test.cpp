#include "encoding/interactive/embedding_cache.hpp"

#include <doctest/doctest.h>

#include <chrono>

#include "support/scratch.hpp"

namespace encoding::testing {
namespace {

TEST_CASE("EmbeddingCache: it keeps to its size, and drops what was used longest ago") {
  const Scratch scratch;
  const std::filesystem::path folder = scratch / "cache";
  const detail::EmbeddingCache cache(folder, 2500);
  const std::string bytes(1000, '\n');
  write_file(folder / "notes.txt", std::string(5000, 'x'));
  int hours = 9;
  for (const std::string key : {"a", "b"}) {
    cache.store(key, bytes);
    last_write_time(folder / (key + ".embedding"),
                    std::filesystem::file_time_type::clock::now() - std::chrono::hours(--hours));
  }
  CHECK(cache.find("a") == bytes);
  cache.store("c", bytes);
  cache.store("too large", std::string(2500, 'x'));
  CHECK((cache.find("a") && cache.find("c") && !cache.find("b") && !cache.find("too large")));
  CHECK(status(folder).permissions() == std::filesystem::perms::owner_all);

  const detail::EmbeddingCache none(folder, 0);
  CHECK((!cache.find("a") && exists(folder / "notes.txt")));
}

TEST_CASE("EmbeddingCache: damage, or a folder that cannot be made, is a miss") {
  const Scratch scratch;
  const detail::EmbeddingCache cache(scratch.path(), 1000);
  cache.store("a", "values");
  const std::string whole = content_of(scratch / "a.embedding");
  for (const std::string& damaged : {"V" + whole.substr(1), whole.substr(0, 9), std::string()}) {
    write_file(scratch / "a.embedding", damaged);
    CHECK_FALSE(cache.find("a"));
  }
  const detail::EmbeddingCache blocked(scratch / "a.embedding/below", 1000);
  blocked.store("b", "values");
  CHECK_FALSE(blocked.find("b"));
}

}  // namespace
}  // namespace encoding::testing
