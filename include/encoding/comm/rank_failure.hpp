#pragma once

#include <chrono>
#include <exception>
#include <new>
#include <span>
#include <stdexcept>
#include <string>

#include "encoding/core/error.hpp"
#include "encoding/core/standard_error.hpp"

namespace encoding {

/// How long ranks wait for one another.
struct RankOptions {
  /// A rank that keeps the others waiting this long fails the run.
  std::chrono::duration<double> timeout = std::chrono::minutes(30);
  /// After a failure, ranks stop at their next collective. One that does not get there in this
  /// time cannot be stopped in any other way, so the error is printed and the process ends.
  std::chrono::duration<double> grace = std::chrono::seconds(15);
};

namespace detail {

/// A wait for other ranks took too long, and the communicator cannot tell for which.
class WaitedTooLong : public Error {
 public:
  using Error::Error;
};

/// An error, reduced to what can be printed or sent to another process.
struct Failure {
  enum class Kind : char { error = 'e', input = 'i', memory = 'm' };
  Kind kind = Kind::error;
  std::string message;

  static Failure of(const std::exception_ptr& thrown) {
    try {
      std::rethrow_exception(thrown);
    } catch (const InputError& error) {
      return {Kind::input, error.what()};
    } catch (const OutOfMemory& error) {
      return {Kind::memory, error.what()};
    } catch (const std::bad_alloc&) {
      return {Kind::memory, "out of memory: the system refused to give this process more"};
    } catch (const std::exception& error) {
      return {Kind::error, error.what()};
    } catch (...) {
      return {Kind::error, "an exception of unknown type"};
    }
  }

  [[noreturn]] void raise() const {
    if (kind == Kind::input) throw InputError(message);
    if (kind == Kind::memory) throw OutOfMemory(message);
    throw Error(message);
  }

  /// Prints the error as a process's last words, and returns its exit code.
  [[nodiscard]] int print() const {
    print_error_line("error: " + message);
    return kind == Kind::input ? 2 : 1;
  }

  friend bool operator==(const Failure&, const Failure&) = default;
};

inline std::string said_by(std::size_t rank, const std::string& message) {
  return text("rank ", rank, ": ", message);
}

/// Throws the exception again with another message. Its type stays, if that lets the message
/// change; any other is nested in an Error.
[[noreturn]] inline void rethrow_saying(const std::exception_ptr& thrown,
                                        const std::string& message) {
  try {
    std::rethrow_exception(thrown);
  } catch (std::runtime_error& error) {
    error = std::runtime_error(message);
    if (error.what() == message) throw;
    std::throw_with_nested(Error(message));
  } catch (std::logic_error& error) {
    error = std::logic_error(message);
    throw;
  } catch (const std::bad_alloc&) {
    std::throw_with_nested(OutOfMemory(message));
  } catch (...) {
    std::throw_with_nested(Error(message));
  }
}

inline std::string silence(std::span<const std::size_t> ranks, const RankOptions& options) {
  std::string names;
  for (const std::size_t rank : ranks) names += text(names.empty() ? "" : ", ", "rank ", rank);
  return text("no word from ", names, " for ", options.timeout.count(),
              " s; if that is only slowness, raise `timeout`");
}

/// The moment after the wait, which may be infinite.
inline std::chrono::steady_clock::time_point deadline(std::chrono::duration<double> wait) {
  constexpr std::chrono::duration<double> never = std::chrono::years(100);
  return std::chrono::steady_clock::now() +
         std::chrono::duration_cast<std::chrono::nanoseconds>(wait < never ? wait : never);
}

}  // namespace detail
}  // namespace encoding
