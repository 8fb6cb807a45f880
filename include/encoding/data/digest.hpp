#pragma once

#include <sys/stat.h>

#include <chrono>
#include <ios>
#include <string>

#include "encoding/core/error.hpp"
#include "encoding/core/random.hpp"

namespace encoding::detail {

/// A 64-bit hash of numbers and texts.
class Digest {
 public:
  template <class... Parts>
  Digest& add(const Parts&... parts) {
    ((key_ = key_.fork(parts)), ...);
    return *this;
  }

  /// Adds a file's name, size and times.
  Digest& add_file(const std::string& path) {
    struct stat status{};
    ::stat(path.c_str(), &status);
    const auto nanoseconds = [](timespec time) {
      return time.tv_sec * 1'000'000'000UL + time.tv_nsec;
    };
    // Within one tick of the file system's clock, a second write would leave the times as they are.
    const auto age = std::chrono::system_clock::now().time_since_epoch() -
                     std::chrono::nanoseconds(nanoseconds(status.st_ctim));
    settled_ = settled_ && std::chrono::abs(age) > std::chrono::milliseconds(20);
    return add(path, status.st_size, static_cast<Index>(nanoseconds(status.st_mtim)),
               static_cast<Index>(nanoseconds(status.st_ctim)));
  }

  [[nodiscard]] Index value() const { return static_cast<Index>(key_.bits(0)); }
  [[nodiscard]] std::string hex() const { return text(std::hex, key_.bits(0)); }
  /// Whether the files are old enough that any later write will change their times, so that a cache
  /// may trust this hash.
  [[nodiscard]] bool settled() const { return settled_; }

 private:
  RandomKey key_;
  bool settled_ = true;
};

}  // namespace encoding::detail
