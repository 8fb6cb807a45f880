#pragma once

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <iomanip>
#include <string>
#include <string_view>
#include <utility>

#include "encoding/core/error.hpp"
#include "encoding/core/portable.hpp"
#include "encoding/core/words.hpp"

namespace encoding {
namespace detail {

class Stopwatch {
 public:
  [[nodiscard]] double seconds() const {
    return std::chrono::duration<double>(Clock::now() - start_).count();
  }

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point start_ = Clock::now();
};

inline std::string decimals(double value, int digits) {
  return text(std::fixed, std::setprecision(digits), value);
}

/// A duration such as 4:07 or 12:04:07.
inline std::string clock_text(double seconds) {
  const Index whole = std::llround(seconds);
  const auto two = [](Index part) { return text(part < 10 ? ":0" : ":", part); };
  return whole < 3600 ? text(whole / 60, two(whole % 60))
                      : text(whole / 3600, two(whole / 60 % 60), two(whole % 60));
}

}  // namespace detail

struct ProgressOptions {
  std::string unit = "step";
  Index total = 0;
  Index done = 0;           ///< already, as when a run resumes
  std::FILE* out = stderr;  ///< null for silence, as on all ranks but one
  double delay = 0;         ///< work that ends within so many seconds shows nothing
};

/// Work done, its rate and the time left: a bar on a terminal, and a line now and then in a file.
class Progress {
 public:
  explicit Progress(ProgressOptions options)
      : options_(std::move(options)),
        terminal_(options_.out != nullptr && ::isatty(::fileno(options_.out)) != 0) {}
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress() { erase(); }

  void set_total(Index total) { options_.total = total; }

  void update(Index done, std::string_view remark = {}) {
    const double now = watch_.seconds();
    if (options_.out == nullptr || done <= options_.done || now < options_.delay) return;
    if (now < next_showing_ && done < options_.total) return;
    next_showing_ = now + (terminal_ ? 0.1 : 10);
    const double each = now / static_cast<double>(done - options_.done);
    const std::string& unit = options_.unit;
    const std::string line = detail::text(
        unit, ' ', done, '/', options_.total, "  ", remark, remark.empty() ? "" : "  ",
        each < 1 ? detail::text(detail::decimals(1 / each, 1), ' ', unit, "s/s")
                 : detail::text(detail::decimals(each, 2), " s/", unit),
        "  ", detail::clock_text(each * static_cast<double>(options_.total - done)), " left");
    if (terminal_) {
      draw(done, line);
    } else {
      write(line + '\n');
    }
  }

  /// A line that stays.
  void note(const std::string& line) {
    erase();
    write(detail::terminal_text(line) + '\n');
  }

  /// Takes the bar off the terminal until the next update.
  void erase() {
    if (!std::exchange(drawn_, false)) return;
    write("\r\033[K");
    next_showing_ = 0;
  }

 private:
  void draw(Index done, const std::string& line) {
    winsize window{};
    ::ioctl(::fileno(options_.out), TIOCGWINSZ, &window);
    const Index columns = window.ws_col > 0 ? window.ws_col : 80;
    const Index room = std::clamp<Index>(columns - 4 - std::ssize(line), 0, 30);
    std::string bar(room * done / max_of(options_.total, done), '#');
    bar.resize(room, '.');
    // A line that wraps could not be drawn over.
    write('\r' + (room > 0 ? '[' + bar + "] " + line : line.substr(0, columns - 1)) + "\033[K");
    drawn_ = true;
  }
  void write(const std::string& words) const {
    if (options_.out == nullptr) return;
    std::fputs(words.c_str(), options_.out);
    std::fflush(options_.out);
  }

  ProgressOptions options_;
  bool terminal_;
  bool drawn_ = false;
  double next_showing_ = 0;
  detail::Stopwatch watch_;
};

}  // namespace encoding
