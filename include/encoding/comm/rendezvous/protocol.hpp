#pragma once

// What machines say at their rendezvous. Each sends machine 0 one `Greeting`. Machine 0 answers
// with lines that begin with a word:
//
//     wait TEXT      these machines are still missing
//     go HEX         all have come, and this is what they were to be given
//     refuse TEXT    the machines do not fit together
//     fail TEXT      machine 0 has given up

#include <charconv>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <sstream>
#include <string>
#include <string_view>

#include "encoding/core/error.hpp"

namespace encoding::detail::rendezvous {

/// Where machine 0 listens.
struct Endpoint {
  std::string host{};
  std::string port{};

  /// Reads tcp://HOST:PORT, where the scheme may be left out, and an IPv6 host is in brackets.
  static Endpoint of(std::string_view url) {
    constexpr std::string_view scheme = "tcp://";
    const std::string_view address = url.substr(url.starts_with(scheme) ? scheme.size() : 0);
    const std::size_t colon = address.rfind(':');
    std::string_view host = address.substr(0, colon);
    if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
    const std::string port(address.substr(colon + 1));
    const bool has_port = colon != std::string_view::npos && !port.empty() && port.size() <= 5 &&
                          port.find_first_not_of("0123456789") == std::string::npos;
    require(has_port && !host.empty() && host.find('/') == std::string_view::npos &&
                std::stoi(port) > 0 && std::stoi(port) < 65536,
            "`Machines::url` is '", url,
            "'; write it as tcp://HOST:PORT, with the host of machine 0");
    return {std::string(host), port};
  }
  [[nodiscard]] std::string name() const {
    return (host.find(':') == std::string::npos ? host : '[' + host + ']') + ':' + port;
  }
};

/// How a machine was started.
struct Greeting {
  int machines = 1;
  int machine = 0;
  int gpus = 1;
  std::uint64_t process = 0;  ///< A random number, by which machine 0 knows its own greeting.
  std::string host{};

  static constexpr std::string_view first_word = "encoding-rendezvous-1";

  [[nodiscard]] std::string line() const {
    // A stream would follow the program's locale, which may group digits.
    using std::to_string;
    return std::string(first_word) + ' ' + to_string(machines) + ' ' + to_string(machine) + ' ' +
           to_string(gpus) + ' ' + to_string(process) + ' ' + host;
  }
  /// None for a line from any other program.
  static std::optional<Greeting> of(const std::string& line) {
    std::istringstream words(line);
    std::string word;
    Greeting read;
    words >> word >> read.machines >> read.machine >> read.gpus >> read.process;
    if (!words || word != first_word || read.machine < 0 || read.machine >= read.machines) {
      return std::nullopt;
    }
    words >> read.host;
    return read;
  }
  [[nodiscard]] std::string name() const { return text("machine ", machine, " (", host, ")"); }
};

inline std::string to_hex(std::string_view bytes) {
  constexpr std::string_view digits = "0123456789abcdef";
  std::string hex;
  for (const unsigned char byte : bytes) hex += {digits[byte / 16], digits[byte % 16]};
  return hex;
}

inline std::optional<std::string> from_hex(std::string_view hex) {
  if (hex.size() % 2 != 0) return std::nullopt;
  std::string bytes;
  for (std::size_t i = 0; i < hex.size(); i += 2) {
    unsigned char byte = 0;
    const char* const end = hex.data() + i + 2;
    if (std::from_chars(&hex[i], end, byte, 16).ptr != end) return std::nullopt;
    bytes += static_cast<char>(byte);
  }
  return bytes;
}

}  // namespace encoding::detail::rendezvous
