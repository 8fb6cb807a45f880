#include "encoding/io/text/json_stream.hpp"

#include <doctest/doctest.h>

#include <string>
#include <vector>

#include "encoding/core/random.hpp"
#include "support/data_files.hpp"
#include "support/refusals.hpp"
#include "support/scratch.hpp"

using namespace encoding;
using namespace encoding::testing;

namespace {

/// Each scalar as KEY/KEY/TEXT.
std::vector<std::string> scalars_of(const std::string& json) {
  struct {
    std::vector<std::string> all;
    void enter(const detail::JsonPath& /*path*/) {}
    void leave(const detail::JsonPath& /*path*/) {}
    void scalar(const detail::JsonPath& path, std::string_view text) {
      all.emplace_back();
      for (const std::string& key : path) all.back() += key + '/';
      all.back() += text;
    }
  } visitor;
  const Scratch folder;
  detail::stream_json(put(folder / "a.json", json), visitor);
  return visitor.all;
}

}  // namespace

TEST_CASE("JSON: scalars arrive with their path") {
  CHECK(scalars_of(R"({"a":{"b":[1,"\u00e9",null,],"n":null,"f":false,"t":true,"c":-2e+3}})") ==
        std::vector<std::string>{"a/b//1", "a/b//é", "a/b//null", "a/t/true", "a/c/-2e+3"});
  CHECK(scalars_of("\xEF\xBB\xBF"
                   "12") == std::vector<std::string>{"12"});
}

TEST_CASE("JSON: numbers keep their text wherever a chunk of the file ends") {
  const std::vector<std::string> numbers{"0",   "-7",       "10.299999999999999",      "1E-5",
                                         "NaN", "Infinity", "123456789012345678901234"};
  Random random(RandomKey(2));
  std::string json = "[1";
  std::vector<std::string> wanted{"/1"};
  while (json.size() < 400'000) {
    const std::string& number = numbers[random.integer(0, 6)];
    json += (random.chance(0.5) ? "," : ",\r\n\t") + number;
    wanted.push_back('/' + number);
  }
  CHECK(scalars_of(json + "]") == wanted);
  check_mentions(refusal([&] { scalars_of(json); }), {"cut off", std::to_string(json.size())});
  check_mentions(refusal([] { scalars_of("[0." + std::string(2000, '1') + "]"); }), {"1023"});
}
