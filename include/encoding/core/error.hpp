#pragma once

#include <initializer_list>
#include <sstream>
#include <stdexcept>
#include <string>

#include "encoding/core/portable.hpp"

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

/// Refers to anything that a stream prints, so that all messages share the code that joins them.
class TextPart {
 public:
  template <class T>
  explicit TextPart(const T& value)
      : value_(&value), print_([](std::ostream& stream, const void* self) {
          stream << *static_cast<const T*>(self);
        }) {}
  explicit TextPart(const char* letters)
      : value_(letters), print_([](std::ostream& stream, const void* self) {
          stream << static_cast<const char*>(self);
        }) {}
  /// A manipulator, such as std::hex.
  template <class Stream>
  explicit TextPart(Stream& (&manipulator)(Stream&))
      : value_(reinterpret_cast<const void*>(&manipulator)),
        print_([](std::ostream& stream, const void* self) {
          reinterpret_cast<Stream& (*)(Stream&)>(const_cast<void*>(self))(stream);
        }) {}

  void print(std::ostream& stream) const { print_(stream, value_); }

 private:
  const void* value_;
  void (*print_)(std::ostream&, const void*);
};

ENCODING_OUT_OF_LINE inline std::string join_text_parts(std::initializer_list<TextPart> parts) {
  std::ostringstream stream;
  for (const TextPart& part : parts) part.print(stream);
  return stream.str();
}

[[noreturn]] ENCODING_COLD inline void refuse_with(std::initializer_list<TextPart> parts) {
  throw InputError(join_text_parts(parts));
}

/// The parts as a stream prints them, joined.
template <class... Parts>
std::string text(const Parts&... parts) {
  return join_text_parts({TextPart(parts)...});
}

template <class... Parts>
[[noreturn]] ENCODING_COLD void refuse(const Parts&... parts) {
  refuse_with({TextPart(parts)...});
}

/// Throws an InputError made of the parts, unless the condition holds.
template <class... Parts>
void require(bool condition, const Parts&... parts) {
  if (!condition) refuse(parts...);
}

}  // namespace detail
}  // namespace encoding
