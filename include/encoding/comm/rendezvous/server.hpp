#pragma once

// Machine 0's side of the rendezvous.

#include <algorithm>
#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <list>
#include <optional>
#include <set>
#include <string>
#include <utility>

#include "encoding/comm/rendezvous/protocol.hpp"
#include "encoding/comm/rendezvous/socket.hpp"

namespace encoding::detail::rendezvous {

/// Listens at the address in the URL if that is one of this machine's, and else on all interfaces.
/// A name is not looked up, since Debian resolves a machine's own to 127.0.1.1.
inline Socket listen_at(const Endpoint& endpoint) {
  const std::string given = endpoint.host == "localhost" ? "127.0.0.1" : endpoint.host;
  for (const std::string& host : {given, std::string("::")}) {
    for (const SocketAddress& address : look_up(host, endpoint.port, AI_NUMERICHOST).addresses) {
      Socket socket = Socket::listen(address);
      if (socket.error() != EADDRNOTAVAIL && socket.error() != EAFNOSUPPORT) return socket;
    }
  }
  return Socket::listen(look_up("0.0.0.0", endpoint.port, AI_NUMERICHOST).addresses.at(0));
}

/// Keeps the list of the machines that have come, and compares each with machine 0.
class Server {
 public:
  Server(Socket listener, Greeting own) : listener_(std::move(listener)), own_(std::move(own)) {}

  /// Takes new connections and reads their greetings. A machine that leaves may come again.
  void advance() {
    for (Peer& peer : peers_) read(peer);
    // Reading comes first, so that a machine which was started again is not taken for a second one.
    for (std::size_t taken = 0; taken < most_strangers; ++taken) {
      std::optional<Socket> socket = listener_.accept();
      if (!socket) break;
      peers_.push_back({std::move(*socket)});
    }
    drop_strangers();
    std::erase_if(peers_, [](const Peer& peer) { return !peer.socket.is_open(); });
    const std::string absent = missing();
    if (!refusal_.empty()) {
      tell_all("refuse " + refusal_);
    } else if (!absent.empty()) {
      tell_all("wait " + absent);
    }
  }

  /// Why the machines do not fit together; empty while they do.
  [[nodiscard]] const std::string& refusal() const { return refusal_; }
  /// Whether as many have come as the job has machines, whatever numbers they gave.
  [[nodiscard]] bool has_heard_all() const {
    return std::cmp_greater_equal(heard_.size() + 1, own_.machines);
  }

  /// As in "machines 1, 3"; empty when all are here.
  [[nodiscard]] std::string missing() const {
    constexpr int most_named = 8;
    std::set<int> present;
    for (const Peer& peer : peers_) {
      if (peer.greeting) present.insert(peer.greeting->machine);
    }
    std::string names;
    int count = 0;
    for (int machine = 1; machine < own_.machines; ++machine) {
      if (present.contains(machine) || ++count > most_named) continue;
      names += text(count == 1 ? " " : ", ", machine);
    }
    if (count > most_named) names += text(" and ", count - most_named, " more");
    return count == 0 ? "" : (count == 1 ? "machine" : "machines") + names;
  }

  /// Sends the line to each machine whose last line was another.
  void tell_all(const std::string& line) {
    for (Peer& peer : peers_) {
      if (peer.greeting && std::exchange(peer.told, line) != line) peer.socket.send_line(line);
    }
  }

 private:
  struct Peer {
    Socket socket;
    std::optional<Greeting> greeting{};
    std::string told{};
  };

  /// Connections that say nothing, such as a port scanner's, must not use up the descriptors.
  static constexpr std::size_t most_strangers = 128;

  void read(Peer& peer) {
    while (const std::optional<std::string> line = peer.socket.receive_line()) {
      const std::optional<Greeting> greeting = Greeting::of(*line);
      if (!greeting || peer.greeting) return peer.socket.close(EPROTO);
      if (greeting->process != own_.process) {
        heard_.insert(greeting->process);
        if (refusal_.empty()) refusal_ = mismatch(*greeting);
      }
      peer.greeting = greeting;
    }
  }

  [[nodiscard]] std::string mismatch(const Greeting& other) const {
    if (other.machines != own_.machines) {
      return text("`Machines::count` is ", own_.machines, " on ", own_.name(), " and ",
                  other.machines, " on ", other.name(), "; give all the same");
    }
    const auto twice = [&](const Greeting& first) {
      return text("two processes have `Machines::rank` ", other.machine, ", on ", first.host,
                  " and on ", other.host, "; number the machines from 0 to ", own_.machines - 1);
    };
    if (other.machine == 0) return twice(own_);
    for (const Peer& peer : peers_) {
      if (peer.greeting && peer.socket.is_open() && peer.greeting->machine == other.machine) {
        return twice(*peer.greeting);
      }
    }
    if (other.gpus == own_.gpus) return "";
    return text("the machines differ in their number of GPUs: ", own_.name(), " uses ", own_.gpus,
                ", and ", other.name(), " uses ", other.gpus,
                "; give all `ranks = ", std::min(own_.gpus, other.gpus), "`");
  }

  void drop_strangers() {
    auto strangers = std::ranges::count_if(peers_, [](const Peer& peer) { return !peer.greeting; });
    for (Peer& peer : peers_) {
      if (peer.greeting || std::cmp_less_equal(strangers, most_strangers)) continue;
      peer.socket.close(ETIMEDOUT);
      --strangers;
    }
  }

  Socket listener_;
  Greeting own_;
  std::list<Peer> peers_;          // the oldest first
  std::set<std::uint64_t> heard_;  // the other processes that have greeted
  std::string refusal_;
};

}  // namespace encoding::detail::rendezvous
