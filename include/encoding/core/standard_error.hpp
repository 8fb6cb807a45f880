#pragma once

#include <pthread.h>

#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <ctime>
#include <string>
#include <string_view>

#include "encoding/core/words.hpp"

namespace encoding::detail {

/// Messages name an option by its C++ field, in backticks. A program whose users know the options
/// by other names, such as flags, puts a function here that rewrites them. Like standard error, it
/// belongs to the process.
inline std::atomic<std::string (*)(std::string_view)> option_speller = nullptr;

/// A message in the words of the program's users.
inline std::string with_spelled_options(std::string_view message) {
  const auto spell = option_speller.load();
  return spell != nullptr ? spell(message) : std::string(message);
}

/// Prints a line on standard error, with no control character that a name in it may have. If that
/// is closed, or is a pipe that nobody reads, the line is lost and the program goes on.
inline void print_error_line(std::string_view line) {
  const std::string shown = terminal_text(with_spelled_options(line)) + '\n';
  sigset_t broken_pipe;
  sigset_t before;
  ::sigemptyset(&broken_pipe);
  ::sigaddset(&broken_pipe, SIGPIPE);
  ::pthread_sigmask(SIG_BLOCK, &broken_pipe, &before);
  if (std::fputs(shown.c_str(), stderr) < 0 || std::fflush(stderr) != 0) {
    const timespec at_once{};
    if (errno == EPIPE) ::sigtimedwait(&broken_pipe, nullptr, &at_once);  // takes the signal away
  }
  ::pthread_sigmask(SIG_SETMASK, &before, nullptr);
}

}  // namespace encoding::detail
