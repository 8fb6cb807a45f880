#pragma once

#include <array>
#include <atomic>
#include <csignal>
#include <cstddef>
#include <ctime>

namespace encoding {

/// While it lives, SIGINT, SIGTERM, a hang-up and the warnings of job schedulers only ask a run to
/// stop, and a closed pipe does not end the process. A later Ctrl-C ends it at once. Signals belong
/// to the process, so have one of these at a time.
class StopSignal {
 public:
  StopSignal() {
    asked_at = 0;
    for (std::size_t i = 0; i < signals.size(); ++i) {
      ::sigaction(signals[i], nullptr, &before_[i]);
      const bool is_under_nohup = signals[i] == SIGHUP && before_[i].sa_handler == SIG_IGN;
      struct sigaction action{};
      action.sa_handler = is_under_nohup || signals[i] == SIGPIPE ? SIG_IGN : on_signal;
      action.sa_flags = SA_RESTART;
      ::sigaction(signals[i], &action, nullptr);
    }
  }
  StopSignal(const StopSignal&) = delete;
  StopSignal& operator=(const StopSignal&) = delete;
  ~StopSignal() {
    for (std::size_t i = 0; i < signals.size(); ++i) ::sigaction(signals[i], &before_[i], nullptr);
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
  std::array<struct sigaction, signals.size()> before_{};
};

}  // namespace encoding
