#pragma once

#include <unistd.h>

#include <chrono>
#include <cstddef>
#include <iostream>
#include <string>
#include <string_view>
#include <utility>

#include "encoding/core/portable.hpp"

namespace program {

/// Shows a pass over the data that takes a while: a bar on a terminal, and rare lines in a log.
class DataProgress {
 public:
  void operator()(std::string_view what, encoding::Index done, encoding::Index total) {
    using std::chrono::milliseconds;
    const auto now = std::chrono::steady_clock::now();
    if (what != what_) *this = {std::string(what), now};
    const bool terminal = ::isatty(STDERR_FILENO) != 0;
    const bool due = now - last_ > (terminal ? milliseconds(200) : milliseconds(10'000));
    if (done == total ? !shown_ : !due) return;
    last_ = now;
    shown_ = done != total;
    const auto filled = static_cast<std::size_t>(30 * done / total);
    const std::string bar = " [" + std::string(filled, '#') + std::string(30 - filled, ' ') + "] ";
    std::cerr << (terminal ? "\r" : "") << what << (terminal ? bar : " ") << done << '/' << total
              << (terminal && shown_ ? "" : "\n") << std::flush;
  }

  DataProgress() = default;

 private:
  DataProgress(std::string what, std::chrono::steady_clock::time_point start)
      : what_(std::move(what)), last_(start) {}

  std::string what_;
  std::chrono::steady_clock::time_point last_;
  bool shown_ = false;
};

}  // namespace program
