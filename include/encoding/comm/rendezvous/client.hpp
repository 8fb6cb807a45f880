#pragma once

// The side of the rendezvous that calls machine 0.

#include <cerrno>
#include <chrono>
#include <cstddef>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "encoding/comm/rendezvous/protocol.hpp"
#include "encoding/comm/rendezvous/socket.hpp"

namespace encoding::detail::rendezvous {

/// Tries each address of machine 0 in turn, again and again: that machine may start later, and a
/// scheduler may register its name only then.
class Client {
 public:
  Client(Endpoint endpoint, const Greeting& own)
      : endpoint_(std::move(endpoint)), greeting_(own.line()) {}

  /// What machine 0 hands over, once it has. Throws if that machine refuses or gives up.
  std::optional<std::string> advance() {
    if (!socket_) connect();
    if (!socket_) return std::nullopt;
    if (!greeted_) greet();
    while (const auto line = greeted_ ? socket_->receive_line() : std::nullopt) {
      if (std::optional<std::string> handed = understand(*line)) return handed;
    }
    if (!socket_->is_open()) {
      note_obstacle(peer_ + ": " + socket_->why_closed());
      socket_.reset();
    }
    return std::nullopt;
  }

  /// Whom this machine waits for, and what stands in the way.
  [[nodiscard]] std::string missing() const {
    if (!others_.empty()) return others_ + " at " + endpoint_.name();
    return text("machine 0 at ", endpoint_.name(), " (", obstacle_, ")");
  }

 private:
  using Clock = std::chrono::steady_clock;

  void connect() {
    if (untried_.empty()) {
      if (Clock::now() < started_ + std::chrono::milliseconds(250)) return;
      Lookup found = look_up(endpoint_.host, endpoint_.port);
      started_ = Clock::now();
      untried_ = std::move(found.addresses);
      if (untried_.empty()) return note_obstacle(found.why_none);
    }
    socket_ = Socket::connect(untried_.front());
    peer_ = untried_.front().digits();
    untried_.erase(untried_.begin());
    started_ = Clock::now();
    greeted_ = false;
  }

  void greet() {
    if (socket_->is_connected()) {
      socket_->send_line(greeting_);
      greeted_ = true;
    } else if (Clock::now() > started_ + std::chrono::seconds(5)) {
      socket_->close(ETIMEDOUT);  // The system would try for minutes, and other addresses wait.
    }
  }

  /// Of several addresses only the last is named, or the message would change with each try.
  void note_obstacle(const std::string& obstacle) {
    others_.clear();
    if (untried_.empty()) obstacle_ = obstacle;
  }

  std::optional<std::string> understand(const std::string& line) {
    // While nothing listens at a port of this machine, TCP may connect a socket to itself.
    if (line == greeting_) {
      socket_->close(ECONNREFUSED);
      return std::nullopt;
    }
    const std::size_t space = line.find(' ');
    const std::string word = line.substr(0, space);
    const std::string rest = line.substr(space + 1);
    if (word == "refuse") throw InputError(rest);
    if (word == "fail") throw Error(rest);
    if (word == "wait") {
      others_ = rest;
      return std::nullopt;
    }
    std::optional<std::string> handed = word == "go" ? from_hex(rest) : std::nullopt;
    require(handed.has_value(), "another program answers at ", endpoint_.name(),
            "; give all machines a `Machines::url` with a free port of machine 0");
    return handed;
  }

  Endpoint endpoint_;
  std::string greeting_;
  std::vector<SocketAddress> untried_;
  std::optional<Socket> socket_;
  std::string peer_;           // the address of `socket_`
  Clock::time_point started_;  // of the latest try
  bool greeted_ = false;
  std::string others_;  // those that machine 0 says it waits for
  std::string obstacle_ = "no answer";
};

}  // namespace encoding::detail::rendezvous
