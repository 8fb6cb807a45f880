#pragma once

#include <sstream>
#include <stdexcept>
#include <string>

namespace encoding {

/// The base of all that the library throws. Programs exit with 1.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// A wrong call or a bad file, which the user can mend. Programs exit with 2.
class InputError : public Error {
 public:
  using Error::Error;
};

/// An allocation that the device, or the allocator's cap, refused.
class OutOfMemory : public Error {
 public:
  using Error::Error;
};

namespace detail {

/// The parts as a stream prints them, joined.
template <class... Parts>
std::string text(const Parts&... parts) {
  std::ostringstream stream;
  (stream << ... << parts);
  return stream.str();
}

template <class... Parts>
[[noreturn]] __attribute__((noinline, cold)) void refuse(const Parts&... parts) {
  throw InputError(text(parts...));
}

/// Throws an InputError made of the parts, unless the condition holds.
template <class... Parts>
void require(bool condition, const Parts&... parts) {
  if (!condition) refuse(parts...);
}

}  // namespace detail
}  // namespace encoding
