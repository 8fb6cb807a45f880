#pragma once

#include <arpa/inet.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <deque>
#include <map>
#include <mutex>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "encoding/io/hub.hpp"
#include "io/weights_support.hpp"

namespace encoding::testing {

/// A server on a loopback address that gives a fixed answer for each path, and 404 otherwise.
class MockHub {
 public:
  explicit MockHub(std::map<std::string, std::string> answers, const char* host = "127.0.0.1")
      : answers_(std::move(answers)), socket_(::socket(AF_INET, SOCK_STREAM, 0)) {
    ::setenv("no_proxy", "127.0.0.1,127.0.0.2", 1);
    sockaddr_in address{.sin_family = AF_INET, .sin_addr = {::inet_addr(host)}};
    socklen_t length = sizeof address;
    auto* generic = reinterpret_cast<sockaddr*>(&address);
    REQUIRE((::bind(socket_, generic, length) == 0 && ::listen(socket_, 4) == 0 &&
             ::getsockname(socket_, generic, &length) == 0));
    options = {.endpoint = detail::text("http://", host, ':', ntohs(address.sin_port), '/'),
               .cache = cache.path(),
               .token = "",
               .offline = false,
               .notice = [this](const std::string& words) { notices += words + '\n'; },
               .retry_pause = 0};
    server_ = std::thread([this] { serve(); });
  }
  ~MockHub() {
    ::shutdown(socket_, SHUT_RDWR);
    server_.join();
    ::close(socket_);
  }

  static std::string answer(int status, const std::string& body, const std::string& headers = "") {
    return detail::text("HTTP/1.1 ", status,
                        " X\r\nConnection: close\r\nContent-Length: ", body.size(), "\r\n", headers,
                        "\r\n", body);
  }

  void set(const std::string& path, const std::string& reply) {
    const std::lock_guard lock(mutex_);
    answers_[path] = reply;
  }
  /// Answers to "METHOD PATH" that come once each, before the fixed one.
  void first(const std::string& request, std::deque<std::string> replies) {
    const std::lock_guard lock(mutex_);
    early_[request] = std::move(replies);
  }

  /// How many requests so far had this text in their first line or their header.
  [[nodiscard]] Index requests(const std::string& part = "") const {
    const std::lock_guard lock(mutex_);
    return std::ranges::count_if(
        log_, [&](const std::string& request) { return request.find(part) != std::string::npos; });
  }

  Scratch cache;
  HubOptions options;
  std::string notices;

 private:
  std::string reply_to(const std::string& request) {
    const std::lock_guard lock(mutex_);
    log_.push_back(request);
    const std::string line = request.substr(0, request.find(" HTTP/"));
    std::string reply = answer(404, "Not found");
    if (std::deque<std::string>& early = early_[line]; !early.empty()) {
      reply = early.front();
      early.pop_front();
    } else if (const auto found = answers_.find(line.substr(line.find(' ') + 1));
               found != answers_.end()) {
      reply = found->second;
    }
    return line.starts_with("HEAD") ? reply.substr(0, reply.find("\r\n\r\n") + 4) : reply;
  }

  void serve() {
    for (int client = 0; (client = ::accept(socket_, nullptr, nullptr)) >= 0; ::close(client)) {
      std::string request;
      for (char letter = 0; !request.ends_with("\r\n\r\n") && ::read(client, &letter, 1) == 1;) {
        request += letter;
      }
      const std::string reply = reply_to(request);
      ::send(client, reply.data(), reply.size(), MSG_NOSIGNAL);
    }
  }

  mutable std::mutex mutex_;
  std::map<std::string, std::string> answers_;
  std::map<std::string, std::deque<std::string>> early_;
  std::vector<std::string> log_;
  int socket_;
  std::thread server_;
};

}  // namespace encoding::testing
