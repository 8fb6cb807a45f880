// Ranks on several machines, with emulated GPUs.

#include <doctest/doctest.h>

#include <future>
#include <span>
#include <string>
#include <vector>

#include "comm/free_port.hpp"
#include "cuda/small_network.hpp"

namespace encoding::testing {
namespace {

TEST_CASE("ranks that met at an address can talk on the host and on their GPUs") {
  std::vector<std::vector<std::string>> names(2);
  std::vector<float> sums(2);
  run_ranks(2, {.url = "tcp://127.0.0.1:23456"}, [&](CommunicatorRef host, int device) {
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

TEST_CASE("two machines join their GPUs by the id that machine 0 made") {
  const std::string url = free_loopback_url();
  // The emulated machines share their GPUs, so each takes another.
  const auto machine = [&](int rank) {
    const ncclUniqueId id = detail::gpu::share_group_id(1, {2, rank, url}, {});
    detail::gpu::NcclHostRank host(rank, id, rank, 2, {});
    return gather(host, 10 + rank);
  };
  auto second = std::async(std::launch::async, machine, 1);
  CHECK(machine(0) == std::vector{10, 11});
  CHECK(second.get() == std::vector{10, 11});
}

TEST_CASE("machines with unequal GPUs are refused before any rank starts") {
  const std::string url = free_loopback_url();
  const auto machine = [&](int rank) {
    run_ranks(1 + rank, {2, rank, url}, [](CommunicatorRef, int) { throw Error("started"); });
  };
  auto second = std::async(std::launch::async, machine, 1);
  CHECK_THROWS_WITH_AS(machine(0), doctest::Contains("number of GPUs"), InputError);
  CHECK_THROWS_WITH_AS(second.get(), doctest::Contains("number of GPUs"), InputError);
}

TEST_CASE("a collective of the host starts only after those of the GPU have ended") {
  std::vector<std::vector<float>> seen(2);
  run_ranks(2, {.url = "tcp://127.0.0.1:23456"}, [&](CommunicatorRef host, int device) {
    TestContext context({.device = device});
    NcclRank world(context.backend(), host);
    float one = 1;
    const Tensor sum = context.upload(Shape{}, std::span(&one, 1));
    const auto copied = detail::gpu::make_pinned(sizeof(float));
    const auto queue_a_sum = [&] {
      world.all_reduce({sum.mutable_data(), 1});
      detail::gpu::copy(copied.get(), sum.data(), sizeof(float), cudaMemcpyDeviceToHost,
                        context.backend().stream());
    };
    const auto note_the_copy = [&] {
      seen.at(device).push_back(*static_cast<float*>(copied.get()));
    };
    gather(host, device);  // The first one allocates, which also waits for the GPU.
    queue_a_sum();
    gather(host, device);
    note_the_copy();
    queue_a_sum();
    host.all_reduce({&one, 1});
    note_the_copy();
  });
  CHECK(seen == std::vector(2, std::vector{2.0F, 4.0F}));
}

TEST_CASE("a wrong address or machine number is refused") {
  const auto nothing = [](CommunicatorRef, int) {};
  for (const char* url : {"", "env://", "tcp://host", "tcp://:80", "tcp://host:0", "host:99999",
                          "file:///shared:1", "tcp://host:8o"}) {
    CAPTURE(url);
    CHECK_THROWS_WITH_AS(run_ranks(1, {.url = url}, nothing), doctest::Contains("tcp://HOST:PORT"),
                         InputError);
  }
  CHECK_THROWS_WITH_AS(run_ranks(1, {2, 2, "tcp://127.0.0.1:1"}, nothing),
                       doctest::Contains("from 0 to 1"), InputError);
}

}  // namespace
}  // namespace encoding::testing
