#pragma once

#include <pthread.h>

#include <cerrno>
#include <csignal>
#include <cstdio>
#include <ctime>
#include <string>
#include <string_view>

#include "encoding/core/words.hpp"

namespace encoding::detail {

/// Prints a line on standard error, with no control character that a name in it may have. If that
/// is closed, or is a pipe that nobody reads, the line is lost and the program goes on.
inline void print_error_line(std::string_view line) {
  const std::string shown = terminal_text(line) + '\n';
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
