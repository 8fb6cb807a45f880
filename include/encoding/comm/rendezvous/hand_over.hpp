#pragma once

// The rendezvous of a job's machines over TCP. It checks that they fit together, and gives all of
// them a few bytes of machine 0's, such as NCCL's id. No other data passes through it.

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <cstdint>
#include <functional>
#include <optional>
#include <random>
#include <string>
#include <string_view>
#include <thread>
#include <utility>

#include "encoding/comm/rank_failure.hpp"
#include "encoding/comm/rendezvous/client.hpp"
#include "encoding/comm/rendezvous/server.hpp"

namespace encoding::detail::rendezvous {

/// One machine's part in the rendezvous.
struct Request {
  std::string url{};
  int machines = 1;
  int machine = 0;
  int gpus = 1;
  RankOptions options{};
  std::function<void(std::string_view)> say = print_error_line;
};

inline void pause_briefly() { std::this_thread::sleep_for(std::chrono::milliseconds(10)); }

/// Paces a machine's wait, says whom it waits for, and tells when its time is up.
class Wait {
 public:
  explicit Wait(const Request& request)
      : request_(&request), end_(deadline(request.options.timeout)) {}

  /// Sleeps a moment. Gives the error's text if the time-out has passed.
  [[nodiscard]] std::optional<std::string> for_machines(const std::string& missing) {
    const auto now = std::chrono::steady_clock::now();
    if (now >= end_) {
      return text("no word from ", missing, " for ", request_->options.timeout.count(),
                  " s; check `Machines::url` and the firewall, or raise `timeout`");
    }
    if (now >= next_word_ && missing != said_) {
      request_->say(text("machine ", request_->machine, " waits for ", missing));
      said_ = missing;
      next_word_ = deadline(between_words);
    }
    pause_briefly();
    return std::nullopt;
  }

 private:
  static constexpr std::chrono::seconds between_words{1};

  const Request* request_;
  std::chrono::steady_clock::time_point end_;
  std::chrono::steady_clock::time_point next_word_ = deadline(between_words);
  std::string said_;
};

/// Before machine 0 ends with an error, it stays this long to tell those that start with it.
inline std::chrono::steady_clock::time_point end_of_farewell(const RankOptions& options) {
  const std::chrono::duration<double> longest = std::chrono::seconds(5);
  return deadline(std::min({options.timeout, options.grace, longest}));
}

inline void lead(const Request& request, const Endpoint& endpoint, const Greeting& own,
                 std::string_view bytes) {
  // Machine 0 calls the address too. If another process answers, two have the number 0.
  Client client(endpoint, own);
  Socket listener = listen_at(endpoint);
  if (!listener.is_open()) {
    for (const auto end = end_of_farewell(request.options);
         listener.error() == EADDRINUSE && std::chrono::steady_clock::now() < end;
         pause_briefly()) {
      client.advance();
    }
    refuse("machine 0 cannot listen at port ", endpoint.port, ": ", listener.why_closed(),
           "; give all machines a `Machines::url` with another port");
  }
  Server server(std::move(listener), own);
  Wait wait(request);
  for (server.advance(); server.refusal().empty(); server.advance()) {
    if (server.missing().empty()) return server.tell_all("go " + to_hex(bytes));
    client.advance();
    if (const auto error = wait.for_machines(server.missing() + " at " + endpoint.name())) {
      server.tell_all("fail " + *error);
      throw Error(*error);
    }
  }
  for (const auto end = end_of_farewell(request.options);
       !server.has_heard_all() && std::chrono::steady_clock::now() < end; pause_briefly()) {
    server.advance();
  }
  throw InputError(server.refusal());
}

inline std::string follow(const Request& request, const Endpoint& endpoint, const Greeting& own) {
  Client client(endpoint, own);
  for (Wait wait(request);;) {
    if (std::optional<std::string> bytes = client.advance()) return std::move(*bytes);
    if (const auto error = wait.for_machines(client.missing())) throw Error(*error);
  }
}

/// Waits until all machines have called it, and returns machine 0's `bytes` on each. Throws
/// InputError on all if they do not fit together, and Error after the time-out.
inline std::string hand_over(const Request& request, std::string_view bytes) {
  const Endpoint endpoint = Endpoint::of(request.url);
  if (request.machines == 1) return std::string(bytes);
  std::random_device random;
  const Greeting own{request.machines, request.machine, request.gpus,
                     std::uniform_int_distribution<std::uint64_t>()(random), host_name()};
  if (request.machine != 0) return follow(request, endpoint, own);
  lead(request, endpoint, own, bytes);
  return std::string(bytes);
}

}  // namespace encoding::detail::rendezvous
