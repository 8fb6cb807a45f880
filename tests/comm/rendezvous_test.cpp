// The machines are threads here, on loopback. subnets.sh gives them networks of their own.

#include <doctest/doctest.h>

#include <chrono>
#include <future>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "comm/free_port.hpp"
#include "encoding/comm/rendezvous/hand_over.hpp"

namespace encoding::testing {
namespace {

namespace rendezvous = detail::rendezvous;

/// Starts machines that meet at one address, and keeps what they say.
class LoopbackJob {
 public:
  const std::string url = free_loopback_url();
  const std::string id{"an\0 id\n\xFF", 8};

  std::future<std::string> start(int machines, int machine, int gpus = 4, double timeout = 60) {
    const auto say = [this](std::string_view line) {
      const std::scoped_lock lock(mutex_);
      said_ += std::string(line) + '\n';
    };
    const rendezvous::Request request{
        url, machines, machine, gpus, {.timeout = std::chrono::duration<double>(timeout)}, say};
    return std::async(std::launch::async, rendezvous::hand_over, request,
                      machine == 0 ? std::string_view(id) : "");
  }

  void wait_until_said(const std::string& words) {
    for (int tries = 0;; ++tries) {
      rendezvous::pause_briefly();
      const std::scoped_lock lock(mutex_);
      if (said_.find(words) != std::string::npos) return;
      REQUIRE_MESSAGE(tries < 3000, words, " is not in: ", said_);
    }
  }

  [[nodiscard]] detail::SocketAddress address() const {
    const auto endpoint = rendezvous::Endpoint::of(url);
    return detail::look_up(endpoint.host, endpoint.port).addresses.at(0);
  }
  /// A connection to machine 0 that is no machine.
  [[nodiscard]] detail::Socket stranger() const {
    for (;; rendezvous::pause_briefly()) {
      detail::Socket socket = detail::Socket::connect(address());
      while (socket.is_open()) {
        if (socket.is_connected()) return socket;
      }
    }
  }

 private:
  std::mutex mutex_;
  std::string said_;
};

void check_turned_away(std::future<std::string> machine, const char* words) {
  // A machine that was not told would wait for the time-out, and throw another type.
  CHECK_THROWS_WITH_AS(machine.get(), doctest::Contains(words), InputError);
}

TEST_CASE("machines get machine 0's bytes in any order of starting, and say whom they wait for") {
  LoopbackJob job;
  auto third = job.start(4, 2);
  job.wait_until_said("machine 2 waits for machine 0 at " + job.url.substr(6) +
                      " (127.0.0.1: Connection refused)");
  auto first = job.start(4, 0);
  job.wait_until_said("machine 0 waits for machines 1, 3 at");
  job.wait_until_said("machine 2 waits for machines 1, 3 at");
  auto second = job.start(4, 1);
  auto fourth = job.start(4, 3);
  for (auto* machine : {&first, &second, &third, &fourth}) CHECK(machine->get() == job.id);

  // The port is free again at once.
  first = job.start(2, 0);
  CHECK(job.start(2, 1).get() == job.id);
  CHECK(first.get() == job.id);
}

TEST_CASE("machines that do not fit together are all refused") {
  LoopbackJob job;
  auto first = job.start(3, 0);
  auto second = job.start(3, 1);
  job.wait_until_said("machine 1 waits for machine 2");
  const auto check_all = [&](std::future<std::string> third, const char* words) {
    for (auto* machine : {&third, &second, &first}) check_turned_away(std::move(*machine), words);
  };
  SUBCASE("GPUs") { check_all(job.start(3, 2, 3), "uses 3; give all `ranks = 3`"); }
  SUBCASE("count") { check_all(job.start(5, 4), "`Machines::count` is 3 on machine 0"); }
  SUBCASE("rank") { check_all(job.start(3, 1), "two processes have `Machines::rank` 1"); }
  SUBCASE("rank 0") { check_all(job.start(3, 0), "two processes have `Machines::rank` 0"); }
}

TEST_CASE("a machine that comes just after a refusal is told too") {
  LoopbackJob job;
  auto first = job.start(3, 0);
  check_turned_away(job.start(3, 1, 8), "number of GPUs");
  check_turned_away(job.start(3, 2), "number of GPUs");
  check_turned_away(std::move(first), "number of GPUs");
}

TEST_CASE("stray connections do not disturb the rendezvous") {
  LoopbackJob job;
  auto first = job.start(2, 0);
  static_cast<void>(job.stranger());
  std::vector<detail::Socket> strangers;
  for (const std::string& line : {std::string("GET / HTTP/1.1\r\n\r"), std::string(9000, 'x'),
                                  std::string("encoding-rendezvous-1 2 7 4 1 beyond"),
                                  std::string("encoding-rendezvous-1 2 one")}) {
    strangers.emplace_back(job.stranger()).send_line(line);
  }
  for (int silent = 0; silent < 200; ++silent) strangers.push_back(job.stranger());
  CHECK(job.start(2, 1).get() == job.id);
  CHECK(first.get() == job.id);
}

TEST_CASE("a machine that leaves is waited for again") {
  LoopbackJob job;
  auto first = job.start(3, 0);
  job.wait_until_said("machine 0 waits for machines 1, 2");
  CHECK_THROWS_WITH_AS(job.start(3, 1, 4, 1).get(), doctest::Contains("no word from machine 2"),
                       Error);
  auto third = job.start(3, 2);
  job.wait_until_said("machine 2 waits for machine 1");
  CHECK(job.start(3, 1).get() == job.id);
  CHECK(third.get() == job.id);
  CHECK(first.get() == job.id);
}

TEST_CASE("the time-out ends the rendezvous, and names the absent machines") {
  LoopbackJob job;
  CHECK_THROWS_WITH_AS(job.start(2, 1, 4, 0.1).get(), doctest::Contains("no word from machine 0"),
                       Error);
  auto second = job.start(12, 1);
  auto first = job.start(12, 0, 4, 2);
  for (auto* machine : {&first, &second}) {
    CHECK_THROWS_WITH_AS(machine->get(),
                         doctest::Contains("machines 2, 3, 4, 5, 6, 7, 8, 9 and 2 more"), Error);
  }
}

TEST_CASE("a port that another program holds is refused") {
  LoopbackJob job;
  const detail::Socket other = detail::Socket::listen(job.address());
  auto second = job.start(2, 1);
  std::optional<detail::Socket> caller;
  while (!(caller = other.accept())) rendezvous::pause_briefly();
  caller->send_line("SSH-2.0-OpenSSH_9.2");
  check_turned_away(std::move(second), "another program answers");
  check_turned_away(job.start(2, 0, 4, 0.1), "cannot listen at port");
}

TEST_CASE("an address may have an IPv6 host, or no scheme") {
  CHECK(rendezvous::Endpoint::of("tcp://[fd00::1]:80").host == "fd00::1");
  CHECK(rendezvous::Endpoint::of("tcp://[fd00::1]:80").name() == "[fd00::1]:80");
  CHECK(rendezvous::Endpoint::of("first:23456").name() == "first:23456");
}

}  // namespace
}  // namespace encoding::testing
