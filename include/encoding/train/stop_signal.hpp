#pragma once

#include <array>
#include <atomic>
#include <csignal>
#include <cstddef>
#include <ctime>
#include <mutex>

namespace encoding {

/// While it lives, SIGINT, SIGTERM, a hang-up and the warnings of job schedulers only ask a run to
/// stop, and a closed pipe does not end the process. A later Ctrl-C ends it at once. Signals belong
/// to the process, so the objects that live at one time, as on thread ranks, share one request.
class StopSignal {
 public:
  StopSignal() {
    const std::lock_guard lock(mutex);
    if (living++ > 0) return;
    asked_at = 0;
    for (std::size_t i = 0; i < signals.size(); ++i) {
      ::sigaction(signals[i], nullptr, &before[i]);
      const bool is_under_nohup = signals[i] == SIGHUP && before[i].sa_handler == SIG_IGN;
      struct sigaction action{};
      action.sa_handler = is_under_nohup || signals[i] == SIGPIPE ? SIG_IGN : on_signal;
      action.sa_flags = SA_RESTART;
      ::sigaction(signals[i], &action, nullptr);
    }
  }
  StopSignal(const StopSignal&) = delete;
  StopSignal& operator=(const StopSignal&) = delete;
  ~StopSignal() {
    const std::lock_guard lock(mutex);
    if (--living > 0) return;
    for (std::size_t i = 0; i < signals.size(); ++i) ::sigaction(signals[i], &before[i], nullptr);
  }

  [[nodiscard]] static bool received() { return asked_at != 0; }

 private:
  static void on_signal(int number) {
    timespec clock{};
    ::clock_gettime(CLOCK_MONOTONIC, &clock);
    const long now = clock.tv_sec * 1000 + clock.tv_nsec / 1'000'000 + 1;
    long first = 0;
    // Wrappers such as `timeout` deliver one signal twice in a row, which is no second request.
    if (asked_at.compare_exchange_strong(first, now) || number != SIGINT || now - first < 500) {
      return;
    }
    std::signal(SIGINT, SIG_DFL);
    std::raise(SIGINT);
  }

  static constexpr std::array signals{SIGINT, SIGTERM, SIGHUP, SIGUSR1, SIGUSR2, SIGXCPU, SIGPIPE};
  static inline std::atomic<long> asked_at = 0;  // milliseconds
  static inline std::array<struct sigaction, signals.size()> before{};
  static inline std::mutex mutex;
  static inline int living = 0;
};

}  // namespace encoding
