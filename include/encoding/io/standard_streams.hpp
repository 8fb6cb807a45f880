#pragma once

#include <fcntl.h>
#include <unistd.h>

#include <initializer_list>

namespace encoding::detail {

/// A program started with standard error closed would give that number to the next file that it
/// opens, and print its progress into that file. This fills the gaps with descriptors that cannot
/// be written to, so that printing still fails.
inline void reserve_standard_streams() {
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (::fcntl(stream, F_GETFD) < 0) ::open("/dev/null", O_RDONLY);
  }
}

}  // namespace encoding::detail
