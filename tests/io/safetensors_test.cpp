#include "encoding/io/safetensors.hpp"

#include <cmath>
#include <limits>

#include "io/weights_support.hpp"

namespace encoding::testing {
namespace {

std::string safetensors_refusal(std::string_view bytes) {
  const Scratch folder;
  const std::string message = refusal_by([&] { read_safetensors(file_of(folder, bytes)); });
  if (message != "accepted") check_says(message, (folder / "weights").string());
  return message;
}

std::string one_tensor(const std::string& type, const std::string& shape, const std::string& data) {
  return safetensors_of(detail::text(R"({"a":{"dtype":")", type, R"(","shape":)", shape,
                                     R"(,"data_offsets":[0,)", data.size(), "]}}"),
                        data);
}

TEST_CASE("safetensors: what is written is read back") {
  const Scratch folder;
  Random random(RandomKey(1));
  for (int trial = 0; trial < 20; ++trial) {
    const StateDict state = random_state(random);
    const Metadata metadata{{"classes", "[\"道路\"]\n"}, {"", ""}};
    write_safetensors(folder / "a", state, metadata, {.checksum = trial % 2 == 0});
    const Weights weights = read_safetensors(folder / "a");
    CHECK(same_tensors(weights.state, state));
    CHECK((weights.metadata == metadata));
  }
}

TEST_CASE("safetensors: the layout and the checksum stay as documented") {
  const Scratch folder;
  write_safetensors(folder / "a", {{"w", {2}, {1, 2}}, {"n.num_batches_tracked", {}, {3}}},
                    {{"k", "v"}});
  CHECK(content_of(folder / "a") ==
        safetensors_of(R"({"__metadata__":{"encoding.crc32":"a937a5fc","k":"v"},)"
                       R"("n.num_batches_tracked":{"data_offsets":[0,8],"dtype":"I64","shape":[]},)"
                       R"("w":{"data_offsets":[8,16],"dtype":"F32","shape":[2]}}    )",
                       stored<std::int64_t>({3}) + stored<float>({1, 2})));
}

TEST_CASE("safetensors: every element type becomes fp32") {
  const Scratch folder;
  const auto holds = [&](const char* type, const std::string& data,
                         const std::vector<float>& values) {
    const std::string file = one_tensor(type, detail::text('[', values.size(), ']'), data);
    return read_safetensors(file_of(folder, file)).state.at(0).values == values;
  };
  constexpr float infinity = std::numeric_limits<float>::infinity();
  CHECK(holds("F16", stored<std::uint16_t>({0x3C00, 0xC100, 0x7BFF, 1, 0x3FF, 0x400, 0xFC00, 0}),
              {1, -2.5, 65504, 0x1p-24, 0x3FFp-24, 0x1p-14, -infinity, 0}));
  CHECK(std::isnan(detail::from_half(0x7E00)));
  CHECK(holds("BF16", stored<std::uint16_t>({0x3F80, 0xC020}), {1, -2.5}));
  CHECK(holds("F64", stored<double>({0.1}), {0.1F}));
  CHECK(holds("I64", stored<std::int64_t>({-3, 1LL << 40}), {-3, 0x1p40}));
  CHECK(holds("I32", stored<std::int32_t>({-3}), {-3}));
  CHECK(holds("I16", stored<std::int16_t>({-3}), {-3}));
  CHECK(holds("I8", "\xFD", {-3}));
  CHECK(holds("U8", std::string(70'000, '\xFD'), std::vector<float>(70'000, 253)));
  CHECK(holds("BOOL", "\1", {1}));
}

TEST_CASE("safetensors: metadata that is not UTF-8 still saves and verifies") {
  const Scratch folder;
  write_safetensors(folder / "a", {}, {{"root", "caf\xE9!"}});
  CHECK(read_safetensors(folder / "a").metadata.at("root") == "caf\uFFFD!");
}

TEST_CASE("safetensors: tensors that make no sense are not saved") {
  const Scratch folder;
  const auto refusal = [&](const StateDict& state) {
    return refusal_by([&] { write_safetensors(folder / "a", state); });
  };
  check_says(refusal({{"w", {2, 3}, {1}}}), "1 values do not make the shape [2,3]");
  check_says(refusal({{"w", {}, {1}}, {"w", {}, {2}}}), "a name of its own");
  CHECK_FALSE(std::filesystem::exists(folder / "a"));
}

TEST_CASE("safetensors: a file cut anywhere says so, and no changed bit passes as other content") {
  const Scratch folder;
  const StateDict state{{"w", {2}, {1, 2}}, {"b", {1}, {3}}};
  const Metadata metadata{{"step", "12"}};
  write_safetensors(folder / "a", state, metadata);
  const std::string whole = content_of(folder / "a");
  for (std::size_t length = 2; length < whole.size(); ++length) {
    check_says(safetensors_refusal(whole.substr(0, length)), "incomplete download");
  }
  Random random(RandomKey(2));
  for (std::size_t at = 0; at < whole.size(); ++at) {
    std::string changed = whole;
    changed[at] = static_cast<char>(changed[at] ^ (1 << random.integer(0, 7)));
    Weights weights;
    if (refusal_by([&] { weights = read_safetensors(file_of(folder, changed)); }) == "accepted") {
      CHECK(same_tensors(weights.state, state));  // Only the checksum's own name was hit.
      CHECK(weights.metadata.at("step") == "12");
    }
  }
}

TEST_CASE("safetensors: a damaged header is refused before anything is allocated for it") {
  const std::string four = stored<float>({1});
  check_says(safetensors_refusal(safetensors_of("{\"a\":")), "not valid JSON");
  check_says(safetensors_refusal(safetensors_of("{\"a\":1}")), "a has no dtype");
  check_says(safetensors_refusal(one_tensor("F8_E4M3", "[4]", four)), "F8_E4M3");
  check_says(safetensors_refusal(one_tensor("F32", "[-1]", four)), "has the shape [-1]");
  check_says(safetensors_refusal(one_tensor("F32", "[2]", four)), "does not fit its offsets");
  check_says(safetensors_refusal(one_tensor("F32", "[4294967296,4294967296]", "")), "does not fit");
  check_says(safetensors_refusal(one_tensor("F32", "[1]", four) + "x"), "1 bytes follow");
  check_says(safetensors_refusal(safetensors_of("{\"a\":" + std::string(600, '['))),
             "nested 601 deep; the limit is 512");
  check_says(safetensors_refusal(stored<std::uint64_t>({200'000'000}) + "{}"),
             "200000000 bytes; the limit is 100000000");
  const std::string entry = R"({"dtype":"F32","shape":[1],"data_offsets":[0,4]})";
  check_says(safetensors_refusal(safetensors_of("{\"a\":" + entry + ",\"b\":" + entry + "}", four)),
             "b starts at byte 0, not 4");
}

TEST_CASE("a file that holds no weights is refused, saying what it is") {
  check_says(safetensors_refusal(""), "is empty");
  check_says(safetensors_refusal("\xEF\xBB\xBF\r\n<!DOCTYPE html><html>"), "is a web page");
  check_says(safetensors_refusal("version https://git-lfs.github.com/spec/v1\noid sha256:0\n"),
             "is a Git LFS pointer");
  check_says(safetensors_refusal("Entry not found"), "a server's error message");
  check_says(safetensors_refusal(R"({"error":"Invalid username"})"), "a server's error message");
  check_says(safetensors_refusal("\x1F\x8B\x08"), "gzip");
  check_says(safetensors_refusal(std::string(1000, '\0')), "only zeros");
  check_says(safetensors_refusal("\x80\x04" + std::string(40, 'N')), "a Python pickle");
  check_says(safetensors_refusal("\x89PNG\x1A" + std::string(40, '\0')), "neither");
  const Scratch folder;
  check_says(refusal_by([&] { read_safetensors(folder / "a"); }), "No such file");
  check_says(refusal_by([&] { read_safetensors(folder.path()); }), "is a folder");
}

}  // namespace
}  // namespace encoding::testing
