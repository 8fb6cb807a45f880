// Ranks on several machines, with emulated GPUs.

#include <doctest/doctest.h>

#include <string>
#include <vector>

#include "cuda/small_network.hpp"

namespace encoding::testing {
namespace {

TEST_CASE("ranks that met at an address can talk on the host and on their GPUs") {
  std::vector<std::vector<std::string>> names(2);
  std::vector<float> sums(2);
  run_ranks(2, {.url = "tcp://emulated:23456"}, [&](CommunicatorRef host, int device) {
    names.at(device) = gather(host, std::string_view(device == 0 ? "first" : "second"));
    float value = 1;
    host.all_reduce({&value, 1});
    TestContext context({.device = device});
    NcclRank world(context.backend(), host);
    const Tensor sum = context.upload(Shape{}, std::span(&value, 1));
    world.all_reduce({sum.mutable_data(), 1});
    sums.at(device) = context.download(sum)[0];
  });
  CHECK(names == std::vector(2, std::vector<std::string>{"first", "second"}));
  CHECK(sums == std::vector{4.0F, 4.0F});
}

TEST_CASE("a wrong address or machine number is refused") {
  const auto nothing = [](CommunicatorRef, int) {};
  for (const char* url : {"", "env://", "tcp://host", "tcp://:80", "tcp://host:0", "host:99999",
                          "file:///shared:1", "tcp://host:8o"}) {
    CAPTURE(url);
    CHECK_THROWS_WITH_AS(run_ranks(1, {.url = url}, nothing), doctest::Contains("tcp://HOST:PORT"),
                         InputError);
  }
  CHECK(detail::gpu::address_of("tcp://[fd00::1]:80") == "[fd00::1]:80");
  CHECK_THROWS_WITH_AS(run_ranks(1, {2, 2, "tcp://emulated:1"}, nothing),
                       doctest::Contains("from 0 to 1"), InputError);
}

}  // namespace
}  // namespace encoding::testing
