#include "encoding/interactive/address_secret.hpp"

#include <doctest/doctest.h>

#include <filesystem>
#include <string>

#include "support/data_files.hpp"
#include "support/scratch.hpp"

namespace encoding::testing {
namespace {

TEST_CASE("address secret: it is kept where only the user reads it, and replaced once exposed") {
  namespace fs = std::filesystem;
  const Scratch scratch;
  const fs::path file = scratch / "state/secret";
  const std::string secret = detail::stored_secret(file).value();
  CHECK(secret.size() == 32);
  CHECK(detail::stored_secret(file) == secret);
  CHECK(detail::stored_secret(scratch / "state/other").value() != secret);
  SUBCASE("readable by others") { permissions(file, fs::perms::group_read, fs::perm_options::add); }
  SUBCASE("cut off") { resize_file(file, 3); }
  const std::string renewed = detail::stored_secret(file).value();
  CHECK((renewed != secret && renewed.size() == 32 && content_of(file) == renewed));
  CHECK(status(file).permissions() == (fs::perms::owner_read | fs::perms::owner_write));
  CHECK_FALSE(detail::stored_secret(put(scratch / "no folder", "") / "secret").has_value());
}

}  // namespace
}  // namespace encoding::testing
