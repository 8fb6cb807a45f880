#pragma once

// TCP connections that carry lines of text. Only the lookup of a name ever blocks.

#include <netdb.h>
#include <netinet/in.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstddef>
#include <cstring>
#include <optional>
#include <string>
#include <system_error>
#include <utility>
#include <vector>

namespace encoding::detail {

/// An IPv4 or IPv6 address with its port.
struct SocketAddress {
  sockaddr_storage storage{};
  socklen_t bytes = 0;

  [[nodiscard]] const sockaddr* get() const { return reinterpret_cast<const sockaddr*>(&storage); }
  /// As in 10.0.0.1.
  [[nodiscard]] std::string digits() const {
    std::array<char, NI_MAXHOST> host{};
    ::getnameinfo(get(), bytes, host.data(), host.size(), nullptr, 0, NI_NUMERICHOST);
    return host.data();
  }
};

struct Lookup {
  std::vector<SocketAddress> addresses{};
  std::string why_none{};
};

/// `flags` are those of getaddrinfo.
inline Lookup look_up(const std::string& host, const std::string& port, int flags = 0) {
  addrinfo hints{};
  hints.ai_flags = flags | AI_NUMERICSERV;
  hints.ai_socktype = SOCK_STREAM;
  addrinfo* first = nullptr;
  const int status = ::getaddrinfo(host.c_str(), port.c_str(), &hints, &first);
  if (status != 0) return {.why_none = ::gai_strerror(status)};
  Lookup found;
  for (const addrinfo* entry = first; entry != nullptr; entry = entry->ai_next) {
    SocketAddress& address = found.addresses.emplace_back();
    address.bytes = entry->ai_addrlen;
    std::memcpy(&address.storage, entry->ai_addr, entry->ai_addrlen);
  }
  ::freeaddrinfo(first);
  return found;
}

/// A socket that fails closes itself, and `why_closed` gives the reason.
class Socket {
 public:
  Socket(Socket&& other) noexcept { *this = std::move(other); }
  Socket& operator=(Socket&& other) noexcept {
    std::swap(descriptor_, other.descriptor_);
    std::swap(error_, other.error_);
    std::swap(received_, other.received_);
    return *this;
  }
  ~Socket() { close(0); }

  /// At the IPv6 address `::`, it takes IPv4 connections too.
  static Socket listen(const SocketAddress& address) {
    Socket socket = open(address);
    if (!socket.is_open()) return socket;
    const int on = 1;
    const int off = 0;
    // A job that is started again must not wait for the last one's connections to expire.
    ::setsockopt(socket.descriptor_, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
    if (address.storage.ss_family == AF_INET6) {
      ::setsockopt(socket.descriptor_, IPPROTO_IPV6, IPV6_V6ONLY, &off, sizeof off);
    }
    if (::bind(socket.descriptor_, address.get(), address.bytes) != 0 ||
        ::listen(socket.descriptor_, SOMAXCONN) != 0) {
      socket.close(errno);
    }
    return socket;
  }
  /// Starts to connect. `is_connected` tells when that is done.
  static Socket connect(const SocketAddress& address) {
    Socket socket = open(address);
    if (socket.is_open() && ::connect(socket.descriptor_, address.get(), address.bytes) != 0 &&
        errno != EINPROGRESS) {
      socket.close(errno);
    }
    return socket;
  }
  /// The next connection that waits at a listening socket.
  [[nodiscard]] std::optional<Socket> accept() const {
    Socket peer(::accept4(descriptor_, nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
    if (!peer.is_open()) return std::nullopt;
    return peer;
  }

  [[nodiscard]] bool is_open() const { return descriptor_ >= 0; }
  /// The errno that closed it; 0 if the other end did.
  [[nodiscard]] int error() const { return error_; }
  [[nodiscard]] std::string why_closed() const {
    return error_ == 0 ? "Connection closed" : std::generic_category().message(error_);
  }

  [[nodiscard]] bool is_connected() {
    pollfd writable{descriptor_, POLLOUT, 0};
    if (!is_open() || ::poll(&writable, 1, 0) <= 0) return false;
    int error = 0;
    socklen_t bytes = sizeof error;
    ::getsockopt(descriptor_, SOL_SOCKET, SO_ERROR, &error, &bytes);
    if (error != 0) close(error);
    return is_open();
  }

  /// Lines are short and few, so a full buffer means that the other end does not read.
  void send_line(std::string line) {
    line += '\n';
    const ssize_t sent = ::send(descriptor_, line.data(), line.size(), MSG_NOSIGNAL);
    if (std::cmp_not_equal(sent, line.size())) close(sent < 0 ? errno : ENOBUFS);
  }
  /// The next line, if all of it has come.
  std::optional<std::string> receive_line() {
    constexpr std::size_t longest_line = 4096;
    while (is_open() && received_.find('\n') == std::string::npos) {
      std::array<char, 512> bytes{};
      const ssize_t count = ::recv(descriptor_, bytes.data(), bytes.size(), 0);
      if (count < 0 && (errno == EAGAIN || errno == EINTR)) break;
      if (count <= 0 || received_.size() > longest_line) {
        close(count < 0 ? errno : count == 0 ? 0 : EMSGSIZE);
      } else {
        received_.append(bytes.data(), static_cast<std::size_t>(count));
      }
    }
    const std::size_t end = received_.find('\n');
    if (end == std::string::npos) return std::nullopt;
    std::string line = received_.substr(0, end);
    received_.erase(0, end + 1);
    return line;
  }

  void close(int error) {
    if (!is_open()) return;
    ::close(std::exchange(descriptor_, -1));
    error_ = error;
  }

 private:
  explicit Socket(int descriptor) : descriptor_(descriptor), error_(descriptor < 0 ? errno : 0) {}
  static Socket open(const SocketAddress& address) {
    return Socket(
        ::socket(address.storage.ss_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  }

  int descriptor_ = -1;
  int error_ = 0;
  std::string received_;
};

/// This machine's own name.
inline std::string host_name() {
  std::array<char, NI_MAXHOST> name{};
  ::gethostname(name.data(), name.size() - 1);
  return name.data();
}

}  // namespace encoding::detail
